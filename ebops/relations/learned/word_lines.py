"""What the words of one column say about one label: a linear fit for each fold, and one to all rows."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import msgspec
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import lsqr
from scipy.special import log_softmax

from ebops.numerics.arrays import Floats, Ints
from ebops.numerics.threads import map_threads
from ebops.relations.learned.calibration import affordable_rows, calibrate
from ebops.relations.learned.margins import fit_margins
from ebops.relations.learned.prose import Texts

_COSTS = (0.02, 0.1, 0.5, 2.5, 12.5)  # C, the price of an error beside that of the weights
_FIRST_COST = 2  # the place in those at which the search starts
_JUDGED_ROWS = 3000  # folds are held out until they have so many
_FEWEST_ROWS = 20
_SHOWN = 2.5  # standard errors of the held-out gain
_MOST_WEIGHTS = 600_000  # for one label, over all columns and folds
_MOST_SHARPNESS = 30
_CLIPPED = 0.005  # of a number's values at either end


class Weights(msgspec.Struct, frozen=True, eq=False):
    """A sparse matrix (words, outputs), by its cells' places in row-major order."""

    places: Floats
    values: Floats

    @classmethod
    def of(cls, matrix: sparse.coo_array) -> "Weights":
        places, values = matrix.row * float(matrix.shape[1]) + matrix.col, matrix.data.astype(float).round(4)
        order = np.argsort(places)
        return cls(places[order], values[order])

    def scores(self, terms: sparse.csr_array, width: int) -> Floats:
        cells = np.divmod(self.places.astype(np.intp), width)
        return (terms @ sparse.csr_array((self.values, cells), shape=(terms.shape[1], width))).toarray()


class WordLine(msgspec.Struct, frozen=True, eq=False):
    """`sharpness` × terms · weights + `offsets`: what the words add to a number, or to the log odds of each class."""

    column: int  # among the inputs
    fits: list[Weights]  # the last is to all rows. The mean of the folds would undervalue a word that only one row has
    sharpness: float
    offsets: Floats

    def predict(self, columns: dict[int, Texts]) -> Floats:
        """(n, outputs), and 0 for an empty cell."""
        texts = columns[self.column]
        scores = np.outer(~np.isnan(texts.codes), self.offsets)
        for fold in np.unique(texts.folds):
            rows = np.flatnonzero(texts.folds == fold)
            scores[rows] += self.sharpness * self.fits[fold].scores(texts.terms[rows], len(self.offsets))
        return scores


class _Judged(NamedTuple):
    gains: Floats  # of each held-out row, over knowing no words
    sharpness: float
    offsets: Floats


_Solver = Callable[[Texts, Ints, float, int], sparse.coo_array]  # given the rows to fit, C and the most weights
_Judge = Callable[[Floats, Ints], _Judged]  # of held-out scores and their rows


def lines_for_classes(columns: dict[int, Texts], classes: Ints, shares: Floats, weights: Floats) -> list[WordLine]:
    """Support vector machines. Their scores favour common classes, so a part of the log `shares` is taken off."""

    def solve(texts: Texts, rows: Ints, cost: float, most: int) -> sparse.coo_array:
        _, first, text = np.unique(texts.codes[rows], return_index=True, return_inverse=True)
        costs = sparse.csr_array((cost * weights[rows], (text, classes[rows])), shape=(len(first), len(shares)))
        return fit_margins(texts.terms[rows[first]], costs, most)

    def judge(scores: Floats, rows: Ints) -> _Judged:
        rarity, own = np.log(shares.max() / shares), (np.arange(len(rows)), classes[rows])
        parts = [scores, np.broadcast_to(rarity, scores.shape)]
        sharpness, discount = calibrate(parts, shares, classes[rows], weights[rows], _MOST_SHARPNESS)
        logs = log_softmax(np.log(shares) + sharpness * scores + discount * rarity, axis=1)
        return _Judged(logs[own] - np.log(shares)[classes[rows]], float(sharpness), discount * rarity)

    return _lines(columns, weights, len(shares), solve, judge)


def lines_for_number(columns: dict[int, Texts], target: Floats, weights: Floats) -> list[WordLine]:
    """Ridge regressions, which minimise |w|² / 2 + C Σ (y − w·x)²."""
    target = np.clip(target, *np.quantile(target[weights > 0], [_CLIPPED, 1 - _CLIPPED]))
    target = target - np.average(target, weights=weights)
    target, roots = target / (np.sqrt(np.average(np.square(target), weights=weights)) or 1), np.sqrt(weights)

    def solve(texts: Texts, rows: Ints, cost: float, _: int) -> sparse.coo_array:
        weighted, wanted = sparse.diags_array(roots[rows]) @ texts.terms[rows], roots[rows] * target[rows]
        return sparse.coo_array(lsqr(weighted, wanted, (2 * cost) ** -0.5, atol=1e-4, btol=1e-4)[0][:, None])

    def judge(scores: Floats, rows: Ints) -> _Judged:
        return _Judged(np.square(target[rows]) - np.square(target[rows] - scores[:, 0]), 1.0, np.zeros(1))

    return _lines(columns, weights, 1, solve, judge)


def _lines(columns: dict[int, Texts], weights: Floats, width: int, solve: _Solver, judge: _Judge) -> list[WordLine]:
    most = _MOST_WEIGHTS // max(len(columns), 1)
    lines = (_line(column, texts, weights, width, most, solve, judge) for column, texts in columns.items())
    return [line for line in lines if line]


def _line(
    column: int, texts: Texts, weights: Floats, width: int, most: int, solve: _Solver, judge: _Judge
) -> WordLine | None:
    """The line under the C that gains most on held-out rows, or None if chance could explain that gain."""
    usable, fold_count = np.flatnonzero(~np.isnan(texts.codes) & (weights > 0)), texts.fold_count
    sizes = np.bincount(texts.folds[usable], minlength=fold_count)
    if len(usable) - sizes.max() < _FEWEST_ROWS or not texts.terms.nnz:
        return None
    judged_folds = range(min(int(sizes.cumsum().searchsorted(_JUDGED_ROWS)) + 1, fold_count))
    held = usable[texts.folds[usable] < len(judged_folds)]
    held = held[affordable_rows(len(held), width)]

    @cache
    def fit(step: int, fold: int) -> Weights:
        rows = usable[texts.folds[usable] != fold]
        # With a fold's C the fit to all rows would overstate its gain, and with a fold's C × rows state none of it.
        cost = _COSTS[step] * np.sqrt(len(usable) / len(rows))
        return Weights.of(solve(texts, rows, cost, most // (fold_count + 1)))

    @cache
    def trial(step: int) -> _Judged:
        fits = map_threads(lambda fold: fit(step, fold), judged_folds)
        return judge(WordLine(column, fits, 1, np.zeros(width)).predict({column: texts[held]}), held)

    best = _climb(lambda step: float(weights[held] @ trial(step).gains))
    # Copies of a text are one piece of evidence.
    gains = pd.Series(weights[held] * trial(best).gains).groupby(texts.codes[held]).mean()
    if not gains.mean() > _SHOWN * gains.sem():
        return None
    fits = map_threads(lambda fold: fit(best, fold), range(fold_count + 1))
    return WordLine(column, fits, trial(best).sharpness, trial(best).offsets)


def _climb(gain: Callable[[int], float]) -> int:
    """The place in `_COSTS` at which the gain peaks."""
    best = _FIRST_COST
    for direction in (1, -1):
        while 0 <= best + direction < len(_COSTS) and gain(best + direction) > gain(best):
            best += direction
    return best
