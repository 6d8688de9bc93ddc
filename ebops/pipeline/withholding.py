"""A repair that would leave the batch worse than it came is not made."""

from dataclasses import dataclass, replace
from typing import Self

from ebops.batch.run import Decisions, Run, Stored
from ebops.faults import registry
from ebops.faults.search import Search
from ebops.faults.verdicts import Checked, findings_in
from ebops.formats.artifacts import Artifact
from ebops.pipeline import order
from ebops.pipeline.rounds import Further


@dataclass(frozen=True, eq=False, kw_only=True)
class Withheld(Stored):
    """It takes back every decision so far, and no later stage changes anything."""

    name = "withheld"

    @classmethod
    def because_of(cls, harm: str) -> Self:
        reason = f"The repair was withheld, since it would have made the batch worse. {harm}"
        return cls(notes={cls.name: reason, "warnings": [reason]})

    @classmethod
    def restored(cls, artifact: Artifact) -> Self:
        return cls(notes=artifact.summary)

    def added_to(self, run: Run) -> Run:
        outputs = {name: one for name, one in run.outputs.items() if not isinstance(one, Decisions | Further)}
        if search := run.find(Search):  # its offers follow a block that now stays
            outputs[search.name] = replace(search, offers=[])
        run, kinds = replace(run, outputs=outputs, edits={}), {one.decisions.name: one for one in registry.repairs()}
        for name in order.plan("repair", run.source.options):
            run = run.with_edit(name, kinds[name].decisions.idle_edit(run.batch)) if name in kinds else run
        return super().added_to(run)


def worsening(before: Checked, after: Checked) -> str | None:
    """In words, a finding that surely has more rows than any of its kind could have had before."""
    for fault, verdict in after.verdicts.items():
        if (first := before.verdicts.get(fault)) and first["high"] is not None:
            largest = max(findings_in(first) or [first], key=lambda seen: seen["high"])
            for seen in findings_in(verdict):
                if (seen["low"] or 0) > largest["high"]:
                    return f"Before: {largest['message']} After: {seen['message']}"
    return None
