"""Lay tables out by partitions. Those of one DAG and one period share their columns."""

import re
from calendar import month_abbr
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from ebops_airflow.ui.tables import Need, Table

MOST_COLUMNS = 90
MOST_ROWS = 25  # under one heading, which keeps the dates in sight and lets the browser skip the grids that aren't
_DATE = re.compile(r"(?P<year>\d{4})-(?P<month>0[1-9]|1[0-2])(-(?P<day>\d\d)( (?P<hour>\d\d):00)?)?")


@dataclass(frozen=True)
class Axis:
    labels: list[str]  # the newest first
    ticks: list[str]  # over each column, such as the day of the month
    spans: list[tuple[str, int]]  # over several, such as the month. Empty where the ticks are whole labels

    @classmethod
    def of(cls, labels: list[str]) -> "Axis":
        dates = [match for label in labels if (match := _DATE.fullmatch(label))]
        if len(dates) < len(labels) or len(set(map(len, labels))) != 1:
            return cls(labels, labels, [])
        spans, ticks = zip(*map(_span_and_tick, dates), strict=True)
        return cls(labels, list(ticks), [(span, len(list(run))) for span, run in groupby(spans)])


@dataclass(frozen=True)
class Grid:
    dag_id: str
    axis: Axis
    tables: list[Table]


def grids_by_need(tables: Iterable[Table]) -> dict[Need, list[Grid]]:
    """The most pressing first. A need that no table has is left out."""
    alike, grids = defaultdict(list), defaultdict(list)
    for table in sorted(tables, key=lambda table: (table.dag_id, table.name.casefold())):
        alike[table.dag_id, _period(table)].append(table)
    for (dag_id, _), group in alike.items():
        for axis, members in _on_axes(group):
            for need in Need:
                rows = [table for table in members if table.need == need]
                for first in range(0, len(rows), MOST_ROWS):
                    grids[need].append(Grid(dag_id, axis, rows[first : first + MOST_ROWS]))
    return dict(sorted(grids.items()))


def _on_axes(tables: Sequence[Table]) -> Iterator[tuple[Axis, list[Table]]]:
    """A table that has none of the newest partitions gets other columns, and not an empty row."""
    while tables:
        starts = {label: one.cell.start for table in tables for label, one in table.partitions.items()}
        labels = sorted(starts, key=lambda label: (-starts[label].timestamp(), label))[:MOST_COLUMNS]
        left = [table for table in tables if table.partitions and table.partitions.keys().isdisjoint(labels)]
        yield Axis.of(labels), [table for table in tables if table not in left]
        tables = left


def _period(table: Table) -> tuple[int, bool]:
    """The length of the date in its latest label, and whether that is all of the label."""
    label = next(reversed(table.partitions), "")
    date = _DATE.match(label)
    return (date.end(), date.end() == len(label)) if date else (0, False)


def _span_and_tick(date: re.Match[str]) -> tuple[str, str]:
    month = month_abbr[int(date["month"])]
    if date["hour"]:
        return f"{int(date['day'])} {month} {date['year']}", date["hour"]
    return (f"{month} {date['year']}", str(int(date["day"]))) if date["day"] else (date["year"], month)
