"""Find a table's key and its column of arrival times, from the catalogue and the data."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

import pandas as pd
import pyarrow as pa
from msgspec import UNSET

from ebops.errors import InputError
from ebops.formats.ledger import Layout
from ebops.monitor.settings import Settings
from ebops.monitor.spans import DAY, Span
from ebops.storage.warehouses.session import Session
from ebops.storage.warehouses.sources import Rows
from ebops.storage.warehouses.sql import Bound, Sql, counts_of
from ebops.storage.warehouses.types import family, has_zone
from ebops.wording import listed

# What a column's name says of its times, from the likeliest to be those of arrival to the least.
_NAMES = (
    r"load(ed)?|ingest(ed|ion)?|insert(ed)?|arrived|received|synced|etl|batch|partition|snapshot|^(ds|dt)$",
    r"created?|creation|event|logged|observed|recorded|^(day|date|time|timestamp|ts)$",
)
_CHANGING = r"updated?|modified|changed|last"  # a row leaves its partition when such a time changes
_UNRELATED = r"birth(day|date)?|born|dob|due|expir\w*|deleted|valid|until|ends?|next"
_TIME_WORDS = r"date|day|time|timestamp|at|on|ts|ds|dt"
_KEY_WORDS = r"(id|key|pk|uuid|guid|no|nr|number|code)$"
_GIVEN, _EMPTY = "the DAG says so", "the table is empty"
_MOST_CANDIDATES = 12
_MOST_STRAYS = 0.01  # of the rows may have no time, or one in the future
_RECENT = 28  # partitions
_FEWEST_RECENT_ROWS = 20
_ROWS_TO_PROVE_A_KEY = 1000


def span_on(session: Session, rows: Rows, column: str, period: Span) -> Span:
    """The run's period as a column of this type can hold it."""
    sql_type = rows.columns[column]
    # A time with no zone may be in UTC or local. West of Greenwich, a day by its own clock is whole on either reading.
    is_western = (period.end.utcoffset() or timedelta()) < timedelta() and not has_zone(sql_type)
    return replace(period if _has_clock(session, sql_type) and not is_western else period.in_days(), column=column)


def layout_of(session: Session, table: str, rows: Rows, period: Span, given: Settings, kept: Layout | None) -> Layout:
    """The `kept` one, as long as it fits."""
    rows.columns.require(given.columns, repr(table))
    if kept and kept.is_final and _still_fits(kept, given, rows):
        return kept
    total = rows.count(rows.within({}))[0] if UNSET in (given.time_column, given.id_column) else 1
    if given.time_column is not UNSET:
        time_column, why_time, is_final = given.time_column, _GIVEN, True
        if time_column is not None:
            _require_times(session, rows, time_column)
    else:
        time_column, why_time, is_final = _time_column(session, rows, period, total) if total else (None, _EMPTY, False)
    if given.id_column is not UNSET:
        key, why_key = given.id_column, _GIVEN
    else:
        span = span_on(session, rows, time_column, period) if time_column else None
        key, why_key = _key(session, table, rows, span) if total else ((), _EMPTY)
    is_by_day = time_column is not None and not _has_clock(session, rows.columns[time_column])
    return Layout(key, time_column, (why_key, why_time), is_by_day, is_final and total > 0)


def layout_in_words(layout: Layout) -> list[str]:
    key = f"The key is {listed(layout.id_column)}" if layout.id_column else "There is no key"
    time = f"Rows arrive by {layout.time_column}"
    time = time if layout.time_column else "The whole table is compared with its earlier states"
    return [f"{choice}: {reason}." for choice, reason in zip((key, time), layout.reasons, strict=True)]


def _has_clock(session: Session, sql_type: str) -> bool:
    return family(sql_type) in ("date", "timestamp") and not session.is_date(sql_type)


def _still_fits(kept: Layout, given: Settings, rows: Rows) -> bool:
    choices = zip((kept.id_column, kept.time_column), (given.id_column, given.time_column), kept.reasons, strict=True)
    is_as_given = all(wanted == (chosen if why == _GIVEN else UNSET) for chosen, wanted, why in choices)
    return is_as_given and {*kept.id_column, kept.time_column} <= {*rows.columns, None}


def _time_column(session: Session, rows: Rows, period: Span, total: int) -> tuple[str | None, str, bool]:
    """It is filled in nearly every row, never lies ahead, and has values of late and from more than one partition."""
    names = sorted(filter(lambda name: _may_hold_times(name, rows.columns[name]), rows.columns), key=_rank)
    fitting, refused, may_come = list[tuple[int, int, str]](), [], False
    for name in names[:_MOST_CANDIDATES]:
        filled, ahead, recent, since, is_spread = _counts(session, rows, span_on(session, rows, name, period))
        if filled < (1 - _MOST_STRAYS) * total:
            refused.append(f"{name} has no time in {total - filled:,} rows")
        elif ahead > _MOST_STRAYS * total:
            refused.append(f"{name} lies in the future")
        elif recent < min(_FEWEST_RECENT_ROWS, total / 2):
            refused.append(f"{name} has {recent or 'no'} recent row{'s' * (recent != 1)}")
            may_come |= not recent
        elif not is_spread:
            refused.append(f"{name} holds only one partition")
            may_come = True
        else:
            # Of two that are named alike, such as `ordered` and `shipped`, a row is there from the earlier one on.
            fitting.append((_rank(name), since, name))
    if fitting:
        _, _, best = min(fitting, key=lambda one: one[:2])
        rivals = [name for *_, name in fitting if name != best]
        ahead_of = f", and fits better than {listed(rivals)}" if rivals else ""
        return best, f"it is filled and has recent times{ahead_of}", True
    return None, listed(refused) if refused else "no column holds times of arrival", not may_come


def _counts(session: Session, rows: Rows, span: Span) -> tuple[int, int, int, int, bool]:
    """The rows with a time, in the future, of late, and since this partition began; whether they fill several."""
    column, filled = rows.columns.quoted[span.column], _is_a_time(session, rows, span.column)
    bounds = [f"{pd.Timestamp.now('UTC') + 2 * DAY:%Y-%m-%d}"]
    bounds += [one.partition[span.column]["start"] for one in (span.back(_RECENT), span)]
    conditions = [filled, *(rows.within({span.column: {"start": bound}}) for bound in bounds)]
    ends = f", MIN({column}) AS first_time, MAX({column}) AS last_time"
    *numbers, first, last = session.read(["SELECT ", *counts_of(conditions), ends, *rows.clauses(filled)]).columns
    have, ahead, recent, since = (int(one[0].as_py()) for one in numbers)
    return have, ahead, recent, since, _lie_apart(first, last, span.length)


def _is_a_time(session: Session, rows: Rows, name: str) -> Sql:
    column, is_typed = rows.columns.quoted[name], session.enforces_types and family(rows.columns[name]) != "text"
    return [f"{column} IS NOT NULL"] if is_typed else [f"{column} LIKE ", Bound("____-__-__%")]


def _require_times(session: Session, rows: Rows, name: str) -> None:
    """Any other values would leave every partition empty."""
    if family(rows.columns[name]) in ("date", "timestamp", "text") or not session.enforces_types:
        _, filled = rows.count(rows.within({}), [name])
        if rows.count(_is_a_time(session, rows, name))[0] >= (1 - _MOST_STRAYS) * filled:
            return
    raise InputError(f"The time_column {name!r} must hold dates, timestamps, or text such as 2026-01-31.")


def _lie_apart(first: pa.ChunkedArray, last: pa.ChunkedArray, length: pd.Timedelta) -> bool:
    """A table that is filled anew each time has one load's times alone, and no earlier partition."""
    texts = pd.Series([one.cast("string")[0].as_py() for one in (first, last)])
    start, end = pd.to_datetime(texts, format="mixed", utc=True, errors="coerce")
    return not end - start < length


def _may_hold_times(name: str, sql_type: str) -> bool:
    is_time = family(sql_type) in ("date", "timestamp") or (family(sql_type) == "text" and _has(_TIME_WORDS, name))
    return is_time and not _has(_UNRELATED, name)


def _rank(name: str) -> int:
    if _has(_CHANGING, name):
        return len(_NAMES) + 1
    return next((rank for rank, words in enumerate(_NAMES) if _has(words, name)), len(_NAMES))


def _has(words: str, name: str) -> bool:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).strip().lower()
    return re.search(rf"\b({words})\b", spaced) is not None


def _key(session: Session, table: str, rows: Rows, span: Span | None) -> tuple[tuple[str, ...], str]:
    """A key's own values are not judged, so a column that only happens to be distinct must not pass for one."""
    unique = [one for one in session.constraints(table) if one.kind == "unique" and one.columns]
    unique.sort(key=lambda one: (not re.search("primary|pkey", one.name, re.IGNORECASE), len(one.columns), one.name))
    declared = [tuple(name for name in rows.columns if name in one.columns) for one in unique]
    named = [(name,) for name, sql_type in rows.columns.items() if _has(_KEY_WORDS, name) and _may_name(sql_type)]
    within = _latest_rows(rows, span) if declared or named else []
    for key in dict.fromkeys([*declared, *named[:3]]):
        if _is_distinct(session, rows, key, within):
            return key, "the catalogue declares it" if key in declared else "it is named like a key, and never repeats"
    return (), "the catalogue declares none, and no column that is named like one is distinct"


def _may_name(sql_type: str) -> bool:
    return family(sql_type) in ("exact", "text") or sql_type.lower() == "uuid"


def _latest_rows(rows: Rows, span: Span | None) -> Sql:
    """Enough of them to prove a key by."""
    for latest in (span, replace(span, start=span.back(_RECENT).start)) if span else ():
        within = rows.within(latest.partition)
        if rows.count(within)[0] >= _ROWS_TO_PROVE_A_KEY:
            return within
    return rows.within({})


def _is_distinct(session: Session, rows: Rows, key: Sequence[str], within: Sql) -> bool:
    total, *filled = rows.count(within, key)
    if min(filled) < total:
        return False
    keys: Sql = [f"SELECT DISTINCT {rows.columns.listed(key)}", *rows.clauses(within)]
    return session.read(["SELECT COUNT(*) AS count_0 FROM (", *keys, ") ebops_keys"])[0][0].as_py() >= total
