"""Move and compare cells without altering them."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ebops.numerics.arrays import Bools, Ints

_FORMULA = re.compile(r"[=@\t\r]|[+-](?!([\d.,eE+\- ]*|inf)$)")


def take(column: pd.Series, positions: Ints) -> pd.Series:
    """The values at `positions`, empty where that is −1, in a type that keeps every digit."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iub" and (positions < 0).any():
        column = column.convert_dtypes()
    return pd.Series(column.array.take(positions, allow_fill=True), name=column.name, dtype=column.dtype)


def differs(before: pd.Series, after: pd.Series) -> Bools:
    """Which cells differ. Two empty cells are the same, and so are two NaNs."""
    empty_before, empty_after = before.isna().to_numpy(), after.isna().to_numpy()
    changed = empty_before != empty_after
    both = ~empty_before & ~empty_after
    if both.any():
        kind = None if before.dtype == after.dtype and before.dtype.kind in "iufb" else object
        old, new = before[both].to_numpy(kind), after[both].to_numpy(kind)
        if isinstance(old[0], np.ndarray):
            changed[both] = [not np.array_equal(one, other) for one, other in zip(old, new, strict=True)]
        else:
            changed[both] = (old != new) & ((old == old) | (new == new))
    return changed


def status_column(codes: Ints, names: Sequence[str]) -> pd.Series:
    """Text for each code, empty where the code is −1."""
    return take(pd.Series(names, dtype="string"), codes)


def count_statuses(codes: Ints, names: Sequence[str]) -> dict[str, int]:
    return dict(zip(names, np.bincount(codes[codes >= 0], minlength=len(names)).tolist(), strict=True))


def defused(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula, with an apostrophe before it."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
