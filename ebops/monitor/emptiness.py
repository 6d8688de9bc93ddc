"""Rows that no check sees: whether a partition with none is a fault, and those that lie in no partition."""

from datetime import datetime

from msgspec.structs import replace

from ebops.formats.ledger import Cell, Ledger, Sign
from ebops.monitor.sampling import Sampler
from ebops.monitor.spans import WEEK, Span
from ebops.monitor.standings import fresh_start
from ebops.wording import counted

_PARTITIONS, _STATES = 28, 7
_MOST_UNDATED, _FEWEST_UNDATED = 0.1, 5  # the share at which a column that was never empty is a finding too
_MOST_ERRATIC = 0.15  # of the partitions differ from their like, in whether they have rows


def why_rows_were_due(sampler: Sampler, span: Span, ledger: Ledger) -> str:
    """Nothing, unless comparable partitions had rows, in a table that keeps to its habits.

    Those are the same hours of earlier weeks. In a table's first week they are other weekdays, or the weekend's.
    """
    recent, twins = list(map(span.back, range(1, _PARTITIONS + 1))), span.weeks_before()
    pairs = [(one, one.earlier_by(WEEK) if twins else one.back(1)) for one in recent]
    filled = _filled(sampler, [*twins, *(one for pair in pairs for one in pair)], span, ledger)
    changes = [filled[a.label] != filled[b.label] for a, b in pairs if a.label in filled and b.label in filled]
    if alike := [filled[one.label] for one in twins if one.label in filled]:
        is_due = 2 * sum(alike) > len(alike) and sum(changes) <= max(_MOST_ERRATIC * len(changes), 1)
        weeks = f"in {sum(alike)} of the last {len(alike)} weeks" if len(alike) > 1 else "a week before"
        return f"The same time of the week had rows {weeks}." * is_due
    alike = [filled[one.label] for one in recent if one.label in filled and (not twins or _are_alike(one, span))]
    is_due = bool(alike) and alike.count(False) <= _MOST_ERRATIC * len(alike)
    return f"Of {counted(len(alike), 'comparable partition')} before it, {sum(alike)} had rows." * is_due


def why_a_table_was_due(start: datetime, ledger: Ledger) -> str:
    """For a table that is read whole."""
    restart = fresh_start(ledger, start)
    since = restart.start if restart else None
    cells = [cell for cell in ledger.cells if cell.start < start and (since is None or cell.start >= since)]
    known = [cell for cell in cells if cell.rows or not cell.signs or cell.start == since][-_STATES:]
    return f"It had {known[-1].rows:,} rows on {known[-1].label}." if known and all(cell.rows for cell in known) else ""


def _are_alike(one: Span, other: Span) -> bool:
    """At the same time of day, and both on a weekend or neither."""
    return one.start.time() == other.start.time() and (one.start.weekday() < 5) == (other.start.weekday() < 5)


def _filled(sampler: Sampler, spans: list[Span], span: Span, ledger: Ledger) -> dict[str, bool]:
    """Whether each has or had rows, from the table's first rows on.

    An outage says nothing of what is usual. But one that ended and that nobody made up for may have been a day off.
    """
    spans = sorted({one.label: one for one in spans}.values(), key=lambda one: one.begins)
    counts = sampler.counts([one.partition for one in spans], Span(spans[0].start, span.start, span.column).partition)
    cells, restart = {cell.label: cell for cell in ledger.cells}, fresh_start(ledger, span.begins)
    filled, outage = dict[str, bool](), list[str]()
    for one, count in zip(spans, counts, strict=True):
        cell = cells.get(one.label)
        has_rows = bool(count or (cell and cell.rows))  # old rows may have been purged since
        if restart and restart.start and one.begins <= restart.start:
            filled = {one.label: has_rows} if one.begins == restart.start else {}
        elif has_rows or filled:
            filled[one.label] = has_rows
            outage = [] if has_rows else outage + [one.label] * bool(cell and cell.signs)
    return {label: has_rows for label, has_rows in filled.items() if label not in outage}


def with_undated_rows(cell: Cell, undated: int, column: str, ledger: Ledger) -> Cell:
    """Rows with no time lie in no partition, so no check would see them. Many since the last check are a fault.

    It stays with the partition whose check first met them, until they are gone.
    """
    sign, counted_before = Sign("undated", (column,)), [one for one in ledger.cells if one.undated]
    last = max(counted_before, key=lambda one: one.checked_at, default=None)
    blamed = [one.undated[0] for one in counted_before if one.undated and one.label == cell.label and sign in one.signs]
    before = blamed[0] if blamed else last.undated[1] if last and last.undated else undated
    cell, new = replace(cell, undated=(before, undated)), undated - before
    if new < _FEWEST_UNDATED or new <= _MOST_UNDATED * (cell.rows + new):
        return cell
    line = f"{counted(new)} came with no {column} since the check before. They lie in no partition."
    message = f"{cell.message}\n{line}" if cell.signs else line
    has_report = cell.has_report and bool(cell.signs)  # or it would lead to one that finds nothing
    return replace(cell, verdict="faulty", message=message, signs=(*cell.signs, sign), has_report=has_report)
