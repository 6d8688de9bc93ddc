"""Dates in the spellings that the reader of cells takes for words or numbers."""

import re

import numpy as np
import pandas as pd

from ebops.columns.times import seconds_of
from ebops.numerics.arrays import Floats
from ebops.rulebook.table import Field

_YEAR_FIRST = r"^((?:19|20)\d\d)[/.]?(\d\d)[/.]?(\d\d)(?:\.0)?$"
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2([12]\d{3})")
_YEARS = 1800, 2200
_MOST = 0.9  # of the distinct cells


def clock_of(column: Field) -> Floats | None:
    """The time in each row, if the column holds times, years, or dates that begin with the year."""
    if column.is_time:
        return column.numbers
    if column.is_numeric and (column.decimals or not len(column.ordered)):
        return None
    if column.is_numeric and _YEARS[0] <= column.ordered[0] and column.ordered[-1] <= _YEARS[1]:
        return column.numbers
    if not re.match(_YEAR_FIRST, str(column.cell(int(column.filled.argmax())))):
        return None
    codes, texts = column.spellings
    days = pd.to_datetime(texts.str.replace(_YEAR_FIRST, r"\1\2\3", regex=True), format="%Y%m%d", errors="coerce")
    return np.append(seconds_of(days.to_series()), np.nan)[codes] if days.notna().mean() > _MOST else None


def with_the_year_first(column: Field) -> list[np.ndarray]:
    """For dates that end with the year: each cell's digits as year, month and day, in both readings. Else nothing."""
    if (
        column.is_numeric
        or not len(column.filled)
        or not _YEAR_LAST.fullmatch(str(column.cell(int(column.filled.argmax()))))
    ):
        return []
    codes, texts = column.spellings
    used, which = np.unique(codes, return_inverse=True)
    dates = [_YEAR_LAST.fullmatch(texts[code]) if code >= 0 else None for code in used]
    return [
        np.array([f"{date[4]}{date[month]:0>2}{date[day]:0>2}" if date else "" for date in dates], object)[which]
        for month, day in ((3, 1), (1, 3))
    ]
