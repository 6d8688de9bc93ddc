"""The rows of a source that a patch concerns: found, changed in memory, written in one statement and read back."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from ebops.columns.names import marker_of
from ebops.errors import InputError, StorageError
from ebops.storage.frames import as_text, from_text, ids_as_text
from ebops.storage.history.displaced import follow_patch
from ebops.storage.warehouses.partitions import condition
from ebops.storage.warehouses.session import Session
from ebops.storage.warehouses.sql import Columns, Sql, all_of, any_of
from ebops.storage.warehouses.types import require_exact

_MISSING, _AMBIGUOUS = -1, -2
_FIRST_FORMAT_WITH_LOCAL_DAYS = 3


@dataclass(frozen=True)
class Target:
    """A partition of a table to patch."""

    session: Session
    table: str
    id_columns: Sequence[str]
    part: str
    format_version: int  # of the run that read it


class Snapshot:
    """The ids of a partition's rows and the text of some of their columns.

    An id need only be unique within the partition. A row that a patch moved out of it, by changing the partition's
    own column, is found by the value that the `journal` says was written there. Nobody else can change the rows
    whose ids are `held`.
    """

    def __init__(
        self, target: Target, names: Sequence[str], journal: pd.DataFrame, *, held: Collection[str] = ()
    ) -> None:
        session, self._target, self._partition = target.session, target, json.loads(target.part)
        names = [*names, *map(marker_of, names)]
        columns = session.column_types(target.table, [*target.id_columns, *names, *self._partition])
        assert columns is not None
        columns.require(target.id_columns, repr(target.table))
        self.columns = [name for name in dict.fromkeys(names) if name in columns]
        self._loose = [name for name in self._partition if name in self.columns]
        written = journal.sort_values("step", kind="stable").drop_duplicates(["row_id", "column_name"], keep="last")
        moved = {name: written[written["column_name"] == name].set_index("row_id")["new_value"] for name in self._loose}
        local_days = target.format_version >= _FIRST_FORMAT_WITH_LOCAL_DAYS
        inside = {
            name: condition(session, columns, {name: wanted}, local_days=local_days)
            for name, wanted in self._partition.items()
        }
        self._scope = all_of(
            any_of([inside[name], condition(session, columns, {name: list(set(moved.get(name, ())))})])
            for name in inside
        )
        self._held = len(held) > 0 and self._hold(columns, held)
        self._rows, flags = self._read(columns, [inside[name] for name in self._loose])
        self._before = {name: as_text(self._rows[name]).to_numpy() for name in self.columns}
        self._texts = {name: texts.copy() for name, texts in self._before.items()}
        self._ids = ids_as_text(self._rows, target.id_columns).to_numpy()
        self._places = self._locate(moved, dict(zip(self._loose, flags, strict=True)))

    def texts(self, cells: pd.DataFrame) -> pd.Series:
        """What the cells hold now; None for a row that is not found."""
        texts, places = np.full(len(cells), None, object), self._places_of(cells)
        for name, own in cells.groupby("column_name").indices.items():
            own = own[places[own] >= 0]
            texts[own] = self._texts[name][places[own]]
        return pd.Series(texts, cells.index, object)

    def has_rows_of(self, cells: pd.DataFrame) -> np.ndarray:
        return self._places_of(cells) >= 0

    def obstacles(self, cells: pd.DataFrame, expected: str) -> pd.Series:
        """For each cell that doesn't hold the value in its column `expected`, why not."""
        places, now, logged = self._places_of(cells), self.texts(cells), self._respelled(cells, expected)
        # A change log has an empty cell for a NaN.
        same = (now == logged) | (logged.isna() & (now.isna() | (now == "nan")))
        wrong = cells.assign(place=places, now=now, logged=logged)[(places < 0) | ~same]
        reasons = {_MISSING: "is no longer in the partition", _AMBIGUOUS: "is one of several with that id"}
        return pd.Series(
            [
                f"row {cell.row_id} "
                + reasons.get(cell.place, f"holds {_shown(cell.now)} in {cell.column_name}, not {_shown(cell.logged)}")
                for cell in wrong.itertuples()
            ],
            wrong.index,
            object,
        )

    def require_unique(self, cells: pd.DataFrame) -> None:
        for row_id in cells["row_id"][self._places_of(cells) == _AMBIGUOUS]:
            raise InputError(
                f"Several rows of {self._target.table!r} have the id {row_id!r}, or would have after the patch, so it "
                "could not be undone. Nothing was written."
            )

    def require_exact(self) -> None:
        require_exact(self._rows.schema)

    def set(self, cells: pd.DataFrame, wanted: str) -> None:
        texts, places = self._respelled(cells, wanted).to_numpy(), self._places_of(cells)
        for name, own in cells.groupby("column_name").indices.items():
            self._texts[name][places[own]] = texts[own]

    def write(self, output: str, journal: pd.DataFrame) -> "Snapshot":
        """Write what was set, and return the rows as they are read back. `journal` is as it will be afterwards."""
        differs = {name: self._texts[name] != self._before[name] for name in self.columns}
        if not (names := [name for name in self.columns if differs[name].any()]):
            return self
        target, places = self._target, np.flatnonzero(np.any(list(differs.values()), axis=0))
        new = pa.table({name: self._typed(name, self._texts[name][places]) for name in names})
        old = self._rows.take(places)
        # Where the rows could not be held, one that changed since it was read must not match.
        keys = old.select(list(dict.fromkeys([*target.id_columns, *self._loose, *([] if self._held else names)])))
        if (matched := target.session.update(target.table, keys, new, self._scope)) > len(places):
            raise StorageError(
                f"{len(places):,} ids match {matched:,} rows of {target.table!r}, so nothing was written. "
                "The database takes some different ids for the same."
            )
        follow_patch(target.session, output, self._partition, old.select(target.id_columns), old, new)
        after = Snapshot(target, self.columns, journal)
        after._held = self._held
        cells = pd.concat(
            pd.DataFrame(
                {"row_id": self._ids[places], "column_name": name, "text": self._texts[name][places]}, dtype=object
            )
            for name in names
        ).reset_index(drop=True)
        for reason in after.obstacles(cells[after._places_of(cells) != _AMBIGUOUS], "text"):
            raise StorageError(
                f"{target.table!r} doesn't keep what is written: afterwards, {reason}. Nothing was written."
            )
        return after

    def _hold(self, columns: Columns, ids: Collection[str]) -> bool:
        session, table, names = self._target.session, self._target.table, self._target.id_columns
        keys = session.select(columns.only(names), [f" FROM {session.name(table)} WHERE ", *self._scope])
        wanted = pd.Index(ids_as_text(keys, names).to_numpy(), object).isin(ids)
        return session.hold(table, keys.filter(pa.array(wanted, pa.bool_())), self._scope)

    def _read(self, columns: Columns, conditions: Sequence[Sql]) -> tuple[pa.Table, list[np.ndarray]]:
        """The rows in scope, and which of them meet each condition."""
        session, names = self._target.session, dict.fromkeys([*self._target.id_columns, *self.columns])
        flags = session.columns({f"ebops_inside_{n}": session.type_for(pa.int64()) for n in range(len(conditions))})
        inner: Sql = [f"SELECT {columns.listed(names)}"]
        for flag, test in zip(flags, conditions, strict=True):
            inner += [", CASE WHEN ", *test, f" THEN 1 ELSE 0 END AS {flags.quoted[flag]}"]
        inner += [f" FROM {session.name(self._target.table)} WHERE ", *self._scope]
        wanted = Columns(columns.only(names) | flags, {**columns.quoted, **flags.quoted})
        rows = session.select(wanted, [" FROM (", *inner, ") in_scope"])
        return rows.select(list(names)), [rows[flag].to_numpy() == 1 for flag in flags]

    def _locate(self, moved: dict[str, pd.Series], inside: dict[str, np.ndarray]) -> pd.Series:
        """Each id's place: where the journal says that its row went, or else in the partition."""
        at_home, as_written = np.ones((2, len(self._ids)), bool)
        for name, values in moved.items():
            entry = values.index.get_indexer(self._ids)
            expected = np.append(as_text(self._typed(name, values)).to_numpy(), np.array([None]))[entry]
            at_home &= inside[name]
            as_written &= np.where(entry >= 0, self._before[name] == expected, inside[name])
        codes, ids = pd.factorize(self._ids, use_na_sentinel=False)
        elsewhere = np.bincount(codes[as_written], minlength=len(ids))[codes] > 0
        found, places = np.flatnonzero(as_written | (at_home & ~elsewhere)), np.full(len(ids), _MISSING)
        places[codes[found]] = found
        places[np.bincount(codes[found], minlength=len(ids)) > 1] = _AMBIGUOUS
        return pd.Series(places, pd.Index(ids, object))

    def _places_of(self, cells: pd.DataFrame) -> np.ndarray:
        return np.append(self._places.to_numpy(), _MISSING)[
            self._places.index.get_indexer(cells["row_id"].astype(object))
        ]

    def _respelled(self, cells: pd.DataFrame, value: str) -> pd.Series:
        """Logged values as their columns would spell them."""
        texts = np.full(len(cells), None, object)
        for name, own in cells.groupby("column_name").indices.items():
            texts[own] = as_text(self._typed(str(name), cells[value].to_numpy(object)[own])).to_numpy()
        return pd.Series(texts, cells.index, object)

    def _typed(self, name: str, texts: np.ndarray | pd.Series) -> pa.Array:
        return from_text(pa.array(texts, pa.string(), from_pandas=True), self._rows[name].type)


def _shown(text: object) -> str:
    return repr(text) if isinstance(text, str) else "NULL"
