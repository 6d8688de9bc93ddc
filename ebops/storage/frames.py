"""Between Arrow, which storage speaks, and pandas, which the stages do. No value changes type on the way."""

import json
from collections.abc import Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ebops.errors import StorageError


def to_frame(table: pa.Table) -> pd.DataFrame:
    return table.replace_schema_metadata().to_pandas(types_mapper=pd.ArrowDtype)


def to_arrow(frame: pd.DataFrame, like: Sequence[pa.Field] = ()) -> pa.Table:
    """A column that has a field's name keeps the SQL type that the field came with."""
    table = pa.Table.from_pandas(frame, preserve_index=False)
    known = {field.name: field.metadata for field in like}
    return pa.Table.from_arrays(
        table.columns, schema=pa.schema([field.with_metadata(known.get(field.name) or {}) for field in table.schema])
    )


def as_text(column: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    """Text from which `from_text` gives back the very same values."""
    try:
        return pa.chunked_array(
            [column.cast(pa.string())] if isinstance(column, pa.Array) else column.cast(pa.string())
        )
    except pa.ArrowException:
        raise StorageError(f"Values of type {column.type} can't be written to a change log.") from None


def from_text(text: pa.Array, like: pa.DataType) -> pa.Array:
    if pa.types.is_null(like):
        return text
    try:
        return text.cast(pa.int64()).cast(like) if pa.types.is_duration(like) else text.cast(like)
    except pa.ArrowException:
        # SQLite's columns have no one type, and it converts the text of a number by itself.
        return text


def ids_as_text(table: pa.Table, columns: Sequence[str]) -> pa.ChunkedArray:
    """An id of several columns is a JSON list of their texts."""
    parts = [as_text(table[column]) for column in columns]
    if len(parts) == 1:
        return parts[0]
    lists = zip(*(part.to_pylist() for part in parts), strict=True)
    return pa.chunked_array([[json.dumps(texts, ensure_ascii=False) for texts in lists]], pa.string())


def parquet_bytes(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink)
    return sink.getvalue().to_pybytes()
