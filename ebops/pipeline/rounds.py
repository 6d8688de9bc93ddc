"""Several faults in a table with no column names: repair the best-proven one of each kind, and look again.

Each later round is a run of its own, on the table as the round before left it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ebops.batch.run import Decisions, Edit, Output, Run, Stored
from ebops.faults.base import Fault
from ebops.faults.search import Discovery, Search
from ebops.faults.verdicts import Checked
from ebops.formats.artifacts import Artifact
from ebops.pipeline import order
from ebops.pipeline.gate import Examination, examine, repairable
from ebops.pipeline.joint_statuses import joint_statuses
from ebops.pipeline.stages import covariance, match, unscramble

MOST_ROUNDS = 10
_STAGES = {stage.output.name: stage for stage in (unscramble.STAGE, covariance.STAGE, match.STAGE)}
_KINDS: dict[str, type[Stored]] = {Checked.name: Checked, Search.name: Search}
_KINDS |= {name: stage.output for name, stage in _STAGES.items()}


@dataclass(frozen=True, eq=False, kw_only=True)
class Further(Stored):
    """The outputs of each round after the first. A run with no column names keeps no fit, so theirs are not stored."""

    name = "further"

    rounds: Sequence[Sequence[Output]] = ()

    @classmethod
    def of(cls, later: Sequence[Run], notes: Mapping[str, Any]) -> Self:
        return cls(rounds=[list(one.outputs.values()) for one in later], notes=notes)

    @property
    def summary(self) -> Mapping[str, Any]:
        return {self.name: [{one.name: one.summary for one in outputs} for outputs in self._stored], **self.notes}

    @property
    def tables(self) -> Mapping[str, Any]:
        return {
            f"{number}.{one.name}.{name}": table
            for number, outputs in enumerate(self._stored, start=2)
            for one in outputs
            for name, table in one.tables.items()
        }

    @classmethod
    def restored(cls, artifact: Artifact) -> Self:
        def output(number: int, name: str, summary: Mapping[str, Any]) -> Stored:
            start = f"{number}.{name}."
            tables = {key.removeprefix(start): table for key, table in artifact.tables.items() if key.startswith(start)}
            return _KINDS[name].restored(Artifact({}, tables, summary))

        notes = dict(artifact.summary)
        numbered = enumerate(notes.pop(cls.name), start=2)
        return cls(
            rounds=[[output(number, *step) for step in steps.items()] for number, steps in numbered], notes=notes
        )

    def added_to(self, run: Run) -> Run:
        rounds = [first := super().added_to(run.rounds[0])]
        for outputs in self.rounds:
            rounds.append(Run(rounds[-1].batch.narrowed()).after(*outputs))
        if not (later := tuple(rounds[1:])):
            return first
        columns = tuple(dict.fromkeys(name for one in later for name in one.edited_columns))
        cells = dict(later[-1].batch.table.items()) | joint_statuses(rounds)
        chance, groups = np.full(len(run.source), np.nan), np.arange(len(run.source))
        return first.with_edit(
            self.name, Edit(self.name, first.batch.with_columns(cells), columns, chance, groups, later)
        )

    @property
    def _stored(self) -> list[list[Stored]]:
        return [[one for one in outputs if isinstance(one, Stored)] for outputs in self.rounds]


def with_another_round(run: Run, seen: Examination) -> Run | None:
    """The run with a repair of what `seen` proves of its table, if that is a fault which no round has taken on."""
    fresh = {name: found[0] for name, found in _fresh(run, seen).items() if found}
    if not fresh or len(run.rounds) >= MOST_ROUNDS or not _is_carried_out(run):
        return None
    again = seen.only(fresh).added_to(Run(seen.batch))
    for name in order.plan("repair", again.source.options):
        again = _STAGES[name].work(again) if name in _STAGES else again
    return run.after(Further.of([*run.rounds[1:], again], {}))


def with_all_listed(run: Run) -> Run:
    """For `link` and `unscramble`, which have no second check. They look again only if the search saw more."""
    search = run.find(Search)
    is_left = search is not None and sum(fault.get("is_blamed", True) for fault in search.faults) > 1
    while is_left and (again := with_another_round(run, seen := examine(run.batch, repairable(run.source.goal)))):
        run, is_left = again, any(_fresh(again, seen).values())
    return run


def _is_carried_out(run: Run) -> bool:
    """A check may stand between the tasks of the first round."""
    return all(name in run.outputs for name in order.plan(run.source.goal, run.source.options) if name in _STAGES)


def _fresh(run: Run, seen: Examination) -> dict[str, list[Discovery]]:
    faults = [fault for fault in repairable(run.source.goal) if fault.name in seen.examined]
    return {fault.name: _untried(run, fault, seen.examined[fault.name].discoveries) for fault in faults}


def _untried(run: Run, fault: Fault, found: Sequence[Discovery]) -> list[Discovery]:
    """What a repair left in doubt is not tried again, since each try could spend the whole budget for errors.

    A column goes to other rows once at most. It may change places with one column, and then with another.
    """
    tried = [set(fault.columns(one.source)) for one in run.rounds if one.every(Decisions)]
    taken, untried = set[str]().union(*tried), []
    for seen in found:
        columns = set(seen.evidence.columns)
        is_new = taken.isdisjoint(columns) if seen.moves else not any(columns <= names for names in tried)
        if seen.is_blamed and seen.is_solved and is_new:
            untried.append(replace(seen, undecided=[part for part in seen.undecided if taken.isdisjoint(part)]))
    return untried
