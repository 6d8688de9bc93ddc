"""SQLite, and any other database that SQLAlchemy has a dialect for."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from ebops.errors import StorageError
from ebops.storage.warehouses.session import Bound, Session, Sql, render

_ROWS_PER_STATEMENT = 2000
_LOCK_PATIENCE_SECONDS = 300
_MYSQL = ("mysql", "mariadb")
_TEXT = sa.Text().with_variant(mysql.LONGTEXT(), *_MYSQL)
_TYPES: tuple[tuple[Any, sa.types.TypeEngine[Any]], ...] = (
    (pa.types.is_boolean, sa.Boolean()),
    (pa.types.is_integer, sa.BigInteger()),
    (pa.types.is_floating, sa.Double()),
    (pa.types.is_null, sa.Double()),
    (pa.types.is_date, sa.Date()),
    (pa.types.is_timestamp, sa.DateTime().with_variant(mysql.DATETIME(fsp=6), *_MYSQL)),
    (pa.types.is_binary, sa.LargeBinary()),
)


class GenericWarehouse:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine

    @contextmanager
    def transaction(self) -> Iterator[Session]:
        try:
            with self._engine.connect() as connection:
                if connection.dialect.name == "sqlite":
                    connection.exec_driver_sql(f"PRAGMA busy_timeout = {1000 * _LOCK_PATIENCE_SECONDS}")
                elif connection.dialect.name in _MYSQL:
                    connection.exec_driver_sql("SET time_zone = '+00:00'")
                    # Under the default level, two partitions' deletes and inserts deadlock on each other's gaps.
                    connection.exec_driver_sql("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
                yield GenericSession(connection)
                connection.commit()
        finally:
            self._engine.dispose()


class GenericSession(Session):
    def __init__(self, connection: sa.Connection) -> None:
        self._connection, self._dialect, self._writing = connection, connection.dialect, False

    def execute(self, sql: Sql) -> None:
        self._run(sql)

    def read(self, sql: Sql) -> pa.Table:
        result = self._run(sql)
        names, rows = list(result.keys()), result.fetchall()
        return pa.table([_column([row[index] for row in rows]) for index in range(len(names))], names)

    def column_types(self, table: str) -> dict[str, str] | None:
        schema, _, name = table.rpartition(".")
        inspector = sa.inspect(self._connection)
        if not inspector.has_table(name, schema or None):
            return None
        columns = inspector.get_columns(name, schema or None)
        return {
            column["name"]: "BLOB"
            if isinstance(column["type"], sa.types.NullType)
            else column["type"].compile(self._dialect)
            for column in columns
        }

    def type_for(self, arrow: pa.DataType) -> str:
        if pa.types.is_decimal(arrow):
            return sa.Numeric(arrow.precision, arrow.scale).compile(self._dialect)
        return next((kind for matches, kind in _TYPES if matches(arrow)), _TEXT).compile(self._dialect)

    def insert(self, table: str, rows: pa.Table) -> None:
        values = ", ".join(f":c{index}" for index in range(rows.num_columns))
        self._for_each(
            _literal(f"INSERT INTO {self.name(table)} ({self.names(rows.column_names)})") + f" VALUES ({values})", rows
        )

    def update(self, table: str, keys: Sequence[str], rows: pa.Table) -> None:
        equals = {name: f"{_literal(self.quote(name))} = :c{index}" for index, name in enumerate(rows.column_names)}
        sets = ", ".join(equal for name, equal in equals.items() if name not in keys)
        self._for_each(
            f"UPDATE {_literal(self.name(table))} SET {sets} WHERE {' AND '.join(equals[key] for key in keys)}", rows
        )

    def compare(self, column: str, sql_type: str, operator: str, value: Any) -> Sql:
        is_time = "TIME" in sql_type or (
            operator != "=" and not any(word in sql_type for word in ("INT", "DEC", "NUM"))
        )
        with suppress(ValueError):
            if is_time and isinstance(value, str | datetime):
                moment = datetime.fromisoformat(str(value))
                moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
                if self._dialect.name == "sqlite":
                    return [f"julianday({self.quote(column)}) {operator} julianday(", Bound(str(moment)), ")"]
                value = moment
        return [f"{self.quote(column)} {operator} ", Bound(value)]

    def lock(self, name: str) -> None:
        if self._dialect.name == "sqlite" and not self._writing:
            self._writing = True
            self._connection.exec_driver_sql("BEGIN IMMEDIATE")
        elif self._dialect.name in _MYSQL:
            key = Bound(hashlib.sha256(f"ebops {name}".encode()).hexdigest())
            if not self._run(["SELECT GET_LOCK(", key, f", {_LOCK_PATIENCE_SECONDS})"]).scalar():
                raise TimeoutError(f"Another run has held {name!r} for {_LOCK_PATIENCE_SECONDS} seconds.")

    def for_update(self, table: str) -> str:
        return " FOR UPDATE" if self._dialect.name in _MYSQL else ""

    def quote(self, name: str) -> str:
        """Only where needed, so that a lower-case name finds Snowflake's upper-case one. `text` doubles each %."""
        return self._dialect.identifier_preparer.quote(name.replace("%", "\0")).replace("\0", "%")

    def _run(self, sql: Sql) -> sa.CursorResult[Any]:
        text, values = render(
            [part if isinstance(part, Bound) else _literal(part) for part in sql], lambda number: f":v{number}"
        )
        return self._connection.execute(sa.text(text), {f"v{number}": value for number, value in enumerate(values, 1)})

    def _for_each(self, statement: str, rows: pa.Table) -> None:
        columns = {f"c{index}": self._bindable(column) for index, column in enumerate(rows.columns)}
        for batch in pa.table(columns).to_batches(_ROWS_PER_STATEMENT):
            if batch.num_rows:
                self._connection.execute(sa.text(statement), batch.to_pylist())

    def _bindable(self, column: pa.ChunkedArray) -> pa.ChunkedArray:
        if self._dialect.name == "sqlite" and (pa.types.is_decimal(column.type) or pa.types.is_temporal(column.type)):
            return column.cast(pa.string())
        return (
            column.cast(pa.timestamp("us"))
            if pa.types.is_timestamp(column.type) and self._dialect.name in _MYSQL
            else column
        )


def _literal(text: str) -> str:
    """`sqlalchemy.text` takes a colon for the start of a parameter."""
    return text.replace(":", r"\:")


def _column(values: list[Any]) -> pa.Array:
    try:
        column = pa.array(values, None if any(value is not None for value in values) else pa.float64())
    except (pa.ArrowException, OverflowError):
        if any(isinstance(value, bytes) for value in values):
            raise StorageError("A column mixes binary values with others, and can't be read.") from None
        # SQLite allows any mix in a column, and turns the text of a number back into that number.
        return pa.array([None if value is None else str(value) for value in values])
    return column.cast(pa.decimal128(38, column.type.scale)) if pa.types.is_decimal128(column.type) else column
