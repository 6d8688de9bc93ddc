"""Make a table ready for a run's rows, and the rows fit for a table that an earlier run or release made.

ebops adds the columns of its own that a table lacks, and takes none away. The source's columns must match.
"""

import re

import pyarrow as pa
import pyarrow.compute as pc

from ebops.columns.names import is_own
from ebops.errors import InputError, StorageError
from ebops.storage.history.tables import Tables
from ebops.storage.warehouses.session import Session
from ebops.storage.warehouses.sql import Columns
from ebops.storage.warehouses.types import family, require_exact, sql_type_of

_NUMBERS = ("exact", "float")
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
# MySQL names a column's character set only where that differs from its table's.
_CHARACTER_SET = re.compile(r" (CHARACTER SET|COLLATE) \S+")


def prepare(session: Session, table: str, rows: pa.Table) -> None:
    """Create the table, or add and widen columns until it can take these rows."""
    session.require_transactions(table)
    require_exact(rows.schema)
    for name in rows.column_names:
        if session.shortened(name) != name:
            raise InputError(f"The column {name!r} of {table!r} has too long a name for this database. Shorten it.")
    if (columns := session.column_types(table, rows.column_names)) is None:
        session.create(table, rows.schema)
        return
    for field in rows.schema:
        if field.name not in columns:
            session.add_column(table, field)
        elif _needs_text(session, table, columns, field, rows[field.name]):
            session.widen_to_text(table, columns.quoted[field.name])


def require_own_history(session: Session, tables: Tables) -> None:
    """A team's own `orders_changes` must not be altered, nor make `orders` look like an output of ebops."""
    for table in (tables.changes, tables.leftover, tables.applied, tables.proposals):
        found = session.column_types(table)
        if found is not None and not {"format_version", "ebops_format_version"} & set(found):
            raise StorageError(
                f"ebops keeps the history of {tables.output!r} in {table!r}, and a table of that name exists that it "
                "didn't make. Name another output_table."
            )


def require_same_source(session: Session, tables: Tables, schema: pa.Schema) -> None:
    """An output that exists must be ebops' own or empty, and have the source's columns with their SQL types."""
    table = tables.output
    if (found := session.column_types(table, schema.names)) is None:
        return
    made_by_ebops = any(map(is_own, found)) or session.column_types(tables.changes) is not None
    if not made_by_ebops and _count(session, table, "*"):
        raise StorageError(f"Table {table!r} holds rows that ebops didn't write. Name a new table as output_table.")
    fields = [field for field in schema if not is_own(field.name)]
    problems = [f"has no column {field.name!r}" for field in fields if field.name not in found]
    problems += [
        f"has a column {name!r} that the batch lacks" for name in found if name not in schema.names and not is_own(name)
    ]
    problems += [
        f"stores {field.name!r} as {found[field.name]}, not {sql_type_of(field)}"
        for field in fields
        if field.name in found and sql_type_of(field) and not _is_stored_as(field, found[field.name])
    ]
    if problems:
        raise StorageError(f"Table {table!r} {problems[0]}. Alter it to match, or write to a new table.")


def conformed(session: Session, table: str, rows: pa.Table) -> pa.Table:
    """The rows in the types that the table has. A column of ebops' own holds times as it always has."""
    columns, values = session.columns_of(table, rows.column_names), {}
    for field, column in zip(rows.schema, rows.columns, strict=True):
        stored = columns[field.name]
        if column.null_count == len(column):
            column = pa.nulls(len(column))
        elif is_own(field.name) and pa.types.is_temporal(field.type) and family(stored) in _NUMBERS:
            column = _seconds(column)
        elif is_own(field.name) and pa.types.is_floating(field.type) and family(stored) in ("date", "timestamp"):
            column = pc.round(pc.multiply(column, 1e6)).cast(pa.int64()).cast(pa.timestamp("us"))
        elif session.enforces_types and not sql_type_of(field):
            _refuse_rounding(table, field.name, column, stored)
        values[field.name] = column
    return pa.table(values)


def _is_stored_as(field: pa.Field, stored: str) -> bool:
    return _CHARACTER_SET.sub("", sql_type_of(field)) == _CHARACTER_SET.sub("", stored)


def _needs_text(session: Session, table: str, columns: Columns, field: pa.Field, values: pa.ChunkedArray) -> bool:
    """Text has come for a column that was made for numbers: one of ebops' own, or one that was always empty."""
    stored, is_text = columns[field.name], pa.types.is_string(field.type) or pa.types.is_large_string(field.type)
    if not (session.enforces_types and is_text and family(stored) in _NUMBERS) or _is_stored_as(field, stored):
        return False
    return values.null_count < len(values) and (
        is_own(field.name) or not _count(session, table, columns.quoted[field.name])
    )


def _count(session: Session, table: str, what: str) -> int:
    return session.read([f"SELECT COUNT({what}) AS counted FROM {session.name(table)}"])[0][0].as_py()


def _seconds(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Since 1970 in UTC, or of a duration."""
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("s"))
    return pc.divide(column.cast(pa.int64()).cast(pa.float64(), safe=False), _PER_SECOND[column.type.unit])


def _refuse_rounding(table: str, name: str, column: pa.ChunkedArray, stored: str) -> None:
    """A file or a query declares no types, so its first batch chose them, and a later one may not fit."""
    digits = re.search(r"\(\d+, ?(\d+)\)|INT", stored.upper())
    if family(stored) == "exact" and digits and (pa.types.is_floating(column.type) or pa.types.is_decimal(column.type)):
        rounded = column.filter(pc.not_equal(pc.round(column, int(digits[1] or 0)), column))
        if len(rounded):
            raise StorageError(
                f"Table {table!r} stores {name!r} as {stored}, which would round {rounded[0]}. "
                "Alter it to match, or write to a new table."
            )
