"""Whether a partition with no rows is a fault, or as usual."""

from ebops.formats.ledger import Ledger
from ebops.monitor.sampling import Sampler
from ebops.monitor.spans import WEEK, Span
from ebops.monitor.standings import fresh_start

_WEEKS, _PARTITIONS, _STATES = 4, 28, 7
_MOST_ERRATIC = 0.15  # of the partitions differ from their like, in whether they have rows


def why_rows_were_due(sampler: Sampler, span: Span, ledger: Ledger) -> str:
    """Nothing, unless most of the same hours of earlier weeks had rows, in a table that keeps to its habits."""
    recent, twins = list(map(span.back, range(1, _PARTITIONS + 1))), span.weeks_before(_WEEKS)
    pairs = [(one, one.earlier_by(WEEK) if twins else one.back(1)) for one in recent]
    filled = _filled(sampler, [*twins, *(one for pair in pairs for one in pair)], span, ledger)
    alike = [filled[one.label] for one in twins if one.label in filled]
    changes = [filled[a.label] != filled[b.label] for a, b in pairs if a.label in filled and b.label in filled]
    if alike and 2 * sum(alike) > len(alike) and sum(changes) <= max(_MOST_ERRATIC * len(changes), 1):
        return f"The same time of the week had rows in {sum(alike)} of the last {len(alike)} weeks."
    before = [filled[one.label] for one in recent if one.label in filled]
    if not alike and before and before.count(False) <= _MOST_ERRATIC * len(before):
        return f"Of the {len(before)} partitions before it, {sum(before)} had rows."
    return ""


def why_a_table_was_due(period: Span, ledger: Ledger) -> str:
    """For a table that is read whole."""
    restart = fresh_start(ledger, period.begins)
    since = restart.start if restart else None
    cells = [cell for cell in ledger.cells if cell.start < period.begins and (since is None or cell.start >= since)]
    known = [cell for cell in cells if cell.rows or not cell.signs or cell.start == since][-_STATES:]
    return f"It had {known[-1].rows:,} rows on {known[-1].label}." if known and all(cell.rows for cell in known) else ""


def _filled(sampler: Sampler, spans: list[Span], span: Span, ledger: Ledger) -> dict[str, bool]:
    """Whether each has or had rows, from the table's first rows on. An outage says nothing of what is usual."""
    spans = sorted({one.label: one for one in spans}.values(), key=lambda one: one.begins)
    around = Span(spans[0].start, span.start, span.column).partition
    counts = dict(zip(spans, sampler.counts([one.partition for one in spans], around), strict=True))
    cells, restart = {cell.label: cell for cell in ledger.cells}, fresh_start(ledger, span.begins)
    filled = dict[str, bool]()
    for one, count in counts.items():
        cell = cells.get(one.label)
        has_rows = bool(count or (cell and cell.rows))  # old rows may have been purged since
        is_start = restart is not None and restart.subject == one.label
        is_outage = not has_rows and cell is not None and bool(cell.signs)
        is_outdated = restart is not None and restart.start is not None and one.begins < restart.start
        if is_start or (not is_outage and not is_outdated and (has_rows or filled)):
            filled[one.label] = has_rows
    return filled
