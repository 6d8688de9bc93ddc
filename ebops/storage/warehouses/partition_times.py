"""Refuse a partition's value that is no time, for a column of times. Databases fail obscurely, or misread it."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from ebops.errors import InputError
from ebops.storage.warehouses.partitions import bounds_of, values_of
from ebops.storage.warehouses.types import moment_of

_KNOWN_TO_SOME = re.compile(r"[-+]?infinity|epoch|now|today|tomorrow|yesterday|0000-00-00.*", re.IGNORECASE)
_THREE_PARTS = re.compile(r"\d{8}|\w+\W+\w+\W+\w+")
_MONTH_OR_MORE, _YEAR_OR_MORE = re.compile(r"\d{4}-"), re.compile(r"\d{4}(-|$)")


def unfit_for_a_type(wanted: Any) -> list[Any]:
    """The values that no database reads as a time. Those in a local spelling are left to the database."""
    return [value for value in _not_iso(wanted) if not _could_be_a_time(str(value))]


def unfit_for_text(wanted: Any, *, is_typed: bool) -> list[Any]:
    """The values that can't be compared with ISO 8601 text. A bound may be cut short, as "2013-04" is.

    Against a column that `is_typed` as a date, SQLite takes a bare year for a number.
    """
    cut_short = _MONTH_OR_MORE if is_typed else _YEAR_OR_MORE
    return [value for value in _not_iso(wanted) if not (isinstance(wanted, Mapping) and cut_short.match(str(value)))]


def no_time(column: str, value: Any) -> InputError:
    return InputError(
        f"{column!r} holds dates or times, and the partition's {value!r} is neither. Write a day as '2026-04-01', "
        "and a month as {'start': '2026-04-01', 'end': '2026-05-01'}."
    )


def _not_iso(wanted: Any) -> list[Any]:
    values = bounds_of(wanted).values() if isinstance(wanted, Mapping) else values_of(wanted)
    return [value for value in values if value is not None and moment_of(value) is None]


def _could_be_a_time(text: str) -> bool:
    if _KNOWN_TO_SOME.fullmatch(text):
        return True
    try:
        return bool(_THREE_PARTS.match(text)) and pd.notna(pd.Timestamp(text))
    except (ValueError, OverflowError):
        return False
