"""Reading numbers from columns of any type, and moving their values without altering them."""

from collections.abc import Iterable, Sequence
from decimal import Decimal

import numpy as np
import pandas as pd
from pandas.api import types

from ebops.errors import InputError, suggestion
from ebops.numerics.arrays import Bools, Floats, Ints

# Squares of larger values overflow in the sums that every method forms.
_LARGEST_VALUE = 1e100


def marker_of(column: str) -> str:
    """The column that marks `column`'s pseudo-labels."""
    return f"ebops_{column}_filled"


def interval_of(column: str) -> tuple[str, str]:
    """The columns that hold the interval of `column`'s pseudo-labels."""
    return f"ebops_{column}_low", f"ebops_{column}_high"


def require_columns(frame: pd.DataFrame, columns: Iterable[str], name: str) -> None:
    for column in columns:
        if column not in frame.columns:
            raise InputError(f"There is no column {column!r} in the {name}.{suggestion(column, frame.columns)}")


def is_marked(frame: pd.DataFrame, column: str) -> Bools:
    """Which of the column's cells hold pseudo-labels."""
    if marker_of(column) not in frame.columns:
        return np.zeros(len(frame), bool)
    return frame[marker_of(column)].astype("boolean").fillna(False).to_numpy(bool)


def read_numbers(frame: pd.DataFrame, columns: Sequence[str], ids: pd.Index) -> Floats:
    """The columns as floats (n, d), with NaN for empty cells and pseudo-labels, and times in seconds."""
    values = np.empty((len(frame), len(columns)))
    for index, column in enumerate(columns):
        numbers = _as_floats(frame[column])
        unusable = np.flatnonzero(~(np.abs(numbers) <= _LARGEST_VALUE) & frame[column].notna().to_numpy())
        # Arrow's floats tell NaN from null. Both are empty here.
        if types.is_float_dtype(frame[column]):
            unusable = unusable[~np.isnan(numbers[unusable])]
        if len(unusable):
            cell, row = frame[column].iloc[unusable[:1]].tolist()[0], ids[unusable[:1]].tolist()[0]
            raise InputError(f"Column {column!r} holds {cell!r} in row {row!r}, which is not a finite number.")
        values[:, index] = np.where(is_marked(frame, column), np.nan, numbers)
    return values


def holds_numbers(column: pd.Series) -> bool:
    """Whether the column's values are numbers or times, and some are there."""
    kinds = ("integer", "floating", "mixed-integer-float", "decimal", "date", "datetime", "boolean")
    typed = types.is_numeric_dtype(column) or column.dtype.kind in "Mm"
    return bool(column.notna().any()) and (typed or types.infer_dtype(column) in kinds)


def spells_numbers(column: pd.Series) -> bool:
    """Whether the column is text that all reads as numbers, as a warehouse's widest numeric types arrive."""
    texts = column.dropna()
    return types.infer_dtype(texts) == "string" and all(
        np.isfinite(_as_floats(part)).all() for part in (texts[:9], texts)
    )


def from_numbers(values: Floats, like: pd.Series) -> pd.Series:
    """The inverse of `read_numbers`: `values` in the type of `like`, rounded to what that can hold."""
    numbers, kind = pd.Series(values), types.infer_dtype(like)
    if like.dtype.kind == "m":
        return pd.to_timedelta(numbers, unit="s").astype(like.dtype)
    if like.dtype.kind == "M" or kind in ("date", "datetime"):
        times, first = pd.to_datetime(numbers, unit="s", utc=True), next(iter(like.dropna()), None)
        times = times.dt.tz_convert(getattr(like.dtype, "tz", getattr(first, "tzinfo", None))).dt.round("s")
        return (times.dt.round("D").dt.date if kind == "date" else times).astype(like.dtype)
    if kind == "decimal":
        places = max((-int(value.as_tuple().exponent) for value in like.dropna()), default=0)
        return pd.Series([Decimal(f"{value:.{max(places, 0)}f}") for value in values], dtype=like.dtype)
    if kind == "string":
        return numbers.map("{:.10g}".format).astype(like.dtype)
    if types.is_integer_dtype(like):
        limits = np.iinfo(getattr(like.dtype, "numpy_dtype", like.dtype))
        return numbers.round().clip(limits.min, limits.max).astype(like.dtype)
    if types.is_bool_dtype(like):
        return (numbers > 0.5).astype(like.dtype)
    return numbers.astype(like.dtype if types.is_float_dtype(like) else object)


def _as_floats(column: pd.Series) -> Floats:
    if column.dtype.kind == "M" or types.infer_dtype(column) in ("date", "datetime"):
        column = pd.to_datetime(column.astype(object) if column.dtype.kind != "M" else column, utc=True)
        column = column - pd.Timestamp(0, tz="UTC")
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if not types.is_numeric_dtype(column):
        column = pd.to_numeric(column.astype(object), errors="coerce")
    return column.to_numpy(float, na_value=np.nan)


def take(column: pd.Series, positions: Ints) -> pd.Series:
    """The values at `positions`, empty where that is −1, in a type that keeps every digit."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iub" and (positions < 0).any():
        column = column.convert_dtypes()
    return pd.Series(column.array.take(positions, allow_fill=True), name=column.name)


def differs(before: pd.Series, after: pd.Series) -> Bools:
    """Which cells differ. Two empty cells are the same."""
    empty_before, empty_after = before.isna().to_numpy(), after.isna().to_numpy()
    changed = empty_before != empty_after
    both = ~empty_before & ~empty_after
    if both.any():
        native = before.dtype == after.dtype and before.dtype.kind in "iufb"
        changed[both] = before[both].to_numpy(None if native else object) != after[both].to_numpy(
            None if native else object
        )
    return changed


def status_column(codes: Ints, names: Sequence[str]) -> pd.Series:
    """Text for each code, empty where the code is −1."""
    return take(pd.Series(names, dtype="string"), codes)


def count_statuses(codes: Ints, names: Sequence[str]) -> dict[str, int]:
    return dict(zip(names, np.bincount(codes[codes >= 0], minlength=len(names)).tolist(), strict=True))


def refuse_cells(bad: Bools, values: Floats, columns: Sequence[str], ids: pd.Index, rule: str) -> None:
    """Name the first `bad` cell, if there is one, and the `rule` that it breaks."""
    for row, column in np.argwhere(bad)[:1]:
        raise InputError(
            f"Column {columns[column]!r} holds {values[row, column]:g} in row {ids[[row]].tolist()[0]!r}, but {rule}."
        )
