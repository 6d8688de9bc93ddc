"""A label that is a class: P(y = c | x) = softmax(t × linear score + trees), with all three fitted out of fold."""

import msgspec
import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from ebops.bayes.estimates import interval_tails
from ebops.columns.kinds import levels_as_numbers
from ebops.numerics.arrays import Floats
from ebops.numerics.boosting import Examples, Trees, boost
from ebops.relations.learned.inputs import Levels
from ebops.relations.learned.lines import fit_ridge, predict_lines
from ebops.relations.learned.rows import Rows

_MANY_CLASSES = 12  # each class costs a tree a round, so with more they are grown in fewer, longer steps
_MOST_SHARPNESS = 50
_LINEAR_SHARE = 0.5  # of the linear fit's log odds that the trees start from, which leaves them room to differ
_MOST_ROUNDS = 300
_ROUNDS_AND_RATE_FOR_MANY = (40, 0.25)


class Classification(msgspec.Struct, frozen=True, eq=False, tag="classification"):
    label: Levels  # values beyond its levels are one more class, which is never filled in
    is_text: bool
    shares: Floats  # of the classes
    line: Floats  # (folds, terms, classes): least squares on the classes' indicators
    sharpness: float  # t
    trees: Trees
    blend: Floats  # the weights of the linear score and of the trees, which calibrate the probabilities

    def log_probabilities(self, rows: Rows) -> Floats:
        """(n, classes)."""
        linear = self.sharpness * (predict_lines(self.line, rows.design, rows.folds) - self.shares)
        correction = _scores(self.trees, rows, len(self.shares))
        return log_softmax(np.log(self.shares) + self.blend[0] * linear + self.blend[1] * correction, axis=1)

    def estimate(self, rows: Rows, level: float) -> tuple[Floats, Floats, np.ndarray, Floats]:
        """The likeliest class and its probability, after the ends of an interval if the classes are numbers too."""
        levels = np.array(self.label.levels, object)
        probabilities = np.exp(self.log_probabilities(rows))[:, : len(levels)]
        best, numbers = probabilities.argmax(axis=1), levels_as_numbers(self.label.levels)
        low, high = np.full((2, len(best)), np.nan)
        if numbers is not None:
            order = np.argsort(numbers)
            below = (probabilities / probabilities.sum(axis=1, keepdims=True))[:, order].cumsum(axis=1)
            low, high = (numbers[order][(below >= tail).argmax(axis=1)] for tail in interval_tails(level))
        return low, high, levels[best], probabilities.max(axis=1)


def fit_classification(
    rows: Rows, codes: Floats, label: Levels, weights: Floats, seed: int, *, is_text: bool
) -> Classification:
    """`codes` (n,) are places among the label's levels."""
    classes = codes.astype(np.intp)
    count = max(classes.max() + 1, 2)
    shares = (np.bincount(classes, weights, count) + 0.5) / (weights.sum() + 0.5 * count)
    line = fit_ridge(rows.design, np.eye(count)[classes], weights, rows.folds)
    linear = predict_lines(line, rows.design, rows.folds) - shares
    sharpness = float(_calibrate([linear], shares, classes, weights, _MOST_SHARPNESS)[0])
    start = np.log(shares) + _LINEAR_SHARE * sharpness * linear
    examples = Examples(rows.inputs, rows.categorical, rows.folds, weights, seed)
    settings = {"learning_rate": 0.1, "feature_fraction_bynode": 0.7, "max_delta_step": 3, "lambda_l2": 0.5}
    if count == 2:
        trees = boost(examples, codes, start[:, 1] - start[:, 0], _MOST_ROUNDS, objective="binary", **settings)
    else:
        rounds, settings["learning_rate"] = (_MOST_ROUNDS, 0.1) if count <= _MANY_CLASSES else _ROUNDS_AND_RATE_FOR_MANY
        trees = boost(examples, codes, start, rounds, objective="multiclass", num_class=count, **settings)
    blend = _calibrate([sharpness * linear, _scores(trees, rows, count)], shares, classes, weights, 2)
    return Classification(label, is_text, shares, line, sharpness, trees, blend)


def _scores(trees: Trees, rows: Rows, count: int) -> Floats:
    """LightGBM gives two classes one score: the log odds of the second."""
    scores = trees.predict(rows.inputs, rows.folds, 1 if count == 2 else count)
    return scores * [0, 1] if count == 2 else scores


def _calibrate(parts: list[Floats], shares: Floats, classes: np.ndarray, weights: Floats, most: float) -> Floats:
    """The weights of the scores in `parts`, each (n, classes), that maximise the held-out likelihood."""
    scores, each, weights = np.array(parts), np.arange(len(classes)), weights / weights.sum()

    def loss(blend: Floats) -> tuple[float, Floats]:
        logs = log_softmax(np.log(shares) + np.tensordot(blend, scores, 1), axis=1)
        slopes = (np.exp(logs) * scores).sum(axis=2) - scores[:, each, classes]
        return -weights @ logs[each, classes], slopes @ weights

    return minimize(loss, np.ones(len(parts)), jac=True, bounds=[(0, most)] * len(parts), method="L-BFGS-B").x
