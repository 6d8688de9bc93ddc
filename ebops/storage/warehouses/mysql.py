"""MySQL and MariaDB."""

import hashlib
import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from ebops.errors import InputError, StorageError
from ebops.storage.warehouses.alchemy import AlchemySession, Slot, column_of
from ebops.storage.warehouses.constraints import Constraint, gathered, in_mysql
from ebops.storage.warehouses.session import TURN_PATIENCE_SECONDS
from ebops.storage.warehouses.sql import Bound, Columns, Sql, inlined, listed
from ebops.storage.warehouses.types import family, parsed_or_text, table_of, typed

_ROWS_PER_LOCK = 200
_NAME_CHARACTERS = 64
_STATEMENT_BYTES = 1 << 20
_SETTINGS = (
    "SET time_zone = '+00:00'",
    # Under the default level, two partitions' deletes and inserts deadlock on each other's gaps.
    "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
)
# Codes of the client protocol, for types that drivers round or drop.
_FLOAT, _DATES, _TIMES, _SET_FLAG = 4, (10, 14), (7, 12), 2048
_FIXED_FLOAT = re.compile(r"(?:FLOAT|DOUBLE|REAL)\((\d+), ?(\d+)\)")


class MySQLSession(AlchemySession):
    dialect = "mysql"

    def __init__(self, connection: sa.Connection) -> None:
        super().__init__(connection)
        [(modes, self._packet_bytes, self._folds_case)] = connection.exec_driver_sql(
            "SELECT @@sql_mode, @@max_allowed_packet, @@lower_case_table_names"
        )
        # Dates of zeros that a source holds must be writable, and a value that doesn't fit must not be trimmed.
        kept = set(modes.split(",")) - {"", "NO_ZERO_DATE", "NO_ZERO_IN_DATE", "TRADITIONAL", "EMPTY_STRING_IS_NULL"}
        self._run(["SET sql_mode = ", Bound(",".join(sorted(kept | {"STRICT_ALL_TABLES", "ALLOW_INVALID_DATES"})))])
        for setting in _SETTINGS:
            self._run([setting])

    def select(self, columns: Columns, rest: Sql) -> pa.Table:
        probe = self._run([f"SELECT * FROM (SELECT {columns.listed(columns)}", *rest, ") AS ebops_probe LIMIT 0"])
        readings = {
            name: _reading(columns.quoted[name], columns[name], described)
            for name, described in zip(columns, probe.cursor.description, strict=True)
        }
        probe.fetchall()
        cells, values = self._cells(columns, [expression for expression, _ in readings.values()], rest), {}
        for name, (_, arrow) in readings.items():
            column = column_of(cells[name], name)
            empty = column.null_count == len(column)
            values[name] = (
                column if arrow is None else pa.nulls(len(column), arrow) if empty else parsed_or_text(column, arrow)
            )
        return table_of(values, columns)

    def identity(self, table: str) -> str:
        return super().identity(table).lower() if self._folds_case else super().identity(table)

    def view_definition(self, table: str) -> str | None:
        """Empty for a user who may not see it, where SHOW CREATE VIEW would fail."""
        return self._run(["SELECT view_definition FROM information_schema.views WHERE ", *self._is(table)]).scalar()

    def type_for(self, arrow: pa.DataType) -> str:
        if pa.types.is_timestamp(arrow):
            return "DATETIME(6)"
        if pa.types.is_duration(arrow):
            return "TIME(6)"
        plain = "FLOAT" if pa.types.is_float32(arrow) else super().type_for(arrow)
        return {"TEXT": "LONGTEXT", "BLOB": "LONGBLOB"}.get(plain, plain)

    def insert(self, table: str, rows: pa.Table) -> None:
        head, lines, size = self._insertion(table, rows), list[str](), 0
        room = min(self._packet_bytes - len(head.encode()) - 1024, _STATEMENT_BYTES)
        for row in (row for batch in self._batches(rows.columns) for row in batch):
            line = f"({','.join(map(_literal, row))})"
            if lines and size + len(line) > room:
                self._run([head + ",".join(lines)])
                lines, size = [], 0
            lines.append(line)
            size += len(line) + 1
        if lines:
            self._run([head + ",".join(lines)])

    def value(self, sql_type: str, value: Any) -> Sql:
        value = typed(value, sql_type)
        if family(sql_type) in ("date", "timestamp") and isinstance(value, str) and not value[:4].isdecimal():
            raise InputError(f"{value!r} can't be compared with a column of type {sql_type}.")
        return [Bound(float(np.float32(value)) if sql_type == "FLOAT" else value)]

    def exactly(self, text: str) -> str:
        return f"CAST(CONVERT({text} USING utf8mb4) AS BINARY)"

    def shortened(self, name: str) -> str:
        return name[:_NAME_CHARACTERS]

    def lock(self, table: str) -> None:
        key = hashlib.sha256(f"ebops {table.rpartition('.')[2].casefold()}".encode()).hexdigest()
        if not self._run(["SELECT GET_LOCK(", Bound(key), f", {TURN_PATIENCE_SECONDS})"]).scalar():
            raise TimeoutError(f"Another run has held {table!r} for {TURN_PATIENCE_SECONDS} seconds.")

    def hold(self, table: str, keys: pa.Table, within: Sql) -> bool:
        named = self.columns_of(table, keys.column_names).listed(keys.column_names)
        head: Sql = [f"SELECT COUNT(*) FROM {self.name(table)} WHERE (", *within, f") AND ({named}) IN ("]
        for batch in keys.to_batches(_ROWS_PER_LOCK) if len(keys) else ():
            rows = listed(["(", *listed([Bound(cell)] for cell in row.values()), ")"] for row in batch.to_pylist())
            self._run([*head, *rows, ") FOR UPDATE"]).fetchall()
        return True

    def wait_at_most(self, seconds: int) -> None:
        self._run([f"SET SESSION innodb_lock_wait_timeout = {seconds}, lock_wait_timeout = {seconds}"])

    def constraints(self, table: str) -> list[Constraint]:
        lines = self._run(in_mysql(*self.identity(table).split(".")[-2:])).tuples().all()
        return gathered(lines, self.columns_of(table, ()))

    def require_transactions(self, table: str) -> None:
        joined = "SELECT engine FROM information_schema.tables JOIN information_schema.engines USING (engine)"
        found = self._run([joined, " WHERE transactions <> 'YES' AND ", *self._is(table)])
        if engine := found.scalar():
            raise InputError(
                f"Table {table!r} is stored in {engine}, which has no transactions, so a write that failed midway "
                "could lose rows. Alter it to ENGINE=InnoDB."
            )

    def widen_to_text(self, table: str, column: str) -> None:
        self.execute([f"ALTER TABLE {self.name(table)} MODIFY {column} LONGTEXT"])

    def _stamps(self, table: str) -> list[str]:
        stamped = "SELECT column_name FROM information_schema.columns WHERE extra LIKE '%on update%' AND "
        return list(self._run([stamped, *self._is(table)]).scalars())

    def _is(self, table: str) -> Sql:
        schema, name = map(Bound, self.identity(table).split(".")[-2:])
        return ["table_schema = ", schema, " AND table_name = ", name]

    def _creation(self, table: str, definitions: str) -> str:
        return f"{super()._creation(table, definitions)} ENGINE=InnoDB DEFAULT CHARSET=utf8mb4"

    def _definition(self, field: pa.Field) -> str:
        # Older servers make a TIMESTAMP column NOT NULL, and store the current time for a NULL.
        return f"{super()._definition(field)} NULL"

    def _run(self, sql: Sql) -> sa.CursorResult[Any]:
        """Values go as literals, because drivers put parameters in with `%`, and take a query's own for theirs."""
        text = inlined(sql, _literal)
        if len(text.encode()) >= self._packet_bytes - 8:
            raise StorageError(
                f"A statement of {len(text):,} bytes is too large for the server's max_allowed_packet. Raise that."
            )
        return self._connection.exec_driver_sql(text, execution_options={"no_parameters": True})

    def _for_each(self, sql: Sql, columns: Sequence[pa.ChunkedArray]) -> int:
        return sum(
            self.execute([Bound(row[part.value]) if isinstance(part, Slot) else part for part in sql])
            for batch in self._batches(columns)
            for row in batch
        )


def _reading(column: str, sql_type: str, described: Sequence[Any]) -> tuple[str, pa.DataType | None]:
    """The expression that gives a column's values whole, and the Arrow type to cast them to."""
    code, flags = described[1], described[7] if len(described) > 7 else 0
    if (digits := _FIXED_FLOAT.match(sql_type)) and int(digits[1]) <= 38:
        # As a decimal, so that the engine knows how many digits the column can take.
        return f"CAST({column} AS DECIMAL({digits[1]}, {digits[2]}))", pa.decimal128(int(digits[1]), int(digits[2]))
    if code == _FLOAT:
        # The server sends only six digits of a FLOAT, and all of a DOUBLE.
        return f"{column} + 0e0", pa.float32()
    if code in _DATES:
        return f"CAST({column} AS CHAR)", pa.date32()
    if code in _TIMES:
        return f"DATE_FORMAT({column}, '%Y-%m-%d %H:%i:%s.%f')", pa.timestamp("us")
    return (f"CAST({column} AS CHAR)", pa.string()) if flags & _SET_FLAG else (column, None)


def _literal(value: Any) -> str:
    """Text is written in hexadecimal, which needs no escaping under any mode or character set."""
    if value is None:
        return "NULL"
    if isinstance(value, float | Decimal) and not math.isfinite(value):
        raise StorageError(f"MySQL can't store the value {value}.")
    if isinstance(value, float):
        return repr(value) if "e" in repr(value) else f"{value!r}e0"
    if isinstance(value, int | Decimal):
        return f"{value:f}" if isinstance(value, Decimal) else f"{value:d}"
    if isinstance(value, bytes | bytearray):
        return f"X'{value.hex()}'"
    if isinstance(value, datetime):
        value = (value.astimezone(UTC) if value.tzinfo else value).replace(tzinfo=None).isoformat(" ", "microseconds")
    elif isinstance(value, timedelta):
        size = abs(value)
        value = f"{'-' * (value < timedelta())}{size.days} {timedelta(0, size.seconds, size.microseconds)}"
    return f"_utf8mb4 X'{str(value).encode().hex()}'"
