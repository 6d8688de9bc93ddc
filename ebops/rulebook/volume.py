"""How many rows a batch has, against the batches of its reference."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ebops.numerics.arrays import Floats
from ebops.rulebook.table import Field, Table

_DAY = 86_400
_ROOM = 2.0  # times the most rows, and the fewest
_FEWEST_ROWS = 10  # on a day, or with another mark of a batch


@dataclass(frozen=True)
class Volume:
    rows: float  # for each batch's worth of the table
    fewest: float
    most: float
    days: int = 0  # of the reference, if the table follows them

    @classmethod
    def of(cls, table: Table, reference: Table) -> Self:
        """Batches are told apart by their day, or by another column whose few values are all new. Else there is one."""
        for known in sorted(
            (reference[name] for name in reference.names), key=lambda one: (not one.is_time, one.distinct)
        ):
            (old, before), (new, now) = _batches(known), _batches(table[known.name])
            if len(new) and len(old) and not np.isin(new, old).any() and np.median(before) >= _FEWEST_ROWS:
                before = before * reference.total / len(reference)
                follows = known.is_time and 0 < new[0] - old[-1] <= len(old) and np.ptp(old) < 2 * len(old)
                return cls(table.total / len(now), before.min(), before.max(), len(old) * bool(follows))
        return cls(table.total, reference.total, reference.total)

    @property
    def warnings(self) -> list[str]:
        if self.fewest / _ROOM <= self.rows <= self.most * _ROOM:
            return []
        usual = f"{self.fewest:,.0f}" + f" to {self.most:,.0f}" * (round(self.most) > round(self.fewest))
        return [f"The number of rows has changed: {self.rows:,.0f} in a batch, where the reference has {usual}."]


def _batches(column: Field) -> tuple[Floats, np.ndarray]:
    marks = column.numbers // _DAY if column.is_time else column.keys
    values, counts = np.unique(marks[~np.isnan(marks)], return_counts=True)
    return values, counts
