"""The outputs of a run's rounds, summed up as one."""

from collections.abc import Mapping
from typing import Any

from ebops.batch.run import Decisions, Run
from ebops.faults import registry
from ebops.faults.search import Listed, Search
from ebops.pipeline.rounds import Further

_ADDED_UP = ("expected_wrong_changes", "warnings")


def summed_outputs(run: Run) -> dict[str, Any]:
    """Counts are of the output's status columns. Any other figure is that of the first round which has it."""
    summary: dict[str, Any] = {"noise_covariance": None, "gamma": None}
    summary |= {"expected_wrong_changes": 0.0, "warnings": list(run.warnings)}
    for number, one in enumerate(run.rounds):
        for output in one.outputs.values():
            for name, value in output.summary.items():
                if name in _ADDED_UP:
                    summary[name] = summary[name] + value
                elif not number or (isinstance(output, Decisions) and name not in summary):
                    summary[name] = value
    summary.pop(Further.name, None)
    for made in (made for one in run.rounds[1:] for made in one.every(Decisions)):
        summary[made.status] = made.recounted(run.batch).counts
    if "discovered" in summary:
        summary["discovered"] = {**summary["discovered"], "faults": _faults(run), "repaired": _repaired(run)}
    return summary


def _faults(run: Run) -> list[Listed]:
    """A later round's finding takes the place of an earlier one on the same columns, unless that was acted on."""
    faults, done = list(run.get(Search).faults), _repaired(run)
    for seen in (seen for one in run.rounds[1:] for seen in one.get(Search).faults):
        places = (
            place
            for place, old in enumerate(faults)
            if _columns(old["options"]) & _columns(seen["options"])
            and (
                _columns(old["options"]) == _columns(seen["options"])
                or _columns(old["options"]) not in map(_columns, done)
            )
        )
        place = next(places, len(faults))
        faults[place : place + 1] = [seen]
    return faults


def _columns(options: Mapping[str, Any]) -> set[tuple[str, str]]:
    """Those at fault, each with the option that names it."""
    roles = (role for fault in registry.FAULTS for role in fault.options[:1])
    return {(role, name) for role in roles for name in options.get(role, ())}


def _repaired(run: Run) -> list[dict[str, list[str]]]:
    """The columns in which values were moved, as the option that names them."""
    return [
        {fault.options[0]: list(fault.columns(one.source))}
        for one in run.rounds
        for fault in registry.FAULTS
        if fault.repair and fault.repair.moves_values
        for made in one.every(fault.repair.decisions)
        if made.counts[fault.repair.done]
    ]
