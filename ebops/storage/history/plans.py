"""Which cells an apply or an undo writes, and why it leaves the others."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ebops.columns.names import marker_of
from ebops.errors import InputError
from ebops.storage.history.snapshots import Snapshot
from ebops.storage.history.summaries import Summaries

BY_EBOPS, BY_A_PERSON = "ebops", "person"
GROUP = ["part", "revision", "chosen_by", "change_group"]
_CELL = ["part", "row_id", "column_name", "old_value", "new_value"]
_TRUE = ["true", "1"]


@dataclass(frozen=True, eq=False)
class Plan:
    cells: pd.DataFrame  # to write; a pseudo-label has the `stage` "fill", and a marker "mark"
    skipped: pd.DataFrame  # the cells of groups that are left as they are, some with a `reason`
    unwritten_pseudo_labels: int = 0
    is_repeat: bool = False  # some of these changes were applied before
    summaries: Summaries = field(default_factory=dict)  # of the run that made them

    @classmethod
    def joined(cls, plans: Sequence["Plan"], is_repeat: bool = False) -> "Plan":
        none = pd.DataFrame(columns=list(dict.fromkeys([*_CELL, *GROUP, "stage", "reason"])))
        cells = pd.concat([plan.cells for plan in plans] or [none], ignore_index=True)
        skipped = pd.concat([plan.skipped for plan in plans] or [none], ignore_index=True)
        return cls(cells, skipped, sum(plan.unwritten_pseudo_labels for plan in plans), is_repeat)

    @property
    def digest(self) -> str:
        """The same only for plans that write the same values to the same cells."""
        return hashlib.sha256(self.cells[_CELL].sort_values(_CELL).to_json(orient="values").encode()).hexdigest()

    def counts(self, verb: str) -> dict[str, int]:
        groups, skipped = (len(cells[GROUP].drop_duplicates()) for cells in (self.cells, self.skipped))
        return {f"{verb}_groups": groups, f"{verb}_cells": len(self.cells), "skipped_groups": skipped}

    def skipped_groups(self) -> Iterator[str]:
        """A line for each, with its first obstacle."""
        for cell in self.skipped.dropna(subset="reason").drop_duplicates(GROUP).itertuples():
            kind = "proposal" if cell.chosen_by == BY_A_PERSON else "change group"
            yield f"{kind} {cell.change_group}{'' if cell.part == '{}' else f' of {cell.part}'}: {cell.reason}"


def plan_apply(snapshot: Snapshot, cells: pd.DataFrame, table: str, pseudo_labels: bool) -> Plan:
    """The run's own changes and then the accepted proposals, each on top of the last. They are set in the snapshot."""
    written, skipped = list[pd.DataFrame](), list[pd.DataFrame]()
    for chooser in (BY_EBOPS, BY_A_PERSON):
        own = _with_markers(snapshot, cells[cells["chosen_by"] == chooser], table, pseudo_labels)
        reasons = snapshot.obstacles(own, "old_value")
        if skipped:
            reasons = reasons.combine_first(_copies(own, "new_value", "old_value", skipped[0], "old_value"))
        free, stuck = _split(own, reasons)
        # The journal takes what a cell really held, which may be a NaN where the log has nothing.
        written.append(free.assign(old_value=snapshot.texts(free)))
        skipped.append(stuck)
        snapshot.set(free, "new_value")
    unwritten = 0 if pseudo_labels else int((cells["stage"] == "fill").sum())
    return Plan(pd.concat(written, ignore_index=True), pd.concat(skipped, ignore_index=True), unwritten)


def plan_undo(snapshot: Snapshot, journal: pd.DataFrame) -> Plan:
    """The journal's steps in reverse. The cells keep their index, and their old values are set in the snapshot."""
    restored, skipped = [journal[:0]], [journal[:0].assign(reason=None)]
    for _, cells in reversed(list(journal.groupby(["step", "revision"]))):
        reasons = snapshot.obstacles(cells, "new_value")
        reasons = reasons.combine_first(_copies(cells, "old_value", "new_value", pd.concat(skipped), "new_value"))
        # A group that someone has put back by hand needs nothing more.
        by_hand = _split(cells[cells["patched_table"].notna()], snapshot.obstacles(cells, "old_value"))[0]
        free, stuck = _split(cells, reasons.drop(by_hand.index, errors="ignore"))
        restored.append(free)
        skipped.append(stuck)
        snapshot.set(free, "old_value")
    return Plan(pd.concat(restored), pd.concat(skipped))


def _split(cells: pd.DataFrame, reasons: pd.Series) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The groups that have no obstacle, and the others."""
    stuck = cells["change_group"].isin(cells["change_group"][cells.index.isin(reasons.index)])
    return cells[~stuck], cells[stuck].assign(reason=reasons.reindex(cells.index[stuck]))


def _copies(cells: pd.DataFrame, placed: str, removed: str, stuck: pd.DataFrame, standing: str) -> pd.Series:
    """The cells that would put a value on a second row, since a `stuck` group still has it on a first.

    A proposal can place a label that a sure change took off its row, so neither is independent of the other.
    """

    def keyed(frame: pd.DataFrame, *names: str) -> pd.MultiIndex:
        return pd.MultiIndex.from_frame(frame[["column_name", *names]])

    from_outside = ~keyed(cells, "change_group", placed).isin(keyed(cells, "change_group", removed))
    copies = from_outside & cells[placed].notna().to_numpy() & keyed(cells, placed).isin(keyed(stuck, standing))
    found = cells[copies & ~cells["column_name"].isin(list(map(marker_of, set(cells["column_name"]))))]
    reasons = [f"{value!r} would be in {name} on two rows" for name, value in keyed(found, placed)]
    return pd.Series(reasons, found.index, object)


def _if_marked(snapshot: Snapshot, cells: pd.DataFrame, marked: np.ndarray) -> pd.Series | None:
    return snapshot.texts(cells).where(marked, None) if marked.any() else None


def _with_markers(snapshot: Snapshot, cells: pd.DataFrame, table: str, pseudo_labels: bool) -> pd.DataFrame:
    """The cells to write: pseudo-labels or the gaps that they fill, and the markers that must change with them."""
    parts = [cells[:0]]
    for name, own in cells.groupby("column_name"):
        column = str(name)
        marker, filled = marker_of(column), (own["stage"] == "fill").to_numpy()
        has_marker = marker in snapshot.columns
        if pseudo_labels and filled.any() and not (has_marker and column in snapshot.columns):
            raise InputError(f"To take pseudo-labels, {table!r} needs the columns {column!r} and {marker!r}.")
        before = snapshot.texts(own.assign(column_name=marker)) if has_marker else pd.Series(None, own.index, object)
        marked = before.isin(_TRUE).to_numpy()
        # In place of the output's pseudo-label, the source has a marked one or nothing.
        own = own.assign(old_value=own["old_value"].mask(own["estimated"].eq(True), _if_marked(snapshot, own, marked)))
        if not pseudo_labels:
            # A label that moved away must still leave its row.
            wanted = ~filled | (own["old_value"].notna().to_numpy() & ~marked)
            own = own.assign(new_value=own["new_value"].mask(filled), stage=own["stage"].mask(filled, "link"))[wanted]
            filled, before, marked = np.zeros(len(own), bool), before[wanted], marked[wanted]
        markers = own.assign(column_name=marker, old_value=before, new_value=np.where(filled, "1", "0"), stage="mark")
        parts += [own, markers[marked != filled]]
    return pd.concat(parts, ignore_index=True)
