"""Snowflake, through its own connector. Rows are loaded in bulk, as Parquet through a temporary stage."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from snowflake.connector import SnowflakeConnection
from snowflake.connector.constants import FIELD_ID_TO_NAME
from snowflake.connector.cursor import ResultMetadata
from snowflake.connector.errors import IntegrityError, ProgrammingError

from ebops.errors import InputError, StorageError
from ebops.storage.frames import as_text
from ebops.storage.warehouses.alchemy import column_of
from ebops.storage.warehouses.constraints import Constraint
from ebops.storage.warehouses.session import LASTING_STATES, TURN_PATIENCE_SECONDS, Session, StagingSession, translated
from ebops.storage.warehouses.sql import Bound, Columns, Sql, render
from ebops.storage.warehouses.types import family, parsed_or_text, table_of

_ROWS_PER_FETCH = 100_000
_UNQUOTED = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")
_SEMI_STRUCTURED = ("VARIANT", "OBJECT", "ARRAY")
_MOMENT = "YYYY-MM-DD HH24:MI:SS.FF9"
_COPY = "COPY INTO ebops_rows FROM (SELECT $1:cells FROM @ebops_stage) FILE_FORMAT = (TYPE = PARQUET) PURGE = TRUE"
_READ_AS = {"FLOAT": pa.float64(), "BOOLEAN": pa.bool_(), "DATE": pa.date32(), "BINARY": pa.binary()}
_TYPES = (
    (pa.types.is_boolean, "BOOLEAN"),
    (pa.types.is_integer, "NUMBER(38,0)"),
    (pa.types.is_floating, "FLOAT"),
    (pa.types.is_null, "FLOAT"),
    (pa.types.is_date, "DATE"),
    (pa.types.is_binary, "BINARY"),
)


class SnowflakeWarehouse:
    def __init__(self, connect: Callable[[], SnowflakeConnection]) -> None:
        self._connect = connect

    @contextmanager
    def transaction(self) -> Iterator[Session]:
        with closing(self._connect()) as connection, SnowflakeSession.plain_errors():
            connection.cursor().execute(f"ALTER SESSION SET TIMEZONE = 'UTC', LOCK_TIMEOUT = {TURN_PATIENCE_SECONDS}")
            connection.autocommit(False)
            try:
                yield SnowflakeSession(connection)
            except BaseException:
                connection.rollback()
                raise
            connection.commit()


class SnowflakeSession(StagingSession):
    """Snowflake stores an unquoted name in upper case. ebops calls it by its lower case, or as the user spelled it."""

    dialect, validates_old_rows = "snowflake", True

    def __init__(self, connection: SnowflakeConnection) -> None:
        self._connection, self._ready_to_load, self._existing = connection, False, set[str]()

    def execute(self, sql: Sql) -> int:
        self._prepare_to_load()
        return self._run(sql).rowcount

    def read(self, sql: Sql) -> pa.Table:
        cursor = self._run(sql)
        rows, names = cursor.fetchall(), [column.name for column in cursor.description]
        return pa.table([column_of([row[place] for row in rows]) for place in range(len(names))], names)

    def select(self, columns: Columns, rest: Sql) -> pa.Table:
        readings = [_reading(columns.quoted[name], sql_type) for name, sql_type in columns.items()]
        cursor = self._run([f"SELECT {', '.join(expression for expression, _ in readings)}", *rest])
        chunks: list[list[pa.Array]] = [[] for _ in readings]
        while rows := cursor.fetchmany(_ROWS_PER_FETCH):
            for chunk, (_, arrow), cells in zip(chunks, readings, zip(*rows, strict=True), strict=True):
                chunk.append(pa.array(cells, arrow))
        values = {
            name: _narrowed(pa.chunked_array(chunk, arrow), columns[name])
            for name, chunk, (_, arrow) in zip(columns, chunks, readings, strict=True)
        }
        return table_of(values, columns)

    def column_types(self, table: str, spelled: Iterable[str] = ()) -> Columns | None:
        # A failed statement can abort the transaction, so the catalogue is asked first.
        if table not in self._existing and self._entry("columns", "table_name", table) is None:
            return None
        self._existing.add(table)
        return self.describe([f"SELECT * FROM {self.name(table)}"], spelled)

    def describe(self, query: Sql, spelled: Iterable[str] = ()) -> Columns:
        described = self._connection.cursor().describe(*_statement(query))
        stored, wanted = {column.name for column in described}, {name.upper(): name for name in spelled}
        types, quoted = {}, {}
        for column in described:
            name = column.name
            if _UNQUOTED.fullmatch(name) and name.isupper() and (known := wanted.get(name, name.lower())) not in stored:
                name = known
            types[name], quoted[name] = _type_of(column), super().quote(column.name)
        return Columns(types, quoted)

    def identity(self, table: str) -> str:
        parts = [_stored(part) for part in table.split(".")]
        return ".".join([*self._place[: max(3 - len(parts), 0)], *parts])

    def view_definition(self, table: str) -> str | None:
        return self._entry("views", "view_definition", table)

    def tables(self, schema: str | None) -> dict[str, bool]:
        found = {
            name: listing == "views"
            for listing in ("tables", "views")  # the first has the views too
            for (name,) in self._run(
                self._catalogue(listing, "table_name", f"{schema}._" if schema else "_")[0]
            ).fetchall()
        }
        return {name.lower() if _stored(name.lower()) == name else name: is_view for name, is_view in found.items()}

    def type_for(self, arrow: pa.DataType) -> str:
        if pa.types.is_timestamp(arrow):
            return "TIMESTAMP_TZ" if arrow.tz else "TIMESTAMP_NTZ"
        if pa.types.is_decimal(arrow):
            return f"NUMBER({arrow.precision},{arrow.scale})"
        return next((name for matches, name in _TYPES if matches(arrow)), "VARCHAR")

    @contextmanager
    def staged(self, rows: pa.Table) -> Iterator[str]:
        """Each row is one VARIANT of texts, so that one temporary table serves every write of the transaction."""
        self._prepare_to_load()
        with TemporaryDirectory() as folder:
            path = Path(folder, f"{uuid4().hex}.parquet")
            texts = pa.table([_loadable(column) for column in rows.columns], rows.column_names)
            pq.write_table(pa.table({"cells": texts.to_struct_array()}), path)
            self._run([f"PUT 'file://{path.as_posix()}' @ebops_stage AUTO_COMPRESS = FALSE"])
        self._run([_COPY])
        yield f"(SELECT {', '.join(f'cells:{name}::VARCHAR AS {name}' for name in rows.column_names)} FROM ebops_rows)"
        self._run(["DELETE FROM ebops_rows"])

    def cast(self, expression: str, sql_type: str) -> str:
        if sql_type == "BINARY":
            return f"TO_BINARY({expression}, 'HEX')"
        return super().cast(f"PARSE_JSON({expression})" if sql_type in _SEMI_STRUCTURED else expression, sql_type)

    def widen_to_text(self, table: str, column: str) -> None:
        """Snowflake can't change a column's type, so only an empty one is replaced."""
        if self._run([f"SELECT COUNT({column}) FROM {self.name(table)}"]).fetchall()[0][0]:
            raise StorageError(
                f"Table {table!r} stores {column} as numbers, and the batch has text. Rename that column."
            )
        self._run([f"ALTER TABLE {self.name(table)} DROP COLUMN {column}"])
        self._run([f"ALTER TABLE {self.name(table)} ADD COLUMN {column} VARCHAR"])

    def constraints(self, table: str) -> list[Constraint]:
        """Snowflake has no triggers, and doesn't enforce the keys of its standard tables."""
        return []

    @staticmethod
    def plain_errors() -> AbstractContextManager[None]:
        return translated(_lasting)

    def quote(self, name: str) -> str:
        return super().quote(_stored(name))

    def _unbounded(self, sql_type: str) -> str:
        return sql_type

    @cached_property
    def _place(self) -> Sequence[str]:
        return [part or "" for part in self._run(["SELECT CURRENT_DATABASE(), CURRENT_SCHEMA()"]).fetchall()[0]]

    def _entry(self, listing: str, what: str, table: str) -> str | None:
        query, name = self._catalogue(listing, what, table)
        found = self._run([*query, " AND table_name = ", Bound(name)]).fetchall()
        return found[0][0] if found else None

    def _catalogue(self, listing: str, what: str, table: str) -> tuple[Sql, str]:
        """The query for the entries of a table's schema, and the table's own name there."""
        database, schema, name = self.identity(table).split(".")[-3:]
        if not database or not schema:
            raise InputError(
                f"Give the connection a database and a schema, or name {table!r} as database.schema.table."
            )
        query = f"SELECT {what} FROM {super().quote(database)}.information_schema.{listing} WHERE table_schema = "
        return [query, Bound(schema)], name

    def _prepare_to_load(self) -> None:
        """Before the first write, because Snowflake commits whatever came before a CREATE."""
        if not self._ready_to_load:
            self._ready_to_load = True
            self._run(["CREATE OR REPLACE TEMPORARY STAGE ebops_stage"])
            self._run(["CREATE OR REPLACE TEMPORARY TABLE ebops_rows (cells VARIANT)"])

    def _run(self, sql: Sql) -> Any:
        return self._connection.cursor().execute(*_statement(sql))


def _statement(sql: Sql) -> tuple[str, list[Any] | None]:
    """The connector puts values in with `%`, and only if there are any."""
    if not any(isinstance(part, Bound) for part in sql):
        return render(sql, str)[0], None
    return render([part if isinstance(part, Bound) else part.replace("%", "%%") for part in sql], lambda _: "%s")


def _stored(name: str) -> str:
    """In upper case, unless a word of it mixes cases, as only a quoted name can. A suffix may differ from its stem."""
    mixed = any(word not in (word.lower(), word.upper()) for word in name.split("_"))
    return name.upper() if _UNQUOTED.fullmatch(name) and not mixed else name


def _type_of(column: ResultMetadata) -> str:
    kind = FIELD_ID_TO_NAME[column.type_code]
    return {"FIXED": f"NUMBER({column.precision},{column.scale})", "REAL": "FLOAT", "TEXT": "VARCHAR"}.get(kind, kind)


def _reading(column: str, sql_type: str) -> tuple[str, pa.DataType]:
    """The expression that gives a column's values whole, and their Arrow type. Python's times lack nanoseconds."""
    if digits := re.fullmatch(r"NUMBER\((\d+),(\d+)\)", sql_type):
        return column, pa.decimal128(int(digits[1]), int(digits[2]))
    if sql_type in _READ_AS:
        return column, _READ_AS[sql_type]
    if family(sql_type) == "timestamp":
        return f"TO_VARCHAR({column}, '{_MOMENT}{'' if sql_type == 'TIMESTAMP_NTZ' else 'TZH:TZM'}')", pa.string()
    if sql_type == "TIME":
        return f"TO_VARCHAR({column}, 'HH24:MI:SS.FF9')", pa.string()
    return f"TO_JSON({column})" if sql_type in _SEMI_STRUCTURED else column, pa.string()


def _narrowed(column: pa.ChunkedArray, sql_type: str) -> pa.ChunkedArray:
    """Whole numbers as integers, and times as timestamps, unless that would lose a digit or a value's own zone."""
    if sql_type.endswith(",0)"):
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.int64())
    if family(sql_type) != "timestamp":
        return column
    zone = None if sql_type == "TIMESTAMP_NTZ" else "UTC"
    if zone and not pc.all(pc.match_substring_regex(column, r"(Z|\+00(:?00)?)$"), min_count=0).as_py():
        return column
    # Arrow's nanoseconds end in the year 2262, so they are used only where a value needs them.
    trimmed = pc.replace_substring_regex(column, r"(\.\d{6})000", r"\1")
    parsed = parsed_or_text(trimmed, pa.timestamp("us", zone))
    return parsed_or_text(column, pa.timestamp("ns", zone)) if parsed is trimmed else parsed


def _loadable(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    if pa.types.is_binary(column.type):
        return pa.array([None if value is None else value.hex() for value in column.to_pylist()], pa.string())
    if pa.types.is_timestamp(column.type) and column.type.tz:
        return as_text(column.cast(pa.timestamp(column.type.unit)))  # in UTC, as the session is
    return as_text(column)


def _lasting(error: Exception) -> Exception | None:
    refused = isinstance(error, ProgrammingError | IntegrityError)
    return error if refused and str(getattr(error, "sqlstate", "")).startswith((*LASTING_STATES, "02")) else None
