"""The rows that a label's model is fitted to, or asked about."""

from dataclasses import dataclass

import numpy as np

from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.numerics.boosting import Examples
from ebops.relations.learned.inputs import Inputs


@dataclass(frozen=True, eq=False)
class Rows:
    inputs: Floats  # for trees, with wild cells emptied
    categorical: list[int]
    design: Floats  # for linear fits, likewise
    exact_design: Floats  # with the wild cells, which an exact identity still holds for
    plain_terms: int  # the design's terms before the logarithms
    tame: Bools  # the rows with no wild cell
    folds: Ints  # −1 for a row that no fold was fitted to

    @classmethod
    def of(cls, described: Inputs, inputs: Floats, folds: Ints) -> "Rows":
        wild, exact = described.wild_cells(inputs), described.design(inputs)
        tamed = np.where(wild, np.nan, inputs)
        design = described.design(tamed) if wild.any() else exact
        plain = design.shape[1] - described.log_count
        return cls(tamed, described.categorical, design, exact, plain, wild.sum(axis=1) == 0, folds)

    def __getitem__(self, rows: Bools) -> "Rows":
        if rows.all():
            return self
        designs = self.design[rows], self.exact_design[rows]
        return Rows(self.inputs[rows], self.categorical, *designs, self.plain_terms, self.tame[rows], self.folds[rows])

    def beside(self, more: Floats) -> Floats:
        """The trees' inputs, and then `more`."""
        return np.column_stack([self.inputs, more])

    def examples(self, more: Floats, weights: Floats, seed: int) -> Examples:
        return Examples(self.beside(more), self.categorical, self.folds, weights, seed)
