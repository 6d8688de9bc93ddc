"""Many small groups as one matching, in which no label leaves its group."""

import numpy as np

from ebops.matching.likelihood import Candidates, Likelihood
from ebops.numerics.arrays import Floats, Ints

_BLOCK_ROWS = 20_000
_NEGLIGIBLE = -10.0  # a pair with a lower log ratio can't outweigh its row and label both going single


class ConfinedLikelihood:
    """A likelihood whose candidates are all the labels of a row's group. Groups are numbered from 0."""

    def __init__(self, likelihood: Likelihood, row_groups: Ints, label_groups: Ints) -> None:
        self.sides, self.log_ratio, self._row_groups = likelihood.sides, likelihood.log_ratio, row_groups
        self._by_group = np.argsort(label_groups, kind="stable")
        self._sizes = np.bincount(label_groups, minlength=row_groups.max() + 1)

    def candidates(self, looseness: Floats | None = None) -> Candidates:
        count = len(self._row_groups)
        parts = [self._pairs(np.arange(at, min(at + _BLOCK_ROWS, count))) for at in range(0, count, _BLOCK_ROWS)]
        rows, labels, log_ratio = map(np.concatenate, zip(*parts, strict=True))
        return Candidates(rows, labels, log_ratio, np.zeros(count))

    def _pairs(self, chosen: Ints) -> tuple[Ints, Ints, Floats]:
        groups = self._row_groups[chosen]
        sizes, firsts = self._sizes[groups], (np.cumsum(self._sizes) - self._sizes)[groups]
        rows = np.repeat(chosen, sizes)
        labels = self._by_group[np.arange(len(rows)) + np.repeat(firsts - np.cumsum(sizes) + sizes, sizes)]
        # The matching takes a label's place to be one of all, while it is one of its group's.
        log_ratio = self.log_ratio(rows, labels) + np.log(len(self._by_group) / np.repeat(sizes, sizes))
        kept = (log_ratio > _NEGLIGIBLE) | (labels == self.sides.own[rows])
        return rows[kept], labels[kept], log_ratio[kept]
