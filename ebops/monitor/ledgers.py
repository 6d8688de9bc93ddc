"""Where a DAG keeps what it knows of its tables: one small file a table, so that an overview reads few."""

import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from ebops.errors import StorageError
from ebops.formats.ledger import LEDGER_VERSION, Cell, Ledger
from ebops.storage.paths import AnyPath, files_under, read_bytes, safe_name, write_bytes
from ebops.storage.turns import turn

FOLDER = "ebops_monitor"
MOST_CELLS = 1000  # of a table
_LAPSE_SECONDS = 60  # a write takes a moment, so a killed task must not hold up the others for long


class _Versioned(msgspec.Struct):
    version: int


@dataclass(frozen=True)
class Ledgers:
    folder: AnyPath

    @classmethod
    def of(cls, artifact_path: AnyPath, dag_id: str) -> "Ledgers":
        return cls(artifact_path / FOLDER / safe_name(dag_id))

    def read(self, table: str) -> Ledger:
        """An empty one, for a table that is new."""
        path = self._path(table)
        path.fs.invalidate_cache()
        try:
            return _decoded(read_bytes(path), path)
        except FileNotFoundError:
            return Ledger(table=table)

    def claim(self, table: str, connection: str) -> Ledger:
        """The table's ledger. One of the same name behind another connection gets that added to its name."""
        if not (ledger := self.read(table)).connection:
            ledger = self.update(table, lambda own: replace(own, connection=own.connection or connection))
        return ledger if ledger.connection == connection else self.claim(f"{table} ({connection})", connection)

    def read_all(self) -> tuple[list[Ledger], list[str]]:
        """All that can be read, and what is wrong with the others. An object store fetches them side by side."""
        folder, ledgers, errors = self.folder / "tables", [], []
        paths = [(folder / name).path for name in files_under(folder) if name.endswith(".json")]
        for path, content in zip(paths, folder.fs.cat_ranges(paths, None, None) if paths else (), strict=True):
            try:
                ledgers.append(_decoded(content, path))
            except StorageError as error:
                errors.append(str(error))
        return ledgers, errors

    def update(self, table: str, change: Callable[[Ledger], Ledger]) -> Ledger:
        """Tasks and people take turns, so that none loses what another wrote."""
        with turn(self.folder / "_turns", table, uuid.uuid4().hex, _LAPSE_SECONDS):
            ledger = change(self.read(table))
            write_bytes(msgspec.json.encode(ledger), self._path(table))
        return ledger

    def samples_of(self, table: str, reader: str) -> AnyPath:
        """Two tasks may read other columns of one table, so each has its own."""
        return self.folder / "samples" / _file_name(table) / safe_name(reader)

    def _path(self, table: str) -> AnyPath:
        return self.folder / "tables" / f"{_file_name(table)}.json"


def with_cells(ledger: Ledger, cells: Iterable[Cell], most: int | None = MOST_CELLS) -> Ledger:
    """Each takes the place of its task's last verdict on that partition."""
    latest = {(cell.label, cell.reader): cell for cell in (*ledger.cells, *cells)}
    in_order = sorted(latest.values(), key=lambda cell: (cell.start, cell.label))
    return replace(ledger, cells=tuple(in_order[-most:] if most else in_order))


def read_by(ledger: Ledger, reader: str) -> Ledger:
    """As one task sees it. What another passed may have been other columns, but any task's fault counts."""
    return replace(ledger, cells=tuple(cell for cell in ledger.cells if cell.reader == reader or cell.signs))


def _file_name(table: str) -> str:
    """Two tables may differ only in case, which some disks ignore."""
    return safe_name(table if table == table.lower() else f"{table} ")


def _decoded(content: bytes | Exception, source: object) -> Ledger:
    if isinstance(content, Exception):
        raise StorageError(f"{source} can't be read: {content}")
    try:
        if (version := msgspec.json.decode(content, type=_Versioned).version) > LEDGER_VERSION:
            raise StorageError(f"{source} has format version {version}. Upgrade ebops to read it.")
        return msgspec.json.decode(content, type=Ledger)
    except msgspec.DecodeError as error:
        raise StorageError(f"{source} is damaged: {error}. Restore it, or delete it to start afresh.") from None
