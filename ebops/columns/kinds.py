"""What kind of values a column holds, and any column as floats."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api import types

from ebops.columns.names import is_marked, is_own
from ebops.columns.numbers import LARGEST_VALUE, as_floats
from ebops.columns.times import holds_times, spells_times
from ebops.numerics.arrays import Floats

Kind = Literal["number", "count", "time", "category", "text"]

_BOOLEANS = {"False": False, "True": True}
_PROBED_CELLS = 2000
_LEAST_NUMERIC_SHARE = 0.9  # a column of text with this share of numbers is one of numbers, with stray cells
_ALWAYS_CLASSES = 12  # so few distinct values are classes, however short the column
_MOST_CLASSES = 1000
_MOST_DISTINCT_SHARE = 0.3  # classes repeat: with more distinct values than this for each cell, it is free text


@dataclass(frozen=True, eq=False)
class Column:
    """A column's kind. Categories and text are coded by their place among the sorted `levels`."""

    name: str
    kind: Kind = "number"
    levels: pd.Index = field(default_factory=lambda: pd.Index([], dtype=str))

    @property
    def is_numeric(self) -> bool:
        return self.kind not in ("category", "text")

    def encode(self, frame: pd.DataFrame) -> Floats:
        """NaN for an empty cell, a pseudo-label, a value of another kind, and everywhere if the column is absent."""
        if self.name not in frame.columns:
            return np.full(len(frame), np.nan)
        if self.is_numeric:
            values = as_floats(frame[self.name])
            usable = np.abs(values) <= LARGEST_VALUE
        else:
            codes, spellings = spell_levels(frame[self.name])
            values = np.append(self.levels.get_indexer(spellings), -1)[codes].astype(float)
            usable = values >= 0
        return np.where(usable & ~is_marked(frame, self.name), values, np.nan)


def describe(name: str, *frames: pd.DataFrame | None) -> Column:
    """The column's kind and levels over all the frames that have it. Numbers are never taken for classes."""
    parts = [frame[name].dropna() for frame in frames if frame is not None and name in frame.columns]
    parts = [part for part in parts if len(part)]
    kinds = {_numeric_kind(part) for part in parts}
    if None not in kinds:
        return Column(name, "time" if "time" in kinds else "count" if kinds == {"count"} else "number")
    levels = pd.Index(pd.concat([spell_levels(part)[1].to_series() for part in parts]).unique()).sort_values()
    most = max(_ALWAYS_CLASSES, min(_MOST_CLASSES, _MOST_DISTINCT_SHARE * sum(map(len, parts))))
    return Column(name, "category" if len(levels) <= most else "text", levels)


def encode(columns: Sequence[Column], frame: pd.DataFrame) -> Floats:
    """The columns as floats (n, d)."""
    values = np.empty((len(frame), len(columns)))
    for index, column in enumerate(columns):
        values[:, index] = column.encode(frame)
    return values


def usable_columns(frame: pd.DataFrame, without: Iterable[str | None] = (), *, nested: bool = False) -> list[str]:
    """The columns that can serve as evidence: not empty, not ebops' own, and not `nested` unless that is wanted."""
    left_out = set(without)
    return [
        name
        for name, column in frame.items()
        if name not in left_out and not is_own(name) and (column.notna().any() if nested else _has_plain_values(column))
    ]


def spell_levels(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Each cell's code (−1 if it is empty), and the text of each code."""
    try:
        codes, distinct = pd.factorize(column)
    except (TypeError, NotImplementedError):  # lists and structs have no hash
        codes, distinct = pd.factorize(column.astype(object).map(str, na_action="ignore"))
    if types.infer_dtype(distinct) == "string":
        return codes, pd.Index(distinct).astype(str)
    return codes, pd.Index([str(value) for value in distinct], dtype=str)


def from_levels(spellings: pd.Series, sources: Sequence[pd.Series]) -> pd.Series:
    """The values that these levels spell, as the first of the `sources` to have each holds it; or else as text."""
    values: dict[str, object] = {} if any(source.notna().any() for source in sources) else dict(_BOOLEANS)
    for source in reversed(sources):
        codes, levels = spell_levels(source)
        seen, first = np.unique(codes, return_index=True)
        values |= dict(zip(levels, source.take(first[seen >= 0]), strict=True))
        values |= _BOOLEANS if types.infer_dtype(source) == "boolean" else {}
    return pd.Series([values.get(spelling, spelling) for spelling in spellings], dtype=object).infer_objects()


def levels_as_numbers(levels: Sequence[str]) -> Floats | None:
    """The numbers that classes stand for, such as 0 and 1 for booleans, or None if some class is no number."""
    numbers = pd.to_numeric(pd.Series(levels, dtype=object).replace({"False": "0", "True": "1"}), errors="coerce")
    return None if numbers.isna().any() else numbers.to_numpy(float)


def _has_plain_values(column: pd.Series) -> bool:
    present = np.flatnonzero(column.notna().to_numpy())
    return bool(len(present)) and types.is_scalar(column.iloc[present[0]])


def _numeric_kind(cells: pd.Series) -> Kind | None:
    """The kind of a column's non-empty cells, or None if they are not numbers or times."""
    if isinstance(cells.dtype, pd.CategoricalDtype) or not types.is_scalar(cells.iloc[0]):
        return None
    if types.is_bool_dtype(cells) or types.infer_dtype(cells) == "boolean":
        return None
    if holds_times(cells):
        return "time"
    if not types.is_numeric_dtype(cells):
        probe = cells[:: max(1, len(cells) // _PROBED_CELLS)]
        if (~np.isnan(as_floats(probe))).mean() < _LEAST_NUMERIC_SHARE or _is_numbered_classes(cells, probe):
            return None
        if spells_times(cells):
            return "time"
    values = as_floats(cells)
    values = values[np.isfinite(values)]
    return "count" if len(values) and values.min() >= 0 and (values == np.round(values)).all() else "number"


def _is_numbered_classes(cells: pd.Series, probe: pd.Series) -> bool:
    """Whether text with few values, such as 9, 10, 11 and "other", has one that is no number, and no lone slip."""
    if probe.nunique() > _ALWAYS_CLASSES:
        return False
    counts = cells.value_counts()
    return bool((counts[np.isnan(as_floats(counts.index.to_series()))] > 1).any())
