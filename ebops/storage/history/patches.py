"""Patch a source table from a run's change log, and take that back.

`<output>_applied` is the journal: it holds exactly the cells that were written, until they are restored.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from ebops.columns.names import marker_of
from ebops.errors import InputError
from ebops.storage.frames import as_text, from_text, ids_as_text
from ebops.storage.history.publishing import create, delete, runs_table_beside, select
from ebops.storage.warehouses.partitions import where
from ebops.storage.warehouses.session import Session, Warehouse

_JOURNAL = pa.schema(
    [(name, pa.string()) for name in ("run_id", "part", "row_id", "column_name", "old_value", "new_value")]
    + [(name, pa.int64()) for name in ("change_group", "revision", "format_version")]
)
_GROUP = ["part", "revision", "change_group"]


@dataclass(frozen=True)
class Patch:
    warehouse: Warehouse
    table: str
    id_columns: Sequence[str]
    output_table: str
    run_id: str

    def apply(self, *, pseudo_labels: bool) -> dict[str, int]:
        """Write each group of changes whose cells all still hold their old values."""
        create(self.warehouse, {self._journal: _JOURNAL})
        with self.warehouse.transaction() as session:
            ending, counts = self._begin(session), _Counts()
            log = self._rows(session, f"{self.output_table}_changes")
            if log.empty:
                return counts.of("applied")
            log = log[log["revision"] == log.groupby("part")["revision"].transform("max")]
            done = self._rows(session, self._journal)
            if not done.empty:
                log = log[~pd.MultiIndex.from_frame(log[_GROUP]).isin(pd.MultiIndex.from_frame(done[_GROUP]))]
            for part, cells in log.groupby("part"):
                current = _Current(session, self, str(part), cells, ending)
                written = current.write(current.with_markers(cells, pseudo_labels), "old_value", "new_value", counts)
                session.insert(
                    self._journal, pa.Table.from_pandas(written[_JOURNAL.names], _JOURNAL, preserve_index=False)
                )
            return counts.of("applied")

    def undo(self) -> dict[str, int]:
        """Restore each group of changes whose cells all still hold what was written, the latest first."""
        with self.warehouse.transaction() as session:
            ending, counts = self._begin(session), _Counts()
            journal = self._rows(session, self._journal)
            if journal.empty:
                return counts.of("undone")
            for (part, _), cells in reversed(list(journal.groupby(["part", "revision"]))):
                restored = _Current(session, self, str(part), cells, ending).write(
                    cells, "new_value", "old_value", counts
                )
                journal = journal.drop(restored.index)
            delete(session, self._journal, {"run_id": self.run_id})
            session.insert(self._journal, pa.Table.from_pandas(journal, _JOURNAL, preserve_index=False))
            return counts.of("undone")

    @property
    def _journal(self) -> str:
        return f"{self.output_table}_applied"

    def _begin(self, session: Session) -> str:
        session.lock(self.table)
        if session.column_types(self.table) is None:
            raise InputError(f"There is no table {self.table!r} in the warehouse.")
        runs = runs_table_beside(self.output_table)
        if not len(select(session, runs, {"run_id": self.run_id, "output_table": self.output_table})):
            raise InputError(f"{runs} has no run {self.run_id!r} that wrote {self.output_table!r}.")
        return session.for_update(self.table)

    def _rows(self, session: Session, table: str) -> pd.DataFrame:
        frame = select(session, table, {"run_id": self.run_id}).replace_schema_metadata().to_pandas()
        return frame.astype({name: object for name in ("row_id", "old_value", "new_value") if name in frame})


@dataclass
class _Counts:
    groups: int = 0
    cells: int = 0
    skipped: int = 0

    def of(self, verb: str) -> dict[str, int]:
        return {f"{verb}_groups": self.groups, f"{verb}_cells": self.cells, "skipped_groups": self.skipped}


class _Current:
    """A partition's ids and the columns that some `cells` touch, as they are now."""

    def __init__(self, session: Session, patch: Patch, part: str, cells: pd.DataFrame, ending: str) -> None:
        self._session, self._patch = session, patch
        types, touched = session.column_types(patch.table) or {}, sorted(set(cells["column_name"]))
        # A pseudo-label's column may be one that the run created.
        needed = cells["column_name"][cells["stage"] != "fill"] if "stage" in cells else touched
        for column in {*patch.id_columns, *needed} - set(types):
            raise InputError(f"Table {patch.table!r} has no column {column!r}, so the changes can't be written there.")
        columns = dict.fromkeys(
            name for name in (*patch.id_columns, *touched, *map(marker_of, touched)) if name in types
        )
        rows = where(session, types, json.loads(part))
        self._rows = session.read([f"SELECT {session.names(columns)} FROM {session.name(patch.table)}", *rows, ending])
        self._ids = pd.Index(ids_as_text(self._rows, patch.id_columns).to_numpy())
        if self._ids.has_duplicates:
            raise InputError(f"Several rows of {patch.table!r} have the id {self._ids[self._ids.duplicated()][0]!r}.")

    def with_markers(self, cells: pd.DataFrame, pseudo_labels: bool) -> pd.DataFrame:
        """The cells to write: pseudo-labels or the gaps that they fill, and the markers that must change with them."""
        parts = []
        for name, own in cells.groupby("column_name"):
            column = str(name)
            marker, filled = marker_of(column), (own["stage"] == "fill").to_numpy()
            has_marker = marker in self._rows.column_names
            if pseudo_labels and filled.any() and not (has_marker and column in self._rows.column_names):
                raise InputError(
                    f"To take pseudo-labels, {self._patch.table!r} needs the columns {column!r} and {marker!r}."
                )
            before = self._texts(marker, own["row_id"]) if has_marker else np.full(len(own), None)
            marked = np.isin(before, ["true", "1"])
            if not pseudo_labels:
                # A label that moved away must still leave its row.
                wanted = ~filled | (own["old_value"].notna().to_numpy() & ~marked)
                own = own.assign(new_value=own["new_value"].mask(filled))[wanted]
                filled, before, marked = np.zeros(len(own), bool), before[wanted], marked[wanted]
            markers = own.assign(column_name=marker, old_value=before, new_value=np.where(filled, "1", "0"))
            parts += [own, markers[marked != filled]]
        return pd.concat(parts, ignore_index=True)

    def write(self, cells: pd.DataFrame, expected: str, wanted: str, counts: _Counts) -> pd.DataFrame:
        """Write the groups whose cells all hold the `expected` values, and return their cells."""
        holds = pd.Series(self._ids.get_indexer(cells["row_id"]) >= 0, cells.index)
        for column, own in cells.groupby("column_name"):
            logged = as_text(self._typed(str(column), own[expected])).to_numpy()
            now = self._texts(str(column), own["row_id"])
            holds[own.index] &= (now == logged) | (pd.isna(logged) & ((now == "nan") | pd.isna(now)))
        whole = holds.groupby(cells["change_group"]).transform("all").astype(bool)
        for column, own in cells[whole].groupby("column_name"):
            keys = self._rows.select(self._patch.id_columns).take(self._ids.get_indexer(own["row_id"]))
            self._session.update(
                self._patch.table,
                keys.column_names,
                keys.append_column(str(column), self._typed(str(column), own[wanted])),
            )
        counts.groups += cells["change_group"][whole].nunique()
        counts.cells += int(whole.sum())
        counts.skipped += cells["change_group"][~whole].nunique()
        return cells[whole]

    def _typed(self, column: str, texts: pd.Series) -> pa.Array:
        return from_text(pa.array(texts, pa.string(), from_pandas=True), self._rows[column].type)

    def _texts(self, column: str, ids: pd.Series) -> np.ndarray:
        places = self._ids.get_indexer(ids)
        return as_text(self._rows[column].take(pa.array(places, mask=places < 0))).to_numpy()
