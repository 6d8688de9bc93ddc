"""What two texts say of each other by sharing a rare word, such as a model number.

Topics hold only a trace of that. With the ratio L of `shared_words`, a row and a label score log(1 − w + w L). Nothing
is learnt from the pairs but w, and which two columns to compare.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from ebops.columns.prose import shared_words
from ebops.numerics.arrays import Floats, Ints
from ebops.orders.lookups import Cells
from ebops.orders.series import spread_rows

_WEIGHTS = np.array([0.2, 0.5, 0.9, 0.99])
_PROBED_PAIRS = 1000
_CLEAR = 10.0  # log odds


@dataclass(frozen=True, eq=False)
class SharedWords:
    column: int  # of the features
    other: int  # of the labels
    weight: float

    @classmethod
    def fit(cls, features: Cells, labels: Cells, rows: Ints, partners: Ints) -> "SharedWords | None":
        """For the two columns that best tell a row's own label from those beside it, if any do."""
        if not features.prose or not labels.prose:
            return None
        chosen = spread_rows(len(rows), _PROBED_PAIRS)
        beside = (partners[chosen, None] + np.array([0, -1, 1])) % len(labels.values)
        found: list[tuple[float, SharedWords | None]] = [(_CLEAR, None)]
        for column, other in product(features.prose, labels.prose):
            ratios = 1 + _WEIGHTS[:, None, None] * (_ratios(features, column, labels, other, rows[chosen], beside) - 1)
            odds = np.log(ratios[..., 0] / ratios.mean(axis=2)).sum(axis=1).max()
            found.append((odds, cls(column, other, float(_WEIGHTS[np.log(ratios[..., 0]).sum(axis=1).argmax()]))))
        return max(found, key=lambda pair: pair[0])[1]

    def scores(self, features: Cells, labels: Cells, rows: Ints, partners: Ints) -> Floats:
        """The log ratios (n, s) of each of n rows with its s `partners`, which must be in range."""
        return np.log1p(self.weight * (_ratios(features, self.column, labels, self.other, rows, partners) - 1))


def _ratios(features: Cells, column: int, labels: Cells, other: int, rows: Ints, partners: Ints) -> Floats:
    ours, theirs = features.prose[column], labels.prose[other]
    cells, others = (
        np.nan_to_num(part, nan=-1) for part in (features.values[rows, column], labels.values[partners, other])
    )
    return shared_words(ours, theirs, theirs.counts / len(theirs), cells.astype(np.intp), others.astype(np.intp))
