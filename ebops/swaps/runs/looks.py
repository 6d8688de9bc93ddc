"""What a cell looks like, in classes that all of some columns share, so that it can be tried in any of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ebops.columns.reader import NUMBER, WORD
from ebops.numerics.arrays import Floats, Ints
from ebops.swaps.rows import Cells, Where
from ebops.swaps.vocabulary import homes_of


@dataclass(frozen=True, eq=False)
class Looks:
    """For each cell, (n, d)."""

    forms: Ints  # a text's shape, length and vocabulary, or whether a number is whole
    values: Ints
    numbers: Floats
    ranks: Floats  # among the numbers and times of all the columns, from 0 to 1. NaN for another cell

    @classmethod
    def of(cls, cells: Cells) -> Self:
        numbers, shape = cells.numbers, cells.values.shape
        kinds = np.where(cells.forms == NUMBER, numbers != np.round(numbers), homes_of(cells))
        forms = pd.factorize(((2 + shape[1]) * cells.forms.astype(np.intp) + kinds).ravel())[0]
        values = pd.factorize(np.where(cells.forms < WORD, cells.values, -0.5 - cells.values).ravel())[0] + 1
        ranks = pd.Series(numbers.ravel()).rank().to_numpy() / (np.count_nonzero(~np.isnan(numbers)) + 1)
        return cls(forms.reshape(shape), values.reshape(shape), numbers, ranks.reshape(shape))

    def __len__(self) -> int:
        return len(self.forms)

    def __getitem__(self, where: Where | tuple[Where, Where]) -> "Looks":
        return Looks(self.forms[where], self.values[where], self.numbers[where], self.ranks[where])

    def levels(self, count: int) -> Ints:
        """Each number's place among so many equal bins of the ranks, from 1 on. Other cells have 0."""
        return np.nan_to_num(self.ranks * count + 1).astype(np.intp)

    def put_back(self, source: Ints, rows: slice) -> "Looks":
        """In these rows, column k takes the cell of column `source[k]`."""
        mended = Looks(self.forms.copy(), self.values.copy(), self.numbers.copy(), self.ranks.copy())
        for part in (mended.forms, mended.values, mended.numbers, mended.ranks):
            part[rows] = part[rows][:, source]
        return mended


def counts_by_column(classes: Ints, size: int) -> Floats:
    """How often each column has each class, (d, size)."""
    width = classes.shape[1]
    slots = classes + size * np.arange(width)
    return np.bincount(slots.ravel(), minlength=size * width).reshape(width, size).astype(float)
