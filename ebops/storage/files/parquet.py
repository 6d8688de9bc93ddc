"""A Parquet file, or a folder of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from ebops.errors import InputError
from ebops.storage.files.sheets import require_size
from ebops.storage.files.timestamps import int96_whole, timestamps_in, with_timestamps
from ebops.storage.lakes import require_no_lake
from ebops.storage.paths import AnyPath, files_under, require_plain_place

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
# By these Spark knows in which calendar early dates are. It would take its other note for the list of all columns.
_SPARK_NOTES = [f"org.apache.spark.{key}".encode() for key in ("version", "legacyDateTime", "legacyINT96", "timeZone")]


def read_parquet(path: AnyPath, *, is_folder: bool) -> tuple[pa.Table, pa.Schema]:
    """The rows, and what a Parquet output must say of them for Spark to read them as it did.

    A folder's files follow each other by name. A subfolder named `day=...` adds the text column `day`.
    """
    require_plain_place(path)
    names = files_under(path) if is_folder else [""]
    require_no_lake((f"{path}/{name}" for name in names), path)
    files = {name: path / name if name else path for name in names if not _is_hidden(name)}
    if not files:
        raise InputError(f"There are no Parquet files in {path}.")
    require_size(sum(map(_row_count, files.values())), path)
    readings = []
    for name, file in files.items():
        readings.append([_with_keys(part, name) if is_folder else _with_index(part) for part in _read(file)])
    try:
        micros, nanos = (
            pa.concat_tables(parts, promote_options="default") if is_folder else parts[0]
            for parts in zip(*readings, strict=True)
        )
    except pa.ArrowException as error:
        raise InputError(f"The files in {path} don't agree on their columns: {error}.") from None
    columns = [
        coarse if coarse.type == fine.type else int96_whole(coarse, fine, f"Column {name!r} of {path}")
        for name, coarse, fine in zip(micros.column_names, micros.columns, nanos.columns, strict=True)
    ]
    return pa.table(columns, micros.column_names), _for_spark(micros.schema, nanos.schema)


def _is_hidden(name: str) -> bool:
    """Such as Spark's `_SUCCESS` and its checksums."""
    return any(part.startswith((".", "_")) and "=" not in part for part in name.split("/"))


@contextmanager
def _opened(path: AnyPath) -> Iterator[Any]:
    try:
        with path.fs.open(path.path, "rb") as stream:
            yield stream
    except pa.ArrowException:
        raise InputError(f"{path} is not a whole Parquet file.") from None


def _row_count(path: AnyPath) -> int:
    with _opened(path) as stream:
        return pq.ParquetFile(stream).metadata.num_rows


def _read(path: AnyPath) -> tuple[pa.Table, pa.Table]:
    """The rows with their INT96 timestamps in microseconds, and with those in nanoseconds."""
    with _opened(path) as stream:
        micros = nanos = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us").read()
        file = pq.ParquetFile(stream, coerce_int96_timestamp_unit="ns")
        for place, field in enumerate(file.schema_arrow):
            if field.type != micros.field(place).type:
                namesakes = micros.column_names[:place].count(field.name)
                read = file.read([field.name])
                nanos = nanos.set_column(place, field, read[read.schema.get_all_field_indices(field.name)[namesakes]])
    return micros, nanos


def _for_spark(micros: pa.Schema, nanos: pa.Schema) -> pa.Schema:
    """Spark's notes, and its INT96 columns, which it means as UTC. Without a zone it would read them as local times."""
    notes = {key: value for key, value in (micros.metadata or {}).items() if key in _SPARK_NOTES}
    fields = []
    for coarse, fine in zip(micros, nanos, strict=True):
        if notes and coarse.type != fine.type:
            pairs = zip(timestamps_in(coarse.type), timestamps_in(fine.type), strict=True)
            zoned = (one if one == other else pa.timestamp("us", "UTC") for one, other in pairs)
            fields.append(pa.field(coarse.name, with_timestamps(coarse.type, zoned)))
    return pa.schema(fields, notes)


def _with_index(table: pa.Table) -> pa.Table:
    """pandas keeps an index of evenly spaced integers in the metadata alone. Unless it just counts rows, it is data."""
    for index in (table.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict) and (index["name"] is not None or (index["start"], index["step"]) != (0, 1)):
            values = range(index["start"], index["stop"], index["step"])
            name = "__index_level_0__" if index["name"] is None else str(index["name"])
            if len(values) == len(table) and name not in table.column_names:
                table = table.add_column(0, name, pa.array(values, pa.int64()))
    return table


def _with_keys(table: pa.Table, name: str) -> pa.Table:
    indexes = (table.schema.pandas_metadata or {}).get("index_columns", [])
    if any(isinstance(index, dict) and index["name"] is not None for index in indexes):
        table = _with_index(table)
    for key, sign, value in (unquote(folder).partition("=") for folder in name.split("/")[:-1]):
        if sign and key not in table.column_names:
            cell = pa.scalar(None if value == _HIVE_NULL else value, pa.string())
            table = table.append_column(key, pa.repeat(cell, len(table)))
    return table
