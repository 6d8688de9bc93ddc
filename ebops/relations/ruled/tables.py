"""The sides of a group as the tables that rules read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ebops.columns.kinds import Column
from ebops.matching.sides import Sides
from ebops.numerics.arrays import Floats, Ints
from ebops.rulebook.table import Table


@dataclass(frozen=True, eq=False)
class Tables:
    rows: Table  # the features, and then the context
    labels: Table

    @classmethod
    def of(cls, sides: Sides) -> Self:
        frames = (pd.DataFrame(cells, copy=False) for cells in (_row_cells(sides), _label_cells(sides)))
        return cls(*(Table.whole(frame, list(frame.columns)) for frame in frames))

    def pairs(self, rows: Ints, labels: Ints) -> Table:
        """Its row k holds `rows[k]` and `labels[k]`."""
        return self.rows.take(rows).with_fields({name: self.labels[name].take(labels) for name in self.labels.names})


def standing_frame(sides: Sides) -> pd.DataFrame:
    pairs = sides.standing_pairs()
    return pd.DataFrame(_row_cells(pairs) | _label_cells(pairs), copy=False)


def label_names(sides: Sides) -> list[str]:
    return [kind.name for kind in _kinds(sides.labels, sides.label_kinds, "label")]


def _row_cells(sides: Sides) -> dict[str, pd.Series]:
    context = {} if sides.context is None else _cells(sides.context, sides.context_kinds, "context")
    return _cells(sides.features, sides.feature_kinds, "feature") | context


def _label_cells(sides: Sides) -> dict[str, pd.Series]:
    return _cells(sides.labels, sides.label_kinds, "label")


def _cells(values: Floats, kinds: Sequence[Column], role: str) -> dict[str, pd.Series]:
    return {kind.name: _decoded(part, kind) for kind, part in zip(_kinds(values, kinds, role), values.T, strict=True)}


def _kinds(values: Floats, kinds: Sequence[Column], role: str) -> Sequence[Column]:
    return kinds or [Column(f"{role} {number}") for number in range(values.shape[1])]


def _decoded(values: Floats, kind: Column) -> pd.Series:
    if not kind.is_numeric:
        return pd.Series(pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(np.intp), kind.levels))
    return pd.Series(np.round(values * 1e6).astype("M8[us]") if kind.kind == "time" else values)
