"""A run's data interval reaches a partition in UTC, and only its schedule knows which days that means."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from ebops.storage.warehouses.days import day_of_bound, is_at_the_date_line
from ebops.storage.warehouses.partitions import ZONE, Partition, bounds_of
from ebops.storage.warehouses.types import moment_of

_EDGES = ("data_interval_start", "data_interval_end", "logical_date")


def with_zones(partition: Partition, context: Mapping[str, Any]) -> dict[str, Any]:
    """Give the schedule's zone to each range that comes from the run's interval, and would be misread without it."""
    clocks = {moment.time() for name in _EDGES if (moment := moment_of(context.get(name))) is not None}
    zoned = dict(partition)
    for name, wanted in partition.items():
        if isinstance(wanted, Mapping) and ZONE not in wanted:
            # By the time of day, so that "three days before the interval's end" counts too.
            own = [one for one in bounds_of(wanted).values() if (at := moment_of(one)) and at.time() in clocks]
            zone = zone_of(context["dag"]) if own else None
            if any(is_at_the_date_line(one) or day_of_bound(one, zone) != day_of_bound(one) for one in own):
                zoned[name] = {**wanted, ZONE: zone}
    return zoned


def without_idle_zones(partition: Partition, columns: pa.Schema) -> dict[str, Any]:
    """A zone says nothing of a range on timestamps, and would give that partition a second name in the history."""
    times = {field.name for field in columns if pa.types.is_timestamp(field.type)}
    return {
        name: bounds_of(wanted) if name in times and isinstance(wanted, Mapping) else wanted
        for name, wanted in partition.items()
    }


def zone_of(dag: Any) -> str:
    """A cron timetable has a zone of its own."""
    zones = (attribute_of(one, "timezone") for one in (dag.timetable, *inner_timetables(dag.timetable)))
    zone = next(filter(None, zones), dag.timezone)
    return str(getattr(zone, "name", zone))


def inner_timetables(timetable: Any) -> list[Any]:
    """Of one that joins several crons, or a time with assets."""
    return attribute_of(timetable, "timetables") or list(filter(None, [attribute_of(timetable, "timetable")]))


def attribute_of(timetable: Any, name: str) -> Any:
    """It is public in the SDK's classes, and private in the core's."""
    return getattr(timetable, name, None) or getattr(timetable, f"_{name}", None)
