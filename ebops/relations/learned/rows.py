"""The rows that a label's model is fitted to, or asked about."""

from dataclasses import dataclass, field, replace

import numpy as np

from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.numerics.boosting import Examples
from ebops.relations.learned.inputs import Inputs
from ebops.relations.learned.prose import Texts
from ebops.relations.learned.word_lines import WordLine


@dataclass(frozen=True, eq=False)
class Rows:
    inputs: Floats  # for trees, with wild cells emptied
    categorical: list[int]
    design: Floats  # for linear fits, likewise
    exact_design: Floats  # with the wild cells, which an exact identity still holds for
    plain_terms: int  # the design's terms before the logarithms
    tame: Bools  # the rows with no wild cell
    folds: Ints  # −1 for a row that no fold was fitted to
    texts: dict[int, Texts] = field(default_factory=dict)  # by their place among the inputs

    @classmethod
    def of(cls, described: Inputs, inputs: Floats, folds: Ints, texts: dict[int, Texts]) -> "Rows":
        wild, exact = described.wild_cells(inputs), described.design(inputs)
        tamed = np.where(wild, np.nan, inputs)
        design = described.design(tamed) if wild.any() else exact
        plain = design.shape[1] - described.log_count
        return cls(tamed, described.categorical, design, exact, plain, wild.sum(axis=1) == 0, folds, texts)

    def __getitem__(self, rows: Bools | Ints) -> "Rows":
        """Positions must rise."""
        if len(rows) == len(self.folds) and (rows.dtype != bool or rows.all()):
            return self
        designs = self.design[rows], self.exact_design[rows]
        each, texts = (self.tame[rows], self.folds[rows]), {column: own[rows] for column, own in self.texts.items()}
        return Rows(self.inputs[rows], self.categorical, *designs, self.plain_terms, *each, texts)

    def with_scores(self, lines: list[WordLine]) -> "Rows":
        """With what each line makes of the words as one more number, for trees and for linear fits."""
        if not lines:
            return self
        scores, plain = np.hstack([line.predict(self.texts) for line in lines]), self.plain_terms
        design, exact = (
            np.hstack([old[:, :plain], scores, old[:, plain:]]) for old in (self.design, self.exact_design)
        )
        return replace(
            self, inputs=self.beside(scores), design=design, exact_design=exact, plain_terms=plain + len(lines)
        )

    def beside(self, more: Floats) -> Floats:
        """The trees' inputs, and then `more`."""
        return np.column_stack([self.inputs, more])

    def examples(self, more: Floats, weights: Floats, seed: int) -> Examples:
        return Examples(self.beside(more), self.categorical, self.folds, weights, seed)
