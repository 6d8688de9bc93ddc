"""The rows and the labels as sets of words, with how rare each word is."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from ebops.columns.kinds import Column
from ebops.columns.words import Words, in_one_vocabulary, runs_of
from ebops.matching.sides import Sides
from ebops.numerics.arrays import Bools, Floats, Ints

_GRAM = 3  # characters
# A word that only one pair holds can have no rival, so weighing it higher would hide how often strangers share one.
FEWEST_HOLDERS = 3


@dataclass(frozen=True, eq=False)
class Records:
    """The rows, and after them the labels."""

    vocabulary: pa.Array
    held: sparse.csr_array  # (records, words): bit c is set if the record has the word in its c-th worded column
    row_count: int
    widths: tuple[int, int]  # the worded columns of a row, and of a label

    @classmethod
    def of(cls, sides: Sides, features: Sequence[int], labels: Sequence[int]) -> "Records":
        """From these columns of each side."""
        parts = [_cell_words(sides.features[:, at], sides.feature_kinds[at]) for at in features]
        parts += [_cell_words(sides.labels[:, at], sides.label_kinds[at]) for at in labels]
        vocabulary, columns = in_one_vocabulary(parts)
        bit = np.min_scalar_type(2 ** max(len(features), len(labels)) - 1).type
        tables = [
            sum((held * bit(1 << at) for at, held in enumerate(side[1:], 1)), side[0] * bit(1))
            for side in (columns[: len(features)], columns[len(features) :])
        ]
        return cls(vocabulary, sparse.vstack(tables, format="csr"), len(sides.features), (len(features), len(labels)))

    def __len__(self) -> int:
        return self.held.shape[0]

    @cached_property
    def holders(self) -> Ints:
        """How many records hold each word."""
        return np.bincount(self.held.indices, minlength=len(self.vocabulary))

    @cached_property
    def weights(self) -> Floats:
        """Each word's inverse document frequency, as a share of the highest."""
        return rarity(self.holders, len(self))

    @cached_property
    def is_code(self) -> Bools:
        """Words with a digit: model numbers, sizes and years, which tell one variant of a thing from another."""
        return pc.match_substring_regex(self.vocabulary, r"\pN").to_numpy(zero_copy_only=False)

    @cached_property
    def grams(self) -> sparse.csr_array:
        """(words, grams): each gram's part in its word, by rarity. A word's parts add up to 1."""
        held = runs_of(self.vocabulary, _GRAM).held
        parts = held * rarity(self.holders @ held, len(self))
        return sparse.csr_array(parts / parts.sum(axis=1)[:, None], dtype=np.float32)

    def without_repeats(self) -> tuple[Ints, Ints]:
        """The rows, and the labels, that are the first of their table with their set of words."""
        hashes = pd.util.hash_array(np.arange(len(self.vocabulary)))
        keys = np.diff(np.append(np.uint64(0), hashes[self.held.indices].cumsum())[self.held.indptr])
        rows, labels = (np.flatnonzero(~pd.Index(part).duplicated()) for part in np.split(keys, [self.row_count]))
        return rows, labels


def rarity(holders: Ints, count: int) -> Floats:
    """log(1 + N / holders), after Spärck Jones (1972), scaled to at most 1."""
    return np.log1p(count / np.maximum(holders, FEWEST_HOLDERS)) / np.log1p(count / FEWEST_HOLDERS)


def _cell_words(cells: Floats, kind: Column) -> Words:
    """A number is spelled out, since the other table may have it inside a text."""
    if kind.is_numeric:
        cells, numbers = pd.factorize(cells)
        kind = Column(kind.name, "text", pd.Index([f"{number:.15g}" for number in numbers], dtype=str))
    return Words(kind.words.vocabulary, kind.words.of_cells(cells))
