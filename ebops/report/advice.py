"""What a run changed, and what its reader should do next."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ebops.batch.changes import ACCEPTED
from ebops.batch.run import Run
from ebops.columns.names import marker_of
from ebops.faults import registry
from ebops.report.rule_words import as_option, names_to_ignore
from ebops.report.sightings import Sighting
from ebops.report.words import fault_remains, has_repaired, open_faults
from ebops.wording import counted, listed


@dataclass(frozen=True)
class Step:
    words: str
    anchor: str = ""  # of the list that goes with it
    how: str = ""  # for whoever runs ebops


def what_changed(run: Run, summary: Mapping[str, Any], changes: pd.DataFrame) -> list[str]:
    """Lines whose rows add up to the changed rows, or else a line that says by how many they overlap."""
    if changes.empty:
        return ["Nothing." if run.edits or has_repaired(summary) else "Nothing. A check only reads the table."]
    parts: dict[str, pd.DataFrame] = {}
    for fault in registry.gravest_first():
        if fault.repair:
            parts |= fault.changes_in_words(run, changes[changes["stage"] == fault.repair.decisions.logged_as])
    parts["changed because a person accepted a proposal"] = changes[changes["stage"] == ACCEPTED]
    rows = {words: cells["row_id"].drop_duplicates() for words, cells in parts.items() if len(cells)}
    lines = [f"{counted(len(ids))} {words}." for words, ids in rows.items()]
    every = pd.concat(list(rows.values()))
    if twice := every[every.duplicated()].nunique():
        lines.append(f"{counted(twice)} changed in more than one of these ways.")
    moving = {repair.decisions.logged_as for repair in registry.repairs() if repair.moves_values}
    if (wrong := summary["expected_wrong_changes"]) and moving & set(changes["stage"]):
        how_many = "fewer than one" if wrong < 1 else f"about {wrong:,.0f}"
        lines.append(f"ebops expects {how_many} of its own moves to be wrong.")
    return lines


def next_steps(
    run: Run, summary: Mapping[str, Any], sightings: list[Sighting], logs: Mapping[str, pd.DataFrame], leftover: int
) -> list[Step]:
    steps = [
        *(_after_a_repair(summary, logs, leftover) if has_repaired(summary) else _after_a_check(summary, sightings))
    ]
    for one in sightings:
        if one.pattern.advice:
            steps.append(Step(one.pattern.advice))
        if one.fault.words.advice:
            anchor = one.anchor * bool(one.marks.suspected.any())
            how = as_option(names) if one.is_of_rules and (names := names_to_ignore(summary)) else ""
            steps.append(Step(one.fault.words.advice, anchor, how))
    if len(run.source) and any(seen["status"] == "untested" for seen in summary.get("check", {}).values()):
        steps.append(
            Step("Give ebops rows that you trust, such as an earlier batch, to test against.", how="reference")
        )
    if not steps and summary["warnings"]:
        return [Step("Read the warnings above before you use the table.")]
    if not len(run.source):
        return [Step("Find out why the table has no rows.")]
    return list(dict.fromkeys(steps)) or [Step("Use the repaired table." if len(logs["changes"]) else "Nothing.")]


def _after_a_check(summary: Mapping[str, Any], sightings: list[Sighting]) -> Iterator[Step]:
    if any(one.fault.repair for one in sightings):
        words = "Hold this table back, and repair it. A repair writes a copy, and lists every cell that it changes."
        yield Step(words, how="ebops repair, with the same options")
    yield from _named_repairs(summary)


def _after_a_repair(summary: Mapping[str, Any], logs: Mapping[str, pd.DataFrame], leftover: int) -> Iterator[Step]:
    if fault_remains(summary):
        yield Step("Don't take the output as sound: a fault is still in it. A fresh export is the surest cure.")
        yield from _named_repairs(summary)
    if undecided := summary.get("undecided_columns"):
        yield Step(f"Find out whether {listed(undecided)} went through the same step as the columns at fault.")
    if doubtful := summary.get("doubtful_rows"):
        yield Step(f"Compare the {counted(doubtful)} in doubt with the source.", "doubts")
    if groups := logs["proposals"]["change_group"].nunique():
        how = "--proposals, then --accept; Result.accept; or the table <output>_proposals"
        yield Step(f"Accept or leave the {counted(groups, 'proposal')}.", "proposals", how)
    if leftover:
        yield Step(f"Look over the {counted(leftover, 'label')} that no row took.", "leftover")
    changes = logs["changes"]
    if filled := changes["column_name"][changes["stage"].isin(registry.estimating())].unique().tolist():
        markers = listed(list(map(marker_of, filled)), 3)
        yield Step("Leave the estimates out wherever only measured values will do.", how=f"marked in {markers}")


def _named_repairs(summary: Mapping[str, Any]) -> Iterator[Step]:
    """A run with no column names repairs only what it can prove. Naming the columns repairs the rest."""
    for fault in open_faults(summary):
        step = "repair them by name" if fault.get("is_solved", True) else "name them, so that single labels are sought"
        yield Step(f"If these are the columns at fault, {step}.", how=fault["call"])
