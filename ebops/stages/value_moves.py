"""Move values between columns, each of which keeps its type."""

from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from ebops.columns.cells import take
from ebops.columns.names import is_marked
from ebops.numerics.arrays import Bools, Ints


def can_move(table: pd.DataFrame, columns: Sequence[str], rows: Ints, source: Ints) -> Bools:
    """For `rows`, whether each column k can hold the value of column `source[:, k]` exactly."""
    possible = np.ones(len(rows), bool)
    for index, column in enumerate(columns):
        # A pseudo-label must not leave its marker behind.
        possible &= ~is_marked(table, column)[rows] | (source[:, index] == index)
        for other in np.unique(source[:, index]):
            members = source[:, index] == other
            possible[members] &= _converted(table[columns[other]].take(rows[members]), table[column])[1]
    return possible


def moved_columns(table: pd.DataFrame, columns: Sequence[str], source: Ints) -> dict[str, pd.Series]:
    """The columns that change when, in each row, column k takes the value of column `source[:, k]`."""
    moved = {}
    for index, column in enumerate(columns):
        parts, place = [table[column]], np.arange(len(table))
        for other in np.setdiff1d(source[:, index], [index]):
            rows = np.flatnonzero(source[:, index] == other)
            place[rows] = sum(map(len, parts)) + np.arange(len(rows))
            parts.append(_converted(table[columns[other]].take(rows), table[column])[0])
        if len(parts) > 1:
            moved[column] = take(pd.concat(parts, ignore_index=True), place)
    return moved


def _converted(values: pd.Series, like: pd.Series) -> tuple[pd.Series, Bools]:
    """`values` in the type of `like`, and which of them came through whole. The others are left out."""
    if values.dtype == like.dtype or like.dtype == object:
        return values.astype(like.dtype), np.ones(len(values), bool)
    given = values.astype(object).where(values.notna(), None).tolist()
    held = {value: _held(value, like) for value in set(given)}
    whole = np.array([len(held[value]) == 1 for value in given], bool)
    return pd.Series([cell for value in given for cell in held[value]], dtype=like.dtype), whole


def _held(value: Any, like: pd.Series) -> list[Any]:
    """The value as a cell of `like`'s type, or nothing if that type would alter it."""
    try:
        if not isinstance(value, Real | Decimal):
            cell = value
        elif types.is_integer_dtype(like):
            cell = int(Decimal(str(value)))
        else:
            cell = float(value) if types.is_float_dtype(like) else Decimal(str(value))
        stored = pd.Series([cell], dtype=like.dtype).tolist()[0]
    except (ArithmeticError, TypeError, ValueError):
        return []
    if value is None:
        return [None] if pd.isna(stored) else []
    # A decimal and a float are the same if they print the same digits.
    numbers = isinstance(value, Real | Decimal) and isinstance(stored, Real | Decimal)
    return [stored] if stored == value or (numbers and Decimal(str(stored)) == Decimal(str(value))) else []
