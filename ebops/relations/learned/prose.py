"""Columns of prose as the inputs of linear fits, in a form that a later batch can be put in too."""

from dataclasses import dataclass

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from ebops.columns.kinds import Column
from ebops.columns.words import Words
from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.relations.learned.copies import RECURRING, Copies

_MOST_WORDS = 60_000
_PROBED_TEXTS = 1000
_FEWEST_TEXTS = 20
_LEAST_WORDS = 1.2  # in a text, on average
_LEAST_RECURRING = 0.25  # likewise
_UBIQUITOUS = 0.9  # a word in this share of the texts is a prefix or a domain
_WELL_KNOWN = 10  # rows, from which a text is learnt as a level
_MOST_WELL_KNOWN = 100  # texts
_LEAST_UNKNOWN_SHARE = 0.02


@dataclass(frozen=True, eq=False)
class Texts:
    """The cells of one column of prose."""

    terms: sparse.csr_array  # (n, words)
    codes: Floats  # which cells are equal; NaN if one is empty
    folds: Ints  # the row's own, unless its text has copies
    fold_count: int

    def __getitem__(self, rows: Bools | Ints) -> "Texts":
        return Texts(self.terms[rows], self.codes[rows], self.folds[rows], self.fold_count)


class Prose(msgspec.Struct, frozen=True, eq=False):
    """A text's terms are its words' rarities, scaled to a length of 1: TF-IDF in which a word counts once."""

    column: int  # among the inputs
    words: list[str]
    rarity: Floats  # 1 + log((1 + texts) / (1 + texts with the word)). The last is that of any other word
    copies: Copies

    @classmethod
    def of(cls, column: int, codes: Floats, kind: Column, copies: Copies, fewest: int) -> "Prose":
        """With the commonest of the words that `fewest` different texts hold."""
        held = kind.words.held[_distinct(codes)]
        counts = np.bincount(held.indices, minlength=held.shape[1])
        order = np.argsort(-counts, kind="stable")[: min(_MOST_WORDS, (counts >= fewest).sum())]
        rarity = 1 + np.log((1 + held.shape[0]) / (1 + np.append(counts[order], 1)))
        return cls(column, kind.words.vocabulary.take(order).to_pylist(), rarity.round(2), copies)

    def read(self, codes: Floats, kind: Column, folds: Ints, fold_count: int) -> Texts:
        codes = np.full(len(codes), np.nan) if kind.is_numeric else codes
        known, (rows, words) = pa.array(self.words, pa.large_string()), kind.words.of_cells(codes).nonzero()
        places = pc.index_in(kind.words.vocabulary, known).fill_null(len(known)).to_numpy()[words]
        values = self.rarity[places] / np.sqrt(np.bincount(rows, np.square(self.rarity[places])))[rows]
        terms = sparse.csr_array((values, (rows, places)), shape=(len(codes), len(known) + 1))[:, :-1]
        return Texts(terms, codes, self.copies.folds_for(codes, kind, folds), fold_count)


def is_worth_reading(codes: Floats, kind: Column, wanted: Floats) -> bool:
    """Whether words could say more than levels do about these cells, or about the `wanted` ones of other rows."""
    if kind.is_numeric or len(texts := _distinct(codes)) < _FEWEST_TEXTS:
        return False
    sizes = np.bincount(codes[~np.isnan(codes)].astype(np.intp))
    commonest = np.argsort(-sizes, kind="stable")[:_MOST_WELL_KNOWN]
    known = commonest[sizes[commonest] >= _WELL_KNOWN]
    unknown = (~np.isin(cells, known) & ~np.isnan(cells) for cells in (codes, wanted))
    if not any(cells.sum() > _LEAST_UNKNOWN_SHARE * len(cells) for cells in unknown):
        return False
    return _has_recurring_words(kind.levels[texts[:: -(-len(texts) // _PROBED_TEXTS)]])


def _has_recurring_words(texts: pd.Index) -> bool:
    """Ids and hashes have none."""
    counts = np.bincount(Words.of(texts).held.indices)
    recurring = counts[(counts >= RECURRING) & (counts < _UBIQUITOUS * len(texts))]
    return bool(counts.sum() >= _LEAST_WORDS * len(texts) and recurring.sum() >= _LEAST_RECURRING * len(texts))


def _distinct(codes: Floats) -> Ints:
    return np.flatnonzero(np.bincount(codes[~np.isnan(codes)].astype(np.intp)))
