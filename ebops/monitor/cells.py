"""A run's summary as a cell of the ledger, and what a person is told of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import pandas as pd

from ebops.faults import registry
from ebops.faults.verdicts import findings_in
from ebops.formats.ledger import Cell, Ledger, Sign, Task, Verdict
from ebops.monitor.decisions import in_words
from ebops.monitor.ledgers import with_cells
from ebops.monitor.standings import Standing, are_among, standings
from ebops.pipeline.outcome import lasting_faults, reasons_to_hold_back
from ebops.report import words

_VERDICTS: dict[str, Verdict] = {"clean": "sound", "repaired": "repaired", "untestable": "untested"}
_MOST_LINES, _MOST_SIGNS, _MOST_RULES = 6, 20, 12
_IN_A_TREND = 90


@dataclass(frozen=True)
class Place:
    """Which partition a task looked at."""

    label: str
    start: datetime
    partition: dict[str, Any]
    reader: str
    task: Task

    def cell(self, verdict: Verdict, message: str, **more: Any) -> Cell:
        return Cell(**vars(self), verdict=verdict, message=message, checked_at=datetime.now(UTC), **more)


def cell_of(place: Place, summary: Mapping[str, Any], **more: Any) -> Cell:
    if not summary["rows"]:
        return place.cell("empty", words.verdict(summary)[0], signs=(Sign("empty"),), **more)
    first, verdict = summary.get("check", {}), _VERDICTS.get(summary["outcome"], "faulty")
    last = {**(words.second_verdicts(summary) or first), **{one.name: first[one.name] for one in lasting_faults(first)}}
    findings = [(fault, one) for fault, seen in last.items() for one in findings_in(seen)] * (verdict == "faulty")
    signs = tuple(dict.fromkeys(_sign(fault, one) for fault, one in findings))[:_MOST_SIGNS]
    if summary["outcome"] == "partial" and not signs:
        verdict, signs = "repaired", (Sign("doubt"),) * bool(reasons_to_hold_back(summary))
    lines = [one["message"] for _, one in findings] or [
        seen["message"] for seen in last.values() if seen["status"] == "untested"
    ]
    message = "\n".join([words.verdict(summary)[0], *dict.fromkeys([*lines, *summary["warnings"]])][:_MOST_LINES])
    shares = {fault: round(seen["share"], 5) for fault, seen in first.items() if seen["share"]}
    return place.cell(verdict, message, **{"rows": summary["rows"], "signs": signs, "shares": shares} | more)


def standing_of(cell: Cell, ledger: Ledger) -> Standing:
    """How the cell stands, or would if it were entered."""
    entered = standings(with_cells(ledger, [cell], most=None))
    return next(one for one in entered if one.cell is cell)


def incident_of(standing: Standing, before: Ledger) -> dict[str, Any] | None:
    """For a notifier, and ready for JSON. It is not new either if another run has found it in this very partition."""
    if standing.incident is None:
        return None
    cell, place = standing.cell, standing.incident.cells.index(standing.cell)
    told = (one for one in before.cells if (one.label, one.reader) == (cell.label, cell.reader))
    was_told = any(one.task.run_id != cell.task.run_id and are_among(cell.signs, one.signs) for one in told)
    return {"is_new": not place and not was_told, "since": standing.incident.since, "partitions": place + 1}


def context_of(standing: Standing, ledger: Ledger) -> list[str]:
    """What earlier partitions and decisions say of this one's fault."""
    if standing.decision:
        return [f"This is expected: {in_words(standing.decision)}"]
    if (incident := incident_of(standing, ledger)) and incident["partitions"] > 1:
        return [f"This goes on since {incident['since']}: {incident['partitions']} partitions so far."]
    before = [one for one in standings(ledger) if one.cell.start < standing.cell.start][-1:]
    return [
        f"The same was accepted for {one.cell.label} alone. If it is here to stay, start the history afresh from there."
        for one in before
        if incident
        and one.decision
        and one.decision.action == "accept"
        and are_among(standing.cell.signs, one.cell.signs)
    ]


def as_history(ledger: Ledger, last: Cell) -> pd.DataFrame:
    """The cells up to the `last`, as the report's trend takes the lines of `ebops_runs`."""
    cells = [
        cell for cell in with_cells(ledger, [last]).cells if cell.reader == last.reader and cell.start <= last.start
    ]
    faults = {fault for cell in cells[-_IN_A_TREND:] for fault in cell.shares}
    return pd.DataFrame(
        {
            "part": f'{{"start": "{cell.start:%Y-%m-%d %H:%M}"}}',
            "recorded_at": cell.checked_at.isoformat(),
            "row_count": cell.rows,
            **{f"{fault}_share": cell.shares.get(fault, 0.0) for fault in faults},
        }
        for cell in cells[-_IN_A_TREND:]
        if cell.verdict in ("sound", "faulty")
    )


def _sign(fault: str, finding: Mapping[str, Any]) -> Sign:
    """A fault that an order proves stays, whatever rules are retired."""
    is_of_rules = not registry.named(fault).repair or finding.get("pattern") is None
    rules = tuple(dict.fromkeys(rule["name"] for rule in finding.get("rules", ()))) if is_of_rules else ()
    return Sign(fault, tuple(finding.get("columns", ())), rules[:_MOST_RULES], finding.get("pattern") or "")
