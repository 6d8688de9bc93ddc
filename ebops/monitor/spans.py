"""Partitions that are stretches of time: their names, and those that came before them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Self

import pandas as pd

from ebops.storage.warehouses.partition_names import short_name
from ebops.storage.warehouses.partitions import ZONE, Partition
from ebops.storage.warehouses.types import moment_of

HOUR, DAY, WEEK = pd.Timedelta(hours=1), pd.Timedelta(days=1), pd.Timedelta(weeks=1)
_REPEATS = 4


@dataclass(frozen=True)
class Span:
    """From `start` up to `end`. Times with no zone are in UTC."""

    start: pd.Timestamp
    end: pd.Timestamp
    column: str = ""
    like: Partition = field(default_factory=dict, hash=False)  # the partition whose other columns it shares

    @classmethod
    def of(cls, partition: Partition) -> Self | None:
        """That of its first column of times. A single time stands for its day, or else its hour."""
        for column, wanted in partition.items():
            if isinstance(wanted, Mapping):
                if all(moment_of(wanted.get(end)) is not None for end in ("start", "end")):
                    start, end = (_in_zone(pd.Timestamp(wanted[end]), wanted.get(ZONE)) for end in ("start", "end"))
                    return cls(start, end, column, partition)
            elif moment_of(wanted) is not None:
                start = pd.Timestamp(wanted)
                return cls(start, start + (DAY if start == start.normalize() else HOUR), column, partition)
        return None

    @property
    def partition(self) -> dict[str, Any]:
        wanted = self.like.get(self.column)
        bounds = {"start": _as_text(self.start), "end": _as_text(self.end)}
        return {**self.like, self.column: {**wanted, **bounds} if isinstance(wanted, Mapping) else bounds}

    @property
    def begins(self) -> datetime:
        return _in_utc(self.start)

    @property
    def length(self) -> pd.Timedelta:
        """By the clock on the wall, so that the day on which it is put forward is a day too."""
        return _wall(self.end) - _wall(self.start)

    @property
    def is_of_whole_days(self) -> bool:
        return all(one == one.normalize() for one in (_wall(self.start), _wall(self.end)))

    @property
    def label(self) -> str:
        return short_name(self.partition)

    def back(self, steps: int) -> Self:
        """The span that many of its own lengths earlier."""
        return self.earlier_by(pd.DateOffset(months=self._months * steps) if self._months else self.length * steps)

    def earlier_by(self, offset: pd.DateOffset | pd.Timedelta) -> Self:
        start, end = (
            (_wall(one) - offset).tz_localize(one.tz, ambiguous=True, nonexistent="shift_forward")
            for one in (self.start, self.end)
        )
        return replace(self, start=start, end=end)

    def weeks_before(self) -> list[Self]:
        """The same hours of earlier weeks. A span of a week or more has none."""
        return [self.earlier_by(WEEK * count) for count in range(1, _REPEATS + 1) if self.length < WEEK]

    def habits(self) -> list[list[Self]]:
        """Its like in earlier weeks and, for a part of a day, on earlier days. In each list the latest is first."""
        daily = [self.earlier_by(DAY * count) for count in range(1, _REPEATS + 1) if self.length < DAY]
        return [spans for spans in (self.weeks_before(), daily) if spans]

    def overlaps(self, other: "Span") -> bool:
        return self.begins < _in_utc(other.end) and other.begins < _in_utc(self.end)

    def in_days(self) -> Self:
        """For a column of dates, which have no zone. A part of a day becomes the last whole day."""
        start, end = _wall(self.start).normalize(), _wall(self.end).normalize()
        return replace(self, start=min(start, end - DAY), end=end)

    @property
    def _months(self) -> int:
        is_of_months = self.is_of_whole_days and self.start.day == self.end.day == 1
        return is_of_months * (12 * (self.end.year - self.start.year) + self.end.month - self.start.month)


def may_overlap(one: Partition, other: Partition) -> bool:
    first, second = Span.of(one), Span.of(other)
    return not first or not second or first.column != second.column or first.overlaps(second)


def _in_zone(moment: pd.Timestamp, zone: str | None) -> pd.Timestamp:
    return moment.tz_convert(zone) if zone and moment.tz else moment


def _wall(moment: pd.Timestamp) -> pd.Timestamp:
    return moment.tz_localize(None)


def _in_utc(moment: pd.Timestamp) -> datetime:
    return (moment.tz_convert(UTC) if moment.tz else moment.tz_localize(UTC)).to_pydatetime(warn=False)


def _as_text(moment: pd.Timestamp) -> str:
    return moment.isoformat().removesuffix("T00:00:00")
