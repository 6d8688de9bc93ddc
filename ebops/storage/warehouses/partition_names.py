"""A partition in as few letters as a list has room for."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pandas as pd

from ebops.storage.warehouses.partitions import ZONE, Partition, values_of
from ebops.storage.warehouses.types import moment_of
from ebops.wording import listed, spelt

_NAMED_VALUES = 3
_PERIODS = {"%Y-%m-%d": pd.DateOffset(days=1), "%Y-%m": pd.offsets.MonthBegin(), "%Y": pd.offsets.YearBegin()}


def short_name(partition: Partition) -> str:
    """Such as "2013-04" or "2026-01-05, site north". A time needs no column's name. Empty for a whole table."""
    return ", ".join(_of_column(name, wanted) for name, wanted in partition.items())


def _of_column(name: str, wanted: Any) -> str:
    if isinstance(wanted, Mapping):
        values = [_local(wanted.get(end), wanted.get(ZONE)) for end in ("start", "end")]
        words = _period(*values) or _range(*values)
    else:
        values = [_local(value, None) for value in values_of(wanted)]
        words = listed([spelt(value) or "empty" for value in values] or ["none"], _NAMED_VALUES)
    return words if any(isinstance(value, pd.Timestamp) for value in values) else f"{name} {words}"


def _local(value: Any, zone: str | None) -> Any:
    """A time as its zone's clock shows it, and at midnight as a day. Anything else as it is."""
    if moment_of(value) is None:
        return value
    moment = pd.Timestamp(value)
    with suppress(KeyError, TypeError, ValueError):
        moment = moment.tz_convert(zone) if zone else moment
    return moment.tz_localize(None) if moment == moment.replace(hour=0, minute=0, second=0, microsecond=0) else moment


def _period(start: Any, end: Any) -> str | None:
    """The hour, day, month or year that a range is."""
    if all(isinstance(bound, pd.Timestamp) and not bound.tzinfo for bound in (start, end)):
        if start == start.floor("h") == end - pd.Timedelta(hours=1):
            return f"{start:%Y-%m-%d %H:%M}"
        for form, step in _PERIODS.items():
            if start == start.normalize() and start == end - step and step.is_on_offset(end):
                return start.strftime(form)
    return None


def _range(start: Any, end: Any) -> str:
    if start is None or end is None:
        return f"before {spelt(end)}" if start is None else f"from {spelt(start)}"
    return f"{spelt(start)} to {spelt(end)}"
