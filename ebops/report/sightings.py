"""Each kind of fault that a run met: its rows, what was found, and why ebops believes it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ebops.batch.run import Run
from ebops.drawing.painter import Marks, Painter, Picture
from ebops.drawing.places import Places
from ebops.faults import registry
from ebops.faults.base import Account, Fault
from ebops.faults.cause import Pattern
from ebops.faults.verdicts import Checked
from ebops.numerics.arrays import Bools
from ebops.report.rule_words import findings_in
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

    @classmethod
    def of(cls, run: Run, fault: Fault) -> "Sighting":
        findings, pattern, columns = [], fault.pattern(None), list(fault.columns(run.source))
        if (seen := Checked.of(run).verdicts.get(fault.name)) and (findings := findings_in(seen)):
            pattern, columns = fault.pattern(seen["pattern"]), seen.get("columns") or columns
        marks, messages = fault.marks(run), [tidied(one["message"]) for one in findings]
        return cls(fault, fault.account(run, marks, messages, pattern), pattern, columns, marks, findings)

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

    def pictures(self, run: Run, places: Places, untested: Bools) -> list[Picture]:
        fault = self.fault
        edit_name = fault.repair.decisions.name if fault.repair else ""
        painter = Painter(run, places, untested, self.marks, self.columns, self.pattern.name, fault.style, edit_name)
        pictures = fault.pictures(painter) if self.columns or self.is_of_rules else ()
        return [picture for picture in pictures if picture.charts or picture.bars]


def sightings_of(run: Run) -> list[Sighting]:
    """The faults that the check found, and those that a stage acted on or has doubts about."""
    sightings = [Sighting.of(run, fault) for fault in registry.gravest_first()]
    return [sighting for sighting in sightings if sighting.account.messages]


def untested_rows(run: Run) -> Bools:
    """The rows of which ebops can't say that they are sound."""
    if Checked.of(run).with_status("untested"):
        return np.ones(len(run.source), bool)
    return np.logical_or.reduce([fault.untested_rows(run) for fault in registry.FAULTS])
