"""Which rows of a table make a batch."""

import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Any

from ebops.errors import InputError, suggestion
from ebops.storage.warehouses.days import day_as_written, day_of_bound, require_clear_day
from ebops.storage.warehouses.session import Session
from ebops.storage.warehouses.sql import Bound, Columns, Sql, all_of, any_of
from ebops.storage.warehouses.types import family, moment_of

# For each column: a value, None for NULL, a list of either, or {"start": ..., "end": ...} without its end.
# A range may also have a "zone", in which its bounds are read as dates.
Partition = Mapping[str, Any]

ZONE = "zone"
_BOUNDS = {"start": ">=", "end": "<"}


def partition_of(given: object) -> dict[str, Any]:
    """An operator's argument as a partition."""
    if given is None or isinstance(given, Mapping):
        return dict(given or {})
    raise InputError(f"A partition names its column, as in {{'day': {given!r}}}, and can't be just {given!r}.")


def partition_key(partition: Partition) -> str:
    return json.dumps(partition, sort_keys=True, default=str, ensure_ascii=False)


def in_words(table: str, partition: Partition) -> str:
    """Such as "weather, day 2026-01-01 to 2026-02-01"."""

    def shown(wanted: Any) -> str:
        return (
            f"{wanted.get('start', '')} to {wanted.get('end', '')}".strip() if isinstance(wanted, Mapping) else wanted
        )

    return ", ".join([table, *(f"{name} {shown(wanted)}" for name, wanted in partition.items())])


def values_of(wanted: Any) -> list[Any]:
    """The values that a partition allows in a column for which it gives no range."""
    return list(wanted) if isinstance(wanted, list | tuple) else [wanted]


def bounds_of(wanted: Mapping[str, Any]) -> dict[str, Any]:
    return {end: bound for end, bound in wanted.items() if end != ZONE}


def require_sound_ranges(session: Session, columns: Columns, partition: Partition) -> None:
    """Refuse a range that would quietly read no rows, or another day's."""
    for name, wanted in partition.items():
        if isinstance(wanted, Mapping) and name in columns:
            if _is_reversed(wanted.get("start"), wanted.get("end"), columns[name]):
                raise InputError(
                    f"The range for {name!r} starts at {wanted['start']}, after its end at {wanted['end']}, so it "
                    "holds no row. Exchange the two."
                )
            for bound in wanted.values() if session.is_date(columns[name]) and ZONE not in wanted else ():
                require_clear_day(bound, name)


def where(session: Session, columns: Columns, partition: Partition, *, exact: bool = False) -> Sql:
    """The WHERE clause, or nothing for the whole table."""
    return [" WHERE ", *condition(session, columns, partition, exact=exact)] if partition else []


def condition(
    session: Session, columns: Columns, partition: Partition, *, exact: bool = False, local_days: bool = True
) -> Sql:
    """Whether a row is in the partition. Text is compared under the column's collation, unless `exact`.

    Without `local_days`, a time meets a date in UTC and as the database sees fit, as in runs before format 3.
    """
    return all_of(_on_column(session, columns, name, wanted, exact, local_days) for name, wanted in partition.items())


def _on_column(session: Session, columns: Columns, name: str, wanted: Any, exact: bool, local_days: bool) -> Sql:
    if name not in columns:
        raise InputError(f"The partition names {name!r}, which is not a column.{suggestion(name, columns)}")
    column, sql_type = columns.quoted[name], columns[name]
    if isinstance(wanted, Mapping):
        if not (bounds := bounds_of(wanted)) or not set(bounds) <= set(_BOUNDS) or None in wanted.values():
            raise InputError(f"The range for {name!r} must have a 'start', an 'end' or both, not {dict(wanted)}.")
        return all_of(
            _on_bound(session, column, sql_type, _BOUNDS[end], bound, day_of_bound(bound, wanted.get(ZONE)))
            if local_days
            else session.compare(column, sql_type, _BOUNDS[end], bound)
            for end, bound in bounds.items()
        )
    values = [value for value in values_of(wanted) if value is not None]
    if local_days and session.is_date(sql_type):
        # Where types are not enforced, a column of dates may hold times as well.
        values = [day_as_written(value) or value for value in values] + ([] if session.enforces_types else values)
    # The plain comparison stays beside the exact one, since only it can use an index.
    sides = dict.fromkeys([column, session.exactly(column) if exact and family(sql_type) == "text" else column])
    choices: list[Sql] = [all_of(session.among(side, sql_type, values) for side in sides)] if values else []
    return any_of([*choices, [f"{column} IS NULL"]] if None in values_of(wanted) else choices)


def _on_bound(session: Session, column: str, sql_type: str, operator: str, bound: Any, day: date | None) -> Sql:
    plain = session.compare(column, sql_type, operator, bound)
    if day is None or str(day) == str(bound):
        return plain
    by_day = session.compare(column, sql_type, operator, str(day))
    if family(sql_type) == "text" or not session.enforces_types:
        # Here only a value's own form tells a date from a time.
        form = Bound("____-__-__")
        return any_of([[f"{column} LIKE ", form, " AND ", *by_day], [f"{column} NOT LIKE ", form, " AND ", *plain]])
    return by_day if session.is_date(sql_type) else plain


def _is_reversed(start: Any, end: Any, sql_type: str) -> bool:
    if start is None or end is None:
        return False
    if (first := moment_of(start)) is not None and (last := moment_of(end)) is not None:
        return first > last
    if family(sql_type) != "text":
        with suppress(ArithmeticError):
            return Decimal(str(start)) > Decimal(str(end))
    # Collations differ, so text is reversed only if it is so with and without regard to case.
    return str(start) > str(end) and str(start).casefold() > str(end).casefold()
