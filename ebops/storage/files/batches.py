"""Files as the source and the output of a scheduled run."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa

from ebops.errors import InputError
from ebops.options import Options
from ebops.storage.files.tables import FileTable, Reading, read_file, write_bytes
from ebops.storage.frames import parquet_bytes, to_frame
from ebops.storage.history.outputs import Outputs, RunKey
from ebops.storage.paths import AnyPath
from ebops.storage.warehouses.duck import DuckDBWarehouse
from ebops.storage.warehouses.partitions import Partition, where
from ebops.storage.warehouses.session import Session

FILE_TABLE = "batch"


@contextmanager
def as_table(path: AnyPath, options: Options) -> Iterator[Session]:
    """A session in which the file is the table `FILE_TABLE`, so that partitions mean what they do in a warehouse."""
    file = read_file(path, options, Reading())
    rows = file.typed(file.frame)
    with DuckDBWarehouse(lambda: duckdb.connect().register(FILE_TABLE, rows)).transaction() as session:
        yield session


def without_sql_types(table: pa.Table) -> pa.Table:
    return pa.table(table.columns, table.column_names)


def publish_files(path: AnyPath, key: RunKey, outputs: Outputs, options: Options) -> None:
    """Replace the output file. The history goes beside it, a Parquet file for each run, and is written first."""
    if _place(path) == _place(type(path)(key.source_table)):
        raise InputError("output_table must not be the source file.")
    if key.partition and path.exists() and _holds_others(path, key.partition, options):
        raise InputError(
            f"{path} holds rows of other partitions, and a file is replaced whole. Give each partition its own."
        )
    name = hashlib.sha256(f"{key.run_id} {key.part} {key.output_table}".encode()).hexdigest()[:24] + ".parquet"
    history = {
        f"{path.stem}_changes": key.stamped(outputs.changes, revision=1),
        f"{path.stem}_leftover": None if outputs.leftover is None else key.stamped(outputs.leftover, "ebops_"),
        "ebops_runs": key.history_line(outputs.summary, len(outputs.changes)),
    }
    for folder, rows in history.items():
        if rows is not None:
            (path.parent / folder).mkdir(parents=True, exist_ok=True)
            write_bytes(parquet_bytes(rows), path.parent / folder / name)
    frame = to_frame(outputs.rows)
    FileTable(frame, ".parquet").write(frame, path)


def _place(path: AnyPath) -> str:
    """The same for every spelling of a file on a disk."""
    return str(Path(path.path).resolve()) if path.protocol in ("", "file", "local") else str(path)


def _holds_others(path: AnyPath, partition: Partition, options: Options) -> bool:
    with as_table(path, options) as session:
        everything = f"SELECT COUNT(*) FROM {FILE_TABLE}"
        own = session.read(
            [everything, *where(session, session.column_types(FILE_TABLE) or session.columns({}), partition)]
        )
        return bool(own[0][0] != session.read([everything])[0][0])
