"""Numbers and times of any type as floats, and floats back in a column's own type."""

from collections.abc import Sequence
from decimal import Decimal

import numpy as np
import pandas as pd
from pandas.api import types

from ebops.columns.names import is_marked
from ebops.columns.times import from_seconds, holds_times, seconds_of, spells_times
from ebops.errors import InputError
from ebops.numerics.arrays import Bools, Floats

# Squares of values beyond these overflow or vanish in the sums that every method forms.
LARGEST_VALUE = 1e100
_SMALLEST_COLUMN = 1e-100


def read_numbers(frame: pd.DataFrame, columns: Sequence[str], ids: pd.Index) -> Floats:
    """The columns as floats (n, d), with NaN for empty cells and pseudo-labels, and times in seconds.

    Raises:
        InputError: A cell is no finite number, or a column is too small to compute with.
    """
    values = np.empty((len(frame), len(columns)))
    for index, column in enumerate(columns):
        numbers = as_floats(frame[column])
        unusable = np.flatnonzero(~(np.abs(numbers) <= LARGEST_VALUE) & frame[column].notna().to_numpy())
        # Arrow's floats tell NaN from null. Both are empty here.
        if types.is_float_dtype(frame[column]):
            unusable = unusable[~np.isnan(numbers[unusable])]
        if len(unusable):
            cell, row = frame[column].iloc[unusable[:1]].tolist()[0], ids[unusable[:1]].tolist()[0]
            raise InputError(f"Column {column!r} holds {cell!r} in row {row!r}, which is not a finite number.")
        if 0 < np.fmax.reduce(np.abs(numbers), initial=0) < _SMALLEST_COLUMN:
            raise InputError(f"Every value of column {column!r} is below {_SMALLEST_COLUMN:g}. Use a smaller unit.")
        values[:, index] = np.where(is_marked(frame, column), np.nan, numbers)
    return values


def as_floats(column: pd.Series) -> Floats:
    """NaN for a cell that is empty, or neither a number nor a time."""
    if types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan)
    if holds_times(column) or spells_times(column):
        return seconds_of(column)
    return pd.to_numeric(column.astype(object), errors="coerce").to_numpy(float, na_value=np.nan)


def holds_numbers(column: pd.Series) -> bool:
    """Whether the column's values are numbers or times, and some are there."""
    kinds = ("integer", "floating", "mixed-integer-float", "decimal", "boolean")
    typed = types.is_numeric_dtype(column) or holds_times(column)
    return bool(column.notna().any()) and (typed or types.infer_dtype(column) in kinds)


def spells_numbers(column: pd.Series) -> bool:
    """Whether the column is text that all reads as numbers, as a warehouse's widest numeric types arrive."""
    texts = column.dropna()
    return types.infer_dtype(texts) == "string" and all(
        np.isfinite(pd.to_numeric(part.astype(object), errors="coerce")).all() for part in (texts[:9], texts)
    )


def from_numbers(values: Floats, like: pd.Series) -> pd.Series:
    """The inverse of `read_numbers`: `values` in the type of `like`, rounded to what that can hold."""
    numbers, kind = pd.Series(values), types.infer_dtype(like)
    if holds_times(like) or spells_times(like):
        return from_seconds(values, like)
    if kind == "decimal":
        places = max((-int(value.as_tuple().exponent) for value in like.dropna() if value.is_finite()), default=0)
        return pd.Series([Decimal(f"{value:.{max(places, 0)}f}") for value in values], dtype=like.dtype)
    if kind == "string":
        return numbers.map("{:.10g}".format).astype(like.dtype)
    if types.is_integer_dtype(like):
        limits = np.iinfo(getattr(like.dtype, "numpy_dtype", like.dtype))
        return numbers.round().clip(limits.min, limits.max).astype(like.dtype)
    if kind == "boolean":
        return (numbers > 0.5).astype(like.dtype)
    if kind == "integer":
        return pd.Series([round(value) for value in values], dtype=object)
    return numbers.astype(like.dtype if types.is_float_dtype(like) else object)


def refuse_cells(bad: Bools, values: Floats, columns: Sequence[str], ids: pd.Index, rule: str) -> None:
    """Name the first `bad` cell, if there is one, and the `rule` that it breaks."""
    for row, column in np.argwhere(bad)[:1]:
        raise InputError(
            f"Column {columns[column]!r} holds {values[row, column]:g} in row {ids[[row]].tolist()[0]!r}, but {rule}."
        )
