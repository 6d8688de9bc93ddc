"""A few rows of a fault, as they were read and as they are now."""

from dataclasses import dataclass

import numpy as np

from ebops.drawing.places import Places
from ebops.numerics.arrays import Ints
from ebops.report.sightings import Sighting
from ebops.wording import spelt

_ROWS, _LEADING_ROWS, _OWN_COLUMNS, _CONTEXT_COLUMNS = 5, 2, 4, 2


@dataclass(frozen=True)
class Cell:
    was: str
    now: str
    is_suspect: bool = False


@dataclass(frozen=True)
class Example:
    header: list[str]
    rows: list[list[Cell]]

    @classmethod
    def of(cls, sighting: Sighting, places: Places, context: list[str]) -> "Example":
        """`context` names columns that the fault's own are judged by."""
        run = sighting.run
        batch, rows, own = run.source, _chosen_rows(sighting, places), sighting.columns[:_OWN_COLUMNS]
        if not sighting.fault.is_exact:
            context = [*context, *sighting.fault.context(batch)]
        is_marked = sighting.marks.rows
        shown = [name for name in dict.fromkeys(context) if name not in own][:_CONTEXT_COLUMNS]
        shown = [name for name in dict.fromkeys([places.column, *shown]) if name and name not in own]
        names = [name for name in (*shown, *own) if name not in batch.options.id_column]
        before, after = (
            {name: list(map(spelt, cells.tolist())) for name, cells in table.take(rows).reindex(columns=names).items()}
            for table in (batch.table, run.batch.table)
        )
        lines = [
            [
                Cell(spelt(row_id), spelt(row_id)),
                *(Cell(before[name][at], after[name][at], name in own and bool(is_marked[row])) for name in names),
            ]
            for at, (row, row_id) in enumerate(zip(rows, batch.ids[rows].tolist(), strict=True))
        ]
        return cls([places.id_title, *names], lines)


def _chosen_rows(sighting: Sighting, places: Places) -> Ints:
    """A fault of order shows best in the neighbouring rows where it begins."""
    marks = sighting.marks
    marked = np.flatnonzero((marks.repaired if marks.repaired.any() else marks.rows)[places.order])
    if not len(marked) or not sighting.pattern.is_of_order:
        return places.order[marked[:_ROWS]]
    group = next(group.rows for group in places.batch.groups if places.order[marked[0]] in group.rows)
    members = np.sort(places.place[group])
    start = max(int(np.searchsorted(members, marked[0])) - _LEADING_ROWS, 0)
    return places.order[members[start : start + _LEADING_ROWS + _ROWS]]
