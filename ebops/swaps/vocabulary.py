"""Which column a text belongs to, by its words: naive Bayes, with each fold judged by the counts of the others.

A word speaks for column j by log P(j | word), with P = (nⱼ + α / d) / (Σ n + α) and all columns weighing the same. The
words of a text repeat each other's evidence, so their sum is divided by the root of their number. That number is
evidence too.
"""

from typing import Self

import msgspec
import numpy as np
from scipy import sparse
from scipy.special import softmax

from ebops.columns.prose import Bags
from ebops.columns.reader import WORD
from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.swaps.coding import FOLDS
from ebops.swaps.rows import Cells
from ebops.swaps.texts import bags_of

_IMAGINARY_WORDS = 0.5  # α
_MOST_WORDS = 10_000
_LEAST_RATIO = 2e-3  # no single cell is proof
_LENGTHS = 20
_ROUNDS = 3


class Vocabulary(msgspec.Struct, frozen=True, eq=False):
    words: Floats  # their keys, sorted
    log_ratios: Floats  # (words, folds, d)
    of_lengths: Floats  # (lengths, folds, d)

    @classmethod
    def fit(cls, texts: Bags, column: Ints, fold: Ints, weights: Floats, width: int) -> Self:
        """Each text has its `column`, its `fold` and its weight."""
        commonest = np.argsort(-texts.counts, kind="stable")[: min(_MOST_WORDS, np.count_nonzero(texts.counts > 1))]
        words, slots = texts.keys[np.sort(commonest)], np.zeros((len(texts), FOLDS, width))
        slots[np.arange(len(texts)), fold, column] = weights * (texts.sizes > 0)
        lengths = Bags.of_classes(_lengths(texts).astype(float)).by(np.arange(_LENGTHS, dtype=float))
        return cls(words, _log_ratios(texts.by(words), slots, texts.sizes), _log_ratios(lengths, slots, 1))

    def __call__(self, texts: Bags, fold: Ints) -> Floats:
        """log(p(text | column) / p(text | any column)), (texts, d). It is 0 where there are no words."""
        width = self.log_ratios.shape[2]
        sums = (texts.by(self.words) @ self.log_ratios.reshape(-1, FOLDS * width)).reshape(-1, FOLDS, width)
        own = sums[np.arange(len(texts)), fold] / np.sqrt(np.maximum(texts.sizes, 1))[:, None]
        own += self.of_lengths[_lengths(texts), fold] * (texts.sizes > 0)[:, None]
        return np.asarray(np.log((width * softmax(own, axis=1) + _LEAST_RATIO) / (1 + _LEAST_RATIO)))


def _lengths(texts: Bags) -> Ints:
    """In half octaves of words."""
    return np.minimum(2 * np.log2(np.maximum(texts.sizes, 1)), _LENGTHS - 1).astype(np.intp)


def _log_ratios(held: sparse.csr_array, slots: Floats, sizes: Ints | int) -> Floats:
    """For each item, from the texts' weights by fold and column."""
    totals, width = (slots.sum(axis=1).T * sizes).sum(axis=1), slots.shape[2]
    counts = (held.T @ slots.reshape(len(slots), -1)).reshape(-1, FOLDS, width)
    counts *= np.minimum(totals.mean() / (totals + 1e-300), 10)
    counts = np.maximum(counts.sum(axis=1, keepdims=True) - counts, 0) + _IMAGINARY_WORDS / width
    return np.asarray(np.log(width * counts / counts.sum(axis=2, keepdims=True)).round(2))


def homes_of(cells: Cells, taught: Bools | None = None) -> Ints:
    """For each cell of prose, the column whose words it has, from 1, and 0 for other cells. Only `taught` rows teach.

    A long run of exchanged rows blurs the counts, so they are taken again with each text where it seems to belong.
    """
    homes, prose = np.zeros(cells.values.shape, np.intp), [texts for texts in cells.texts if texts.is_prose]
    columns = np.flatnonzero([len(prose) > 1 and cells.is_prose(column) for column in range(cells.values.shape[1])])
    if len(columns) < 2:
        return homes
    row, home = np.nonzero(cells.forms[:, columns] >= WORD)
    column = columns[home]
    # A row's texts share a fold, since they often share their rare words.
    texts, fold = bags_of(cells.values[row, column], prose), (cells[:, columns].row_hashes() % FOLDS)[row].astype(int)
    weights = np.ones(len(row)) if taught is None else taught[row].astype(float)
    for _ in range(_ROUNDS):
        home = Vocabulary.fit(texts, home, fold, weights, len(columns))(texts, fold).argmax(axis=1)
    homes[row, column] = 1 + home
    return homes
