"""A label that is a class: P(y = c | x) = softmax(t × linear score + trees + words), all fitted out of fold."""

import msgspec
import numpy as np
from scipy.special import log_softmax, softmax

from ebops.bayes.estimates import interval_tails
from ebops.columns.kinds import levels_as_numbers
from ebops.numerics.arrays import Floats, Ints
from ebops.numerics.boosting import Examples, Trees, boost
from ebops.numerics.threads import map_blocks
from ebops.relations.learned.calibration import affordable_rows, calibrate, chance_of_being_right, fit_sureness
from ebops.relations.learned.inputs import Levels
from ebops.relations.learned.lines import fit_ridge, predict_lines
from ebops.relations.learned.rows import Rows
from ebops.relations.learned.word_lines import WordLine

_MANY_CLASSES = 12  # each class costs a tree a round, so with more they are grown in fewer, longer steps
_MOST_SHARPNESS = 50
_LINEAR_SHARE = 0.5  # of the linear fit's log odds that the trees start from, which leaves them room to differ
_MOST_ROUNDS = 300
_ROUNDS_AND_RATE_FOR_MANY = (40, 0.25)
_BLOCK_CELLS = 2_000_000


class Classification(msgspec.Struct, frozen=True, eq=False, tag="classification"):
    label: Levels  # values beyond its levels are one more class, which is never filled in
    is_text: bool
    shares: Floats  # of the classes
    line: Floats  # (folds, terms, groups): least squares on indicators. The last group may hold many classes
    sharpness: float  # t
    trees: Trees
    blend: Floats  # the weights of the linear score, the trees and the words, which calibrate the probabilities
    words: list[WordLine] = []
    sureness: Floats | None = None  # a softmax of margins overrates its favourite, and this curve corrects that

    def log_probabilities(self, rows: Rows) -> Floats:
        """(n, classes)."""
        count = self.line.shape[2]
        linear = self.sharpness * (predict_lines(self.line, rows.design, rows.folds) - _grouped(self.shares, count))
        of_groups = self.blend[0] * linear + self.blend[1] * _scores(self.trees, rows, count)
        scores = np.log(self.shares) + _for_each_class(of_groups, len(self.shares))
        for weight, line in zip(self.blend[2:], self.words, strict=True):
            scores += weight * line.predict(rows.texts)
        return log_softmax(scores, axis=1)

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
        chance = probabilities.max(axis=1)
        return (
            low,
            high,
            levels[best],
            chance if self.sureness is None else chance_of_being_right(chance, self.sureness),
        )


def class_shares(classes: Ints, weights: Floats) -> Floats:
    count = max(classes.max() + 1, 2)
    return (np.bincount(classes, weights, count) + 0.5) / (weights.sum() + 0.5 * count)


def fit_classification(
    rows: Rows, classes: Ints, label: Levels, words: list[WordLine], weights: Floats, seed: int, *, told: int
) -> Classification:
    """`classes` (n,) are places among the label's levels. To the line and the trees, those from `told` on are one."""
    shares, groups = class_shares(classes, weights), np.minimum(classes, told)
    count, some = max(groups.max() + 1, 2), affordable_rows(len(classes), len(shares))
    line = fit_ridge(rows.design, np.eye(count)[groups], weights, rows.folds)
    linear = predict_lines(line, rows.design, rows.folds) - _grouped(shares, count)
    said = [line.predict(rows[some].texts) for line in words]

    def weigh(parts: list[Floats], most: float) -> Floats:
        spread = [_for_each_class(part[some], len(shares)) for part in parts]
        return calibrate([*spread, *said], shares, classes[some], weights[some], most)

    sharpness, *of_words = weigh([linear], _MOST_SHARPNESS).tolist()
    start = _log_odds_by_words(rows, words, of_words, shares, count) + _LINEAR_SHARE * sharpness * linear
    examples = Examples(rows.inputs, rows.categorical, rows.folds, weights, seed)
    settings = {"learning_rate": 0.1, "feature_fraction_bynode": 0.7, "max_delta_step": 3, "lambda_l2": 0.5}
    if count == 2:
        trees = boost(examples, groups, start[:, 1] - start[:, 0], _MOST_ROUNDS, objective="binary", **settings)
    else:
        rounds, settings["learning_rate"] = (_MOST_ROUNDS, 0.1) if count <= _MANY_CLASSES else _ROUNDS_AND_RATE_FOR_MANY
        trees = boost(examples, groups, start, rounds, objective="multiclass", num_class=count, **settings)
    blend = weigh([sharpness * linear, _scores(trees, rows, count)], 2)
    model = Classification(label, False, shares, line, sharpness, trees, blend, words)
    if not words:
        return model
    logs = model.log_probabilities(rows[some])[:, : len(label.levels)]
    sureness = fit_sureness(np.exp(logs.max(axis=1)), logs.argmax(axis=1) == classes[some], weights[some])
    return msgspec.structs.replace(model, sureness=sureness)


def _log_odds_by_words(rows: Rows, words: list[WordLine], blend: list[float], shares: Floats, count: int) -> Floats:
    """Of the `count` groups of classes."""
    if not words:
        return np.log(_grouped(shares, count))

    def evaluate(block: slice) -> Floats:
        texts = rows[np.arange(block.start, block.stop)].texts
        said = sum(weight * line.predict(texts) for weight, line in zip(blend, words, strict=True))
        return np.log(_grouped(softmax(np.log(shares) + said, axis=1), count) + 1e-300)

    return np.vstack(map_blocks(evaluate, len(rows.folds), _BLOCK_CELLS // len(shares)))


def _grouped(shares: Floats, count: int) -> Floats:
    """The shares of `count` groups, of which the last holds all further classes."""
    return np.add.reduceat(shares, np.arange(count), axis=-1)


def _for_each_class(scores: Floats, count: int) -> Floats:
    return scores if scores.shape[1] == count else np.pad(scores, ((0, 0), (0, count - scores.shape[1])), "edge")


def _scores(trees: Trees, rows: Rows, count: int) -> Floats:
    """LightGBM gives two classes one score: the log odds of the second."""
    scores = trees.predict(rows.inputs, rows.folds, 1 if count == 2 else count)
    return scores * [0, 1] if count == 2 else scores
