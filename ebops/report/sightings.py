"""Each kind of fault that a run met: its rows, what was found, and why ebops believes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ebops.batch.run import Run
from ebops.drawing.painter import Marks, Painter, Picture
from ebops.drawing.places import Places
from ebops.faults import registry
from ebops.faults.base import Account, Fault
from ebops.faults.cause import Pattern
from ebops.faults.verdicts import Checked, findings_in
from ebops.numerics.arrays import Bools
from ebops.wording import tidied

_LISTED_COLUMNS = 5


@dataclass(frozen=True, eq=False)
class Sighting:
    fault: Fault
    account: Account
    pattern: Pattern
    columns: list[str]
    marks: Marks
    findings: list[Mapping[str, Any]]  # the check's verdicts on it

    run: Run  # the round that met it
    anchor: str

    @classmethod
    def of(cls, rounds: Sequence[Run], number: int, fault: Fault) -> "Sighting":
        """A finding that a later round took on is told with that round."""
        run, later = rounds[number], [set(fault.columns(one.source)) for one in rounds[number + 1 :]]
        pattern, columns = fault.pattern(None), list(fault.columns(run.source))
        seen = Checked.of(run).verdicts.get(fault.name)
        findings = [one for one in (findings_in(seen) if seen else ()) if not _is_taken_on(one, columns, later)]
        if findings:
            pattern, columns = fault.pattern(findings[0]["pattern"]), findings[0].get("columns") or columns
        marks, messages = fault.marks(run), [tidied(one["message"]) for one in findings]
        anchor = f"{fault.name}-{number + 1}" if number else fault.name
        return cls(fault, fault.account(run, marks, messages, pattern), pattern, columns, marks, findings, run, anchor)

    @property
    def is_of_rules(self) -> bool:
        """Whether broken rules are all that is known of it. Its findings then have columns of their own, or none."""
        return not self.fault.repair and any(one.get("rules") for one in self.findings)

    @property
    def listed_columns(self) -> list[str]:
        """Those to show in a list of its rows."""
        if not self.is_of_rules:
            return self.columns[:_LISTED_COLUMNS]
        at_fault = (name for one in self.findings for name in one["columns"])
        return [*at_fault, *(name for one in self.findings for rule in one["rules"][:1] for name in rule["columns"])]

    def pictures(self, places: Places, untested: Bools) -> list[Picture]:
        run, fault = self.run, self.fault
        edit_name = fault.repair.decisions.name if fault.repair else ""
        painter = Painter(run, places, untested, self.marks, self.columns, self.pattern.name, fault.style, edit_name)
        pictures = fault.pictures(painter) if self.columns or self.is_of_rules else ()
        return [picture for picture in pictures if picture.charts or picture.bars]


def _is_taken_on(finding: Mapping[str, Any], own: Sequence[str], later: Sequence[set[str]]) -> bool:
    columns = set(finding.get("columns", ()))
    return columns != set(own) and any(columns & names for names in later)


def sightings_of(run: Run) -> list[Sighting]:
    """The faults that the check found, and those that a stage acted on or has doubts about."""
    rounds = run.rounds
    sightings = [Sighting.of(rounds, at, fault) for fault in registry.gravest_first() for at in range(len(rounds))]
    return [sighting for sighting in sightings if sighting.account.messages]


def untested_rows(run: Run) -> Bools:
    """The rows of which ebops can't say that they are sound."""
    if Checked.of(run).with_status("untested"):
        return np.ones(len(run.source), bool)
    return np.logical_or.reduce([fault.untested_rows(run) for fault in registry.FAULTS])
