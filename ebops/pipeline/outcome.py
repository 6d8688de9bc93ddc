"""What a run comes to, in one word, and whether its output can be used as it is."""

from collections.abc import Mapping
from typing import Any

from ebops.batch.run import Change, Decisions, Run
from ebops.faults import registry
from ebops.faults.base import Fault
from ebops.faults.offers import undecided_columns
from ebops.faults.verdicts import Checked, Rechecked, Verdict, with_status
from ebops.pipeline.gate import examine, needs_repair
from ebops.pipeline.withholding import Withheld

MOST_IN_DOUBT = 0.05  # of the rows of a usable output


def outcome(run: Run) -> str:
    """A repair is "partial" if a fault or a doubt is left. A check alone that finds a fault is "faulty"."""
    first, second = Checked.of(run), Rechecked.of(run)
    is_unrepaired = not run.edits or not needs_repair(run)
    if is_unrepaired and not run.find(Rechecked) and first.with_status("found"):
        return "faulty"
    if not needs_repair(run):
        return "untestable" if first.with_status("untested") else "clean"
    if run.find(Withheld):
        return "partial"
    rounds, repairs = run.rounds, registry.repairs()
    counts = [(repair, made.counts) for one in rounds for repair in repairs for made in one.every(repair.decisions)]
    is_unsettled = any(rows[repair.unsettled] for repair, rows in counts) or undecided_columns(run)
    if is_unsettled or second.with_status("found") or lasting_faults(first.verdicts):
        return "partial"
    by_a_person = [change for one in rounds for change in one.every(Change) if not isinstance(change, Decisions)]
    if any(rows[repair.done] for repair, rows in counts) or by_a_person:
        return "partial" if second.with_status("untested") else "repaired"
    if (run.find(Checked) or _unasked(run)).with_status("found"):
        return "partial"
    return "untestable" if second.with_status("untested") else "clean"


def _unasked(run: Run) -> Checked:
    """What the gate, had this repair had one, would have said of the faults that only an estimate mends."""
    return examine(run.batch, registry.estimated()).checked if run.source.goal == "repair" else Checked()


def lasting_faults(verdicts: Mapping[str, Verdict]) -> list[Fault]:
    """Those that the gate found, and that no repair mends."""
    return [fault for fault in map(registry.named, with_status(verdicts, "found")) if fault.outlasts_a_repair]


def reasons_to_hold_back(summary: Mapping[str, Any]) -> list[str]:
    """Why a repair's output can't be taken as sound. A few rows in doubt are no reason, since they are marked."""
    last, reasons = summary.get("recheck") or summary.get("check", {}), []
    if lasting_faults(summary.get("check", {})) or with_status(last, "found"):
        reasons.append("a fault is still there")
    elif Withheld.name in summary and with_status(summary["check"], "found"):
        reasons.append("its repair was withheld")
    if with_status(last, "untested"):
        reasons.append("it could not be tested")
    if summary.get("doubtful_rows", 0) > MOST_IN_DOUBT * summary["rows"]:
        reasons.append(f"over {MOST_IN_DOUBT:.0%} of its rows are in doubt")
    if summary.get("undecided_columns"):
        reasons.append("some columns may still be out of step")
    return reasons
