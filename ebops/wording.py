"""Values, names and counts as a reader expects to see them."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from ebops.numerics.arrays import Ints

_NAMED_COLUMNS = 5
_SHOWN_DIGITS = 10
_PLAIN_RANGE = 1e-6, 1e16  # of the numbers that are written without an exponent
_PADDED_DIGITS = 30
_QUOTED_LETTERS = 40
_UNITS_OF_TIME = ((86_400, "day"), (3600, "hour"), (60, "minute"))
_TIME_IN_A_MESSAGE = re.compile(r"(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d):00(\+00:00)?(?![.\d])")
_GROUP_IN_A_MESSAGE = re.compile(r'(?<=in group )\["([^"\\]*)"\]')


def counted(count: int, noun: str = "row") -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[str], most: int = _NAMED_COLUMNS) -> str:
    """Such as "a, b and c", with a count in place of the names beyond the first few."""
    shown = [*names[: most - 1], f"{len(names) - most + 1:,} more"] if len(names) > most else list(names)
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def spelt(cell: Any, *, exact: bool = False) -> str:
    """A cell as text. Unless `exact`, a float has at most ten digits, and a time no idle zeros."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, tuple):  # an id of several columns
        return ", ".join(spelt(part, exact=exact) for part in cell)
    if pd.api.types.is_scalar(cell) and pd.isna(cell):
        return ""
    if exact:
        return str(cell)
    if isinstance(cell, float | np.floating) and (
        _PLAIN_RANGE[0] < (size := abs(float(cell))) < _PLAIN_RANGE[1] or not size
    ):
        digits = max(_SHOWN_DIGITS, len(str(int(size))))
        return np.format_float_positional(cell, digits, fractional=False, trim="-")
    if isinstance(cell, datetime):
        return _spelt_time(cell)
    return cell.isoformat() if isinstance(cell, date) else str(cell)


def quoted(cell: Any) -> str:
    """A value within a sentence."""
    return f"“{shortened(cell, _QUOTED_LETTERS)}”" if isinstance(cell, str) else spelt(cell)


def spelt_duration(seconds: float) -> str:
    """In the largest unit that divides it."""
    size, unit = next((pair for pair in _UNITS_OF_TIME if seconds >= pair[0] and not seconds % pair[0]), (1, "second"))
    return f"{spelt(seconds / size)} {unit}{'s' * (seconds != size)}"


def percent(chance: float) -> str:
    """Never rounded to a certainty, or to an impossibility."""
    if np.isnan(chance):
        return ""
    return ">99%" if chance > 0.99 else "<1%" if chance < 0.01 else f"{chance:.0%}"


def tidied(message: str) -> str:
    """A test's message with its times and groups spelt as the rest of the page spells them."""
    message = _TIME_IN_A_MESSAGE.sub(
        lambda time: time[1] if time[2] == "00:00" else f"{time[1]} {time[2]}{' UTC' * bool(time[3])}", message
    )
    return _GROUP_IN_A_MESSAGE.sub(r"\1", message)


def shortened(text: str, width: int) -> str:
    """At most `width` Latin letters wide. Chinese, Japanese and Korean ones count double."""
    ends = list(accumulate(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text[: width + 1]))
    return text if not ends or ends[-1] <= width else text[: sum(end < width for end in ends)] + "…"


def natural_order(ids: pd.Index) -> Ints:
    """Positions in sorted `ids`, rearranged so that "row 2" comes before "row 10"."""
    levels = [ids.get_level_values(level) for level in range(ids.nlevels)]
    if not any(level.inferred_type == "string" for level in levels):
        return np.arange(len(ids))
    keys = [
        level.str.replace(r"\d+", lambda digits: digits[0].zfill(_PADDED_DIGITS), regex=True).str.lower()
        if level.inferred_type == "string"
        else pd.factorize(level, sort=True)[0]
        for level in levels
    ]
    return pd.DataFrame(dict(enumerate(keys))).sort_values(list(range(len(keys))), kind="stable").index.to_numpy()


def _spelt_time(cell: datetime) -> str:
    if cell.tzinfo is None and cell.time() == time():
        return cell.date().isoformat()
    text = cell.isoformat(" ", "auto" if cell.second or cell.microsecond else "minutes")
    return text.replace("+00:00", " UTC") if cell.utcoffset() == timedelta() else text
