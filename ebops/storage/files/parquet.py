"""A Parquet file, or a folder of them."""

from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from ebops.errors import InputError
from ebops.storage.files.sheets import require_size
from ebops.storage.paths import AnyPath, files_under

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def read_parquet(path: AnyPath, *, is_folder: bool) -> pa.Table:
    """A folder's files follow each other by name. A subfolder named `day=...` adds the text column `day`."""
    names = [name for name in files_under(path) if not _is_hidden(name)] if is_folder else [""]
    if not names:
        raise InputError(f"There are no Parquet files in {path}.")
    files, parts = [path / name if name else path for name in names], []
    require_size(sum(_read(file, whole=False) for file in files), path)
    for name, file in zip(names, files, strict=True):
        part = _read(file, whole=True)
        parts.append(_with_keys(part, name) if is_folder else _with_index(part))
    try:
        return pa.concat_tables(parts, promote_options="default") if is_folder else parts[0]
    except pa.ArrowException as error:
        raise InputError(f"The files in {path} don't agree on their columns: {error}.") from None


def _is_hidden(name: str) -> bool:
    """Such as Spark's `_SUCCESS` and its checksums."""
    return any(part.startswith((".", "_")) and "=" not in part for part in name.split("/"))


def _read(path: AnyPath, *, whole: bool) -> pa.Table | int:
    """The rows, or only their number, which is in the file's footer."""
    try:
        with path.fs.open(path.path, "rb") as stream:
            file = pq.ParquetFile(stream)
            return file.read() if whole else file.metadata.num_rows
    except pa.ArrowException:
        raise InputError(f"{path} is not a whole Parquet file.") from None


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
