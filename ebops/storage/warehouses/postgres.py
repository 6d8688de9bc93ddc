"""PostgreSQL, through ADBC, which moves Arrow with COPY."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa
from adbc_driver_manager.dbapi import Cursor
from adbc_driver_postgresql import dbapi
from sqlalchemy import URL

from ebops.storage.warehouses.session import Bound, Session, Sql, StagingSession, render, with_sql_types

_ARROW_HOLDS = re.compile(
    r"boolean|smallint|integer|bigint|real|double precision|text|date|timestamp(\(\d\))? with(out)? time zone"
)
_FIXED_POINT = re.compile(r"numeric\((\d+),(\d+)\)")
_COLUMNS = (
    "SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute "
    "WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
)
_TYPES = (
    (pa.types.is_boolean, "boolean"),
    (pa.types.is_integer, "bigint"),
    (pa.types.is_floating, "double precision"),
    (pa.types.is_null, "double precision"),
    (pa.types.is_decimal, "numeric"),
    (pa.types.is_date, "date"),
    (pa.types.is_binary, "bytea"),
)


class PostgresWarehouse:
    def __init__(self, settings: str) -> None:
        self._settings = settings

    @classmethod
    def at(cls, url: URL) -> "PostgresWarehouse":
        """As keywords, because libpq quotes a URI that it can't parse, password and all."""
        parts = url.translate_connect_args(username="user", database="dbname") | dict(url.query)
        escaped = {name: re.sub(r"(['\\])", r"\\\1", str(value)) for name, value in parts.items()}
        return cls(" ".join(f"{name}='{value}'" for name, value in escaped.items()))

    @contextmanager
    def transaction(self) -> Iterator[Session]:
        with dbapi.connect(self._settings) as connection, connection.cursor() as cursor:
            cursor.execute("SET TIME ZONE 'UTC'")
            yield PostgresSession(cursor)
            connection.commit()


class PostgresSession(StagingSession):
    def __init__(self, cursor: Cursor) -> None:
        self._cursor, self._temporaries = cursor, 0

    def execute(self, sql: Sql) -> None:
        text, values = render(sql, lambda number: f"${number}")
        self._cursor.execute(text, values or None)

    def read(self, sql: Sql) -> pa.Table:
        # ADBC uses COPY only for a statement without parameters, so the values go into settings that it reads back.
        query = "".join(part if isinstance(part, str) else self._setting(part.value) for part in sql)
        types = self._result_types(query)
        columns = (
            self.quote(name) + ("" if _ARROW_HOLDS.fullmatch(sql_type) else "::text")
            for name, sql_type in types.items()
        )
        self._cursor.execute(f"SELECT {', '.join(columns)} FROM ({query}) AS batch")
        table = self._cursor.fetch_arrow_table()
        for index, (name, sql_type) in enumerate(types.items()):
            if (digits := _FIXED_POINT.fullmatch(sql_type)) and int(digits[2]) <= int(digits[1]) <= 38:
                # NUMERIC can also hold NaN. Such a column stays text.
                with suppress(pa.ArrowInvalid):
                    table = table.set_column(
                        index, name, table[name].cast(pa.decimal128(int(digits[1]), int(digits[2])))
                    )
        return with_sql_types(table, types)

    def column_types(self, table: str) -> dict[str, str] | None:
        self._cursor.execute(_COLUMNS, [self.name(table)])
        return dict(self._cursor.fetchall()) or None

    def type_for(self, arrow: pa.DataType) -> str:
        if pa.types.is_timestamp(arrow):
            return "timestamp with time zone" if arrow.tz else "timestamp without time zone"
        return next((name for matches, name in _TYPES if matches(arrow)), "text")

    def stage(self, rows: pa.Table) -> str:
        as_text = (pa.types.is_decimal, pa.types.is_null, pa.types.is_unsigned_integer, pa.types.is_time)
        fields = [
            (field.name, pa.string() if any(test(field.type) for test in as_text) else field.type)
            for field in rows.schema
        ]
        name = self._temporary()
        self._cursor.adbc_ingest(name, rows.cast(pa.schema(fields)), temporary=True)
        return f"pg_temp.{name}"

    def compare(self, column: str, sql_type: str, operator: str, value: Any) -> Sql:
        # A cast to varchar(3) would cut a longer value down to a match.
        unbounded = re.sub(r"\([\d,]+\)", "", sql_type.replace("character(", "bpchar("))
        return [f"{self.quote(column)} {operator} CAST(", Bound(str(value)), f" AS {unbounded})"]

    def lock(self, name: str) -> None:
        self._cursor.execute("SELECT pg_advisory_xact_lock(hashtext($1))::text", [f"ebops {name}"])
        self._cursor.fetchall()

    def for_update(self, table: str) -> str:
        self.execute([f"LOCK TABLE {self.name(table)} IN SHARE ROW EXCLUSIVE MODE"])
        return ""

    def _result_types(self, query: str) -> dict[str, str]:
        name = self._temporary()
        self.execute([f"CREATE TEMPORARY TABLE {name} AS SELECT * FROM ({query}) AS batch WITH NO DATA"])
        return self.column_types(f"pg_temp.{name}") or {}

    def _setting(self, value: Any) -> str:
        name = f"ebops.{self._temporary()}"
        self._cursor.execute("SELECT set_config($1, $2, true)", [name, str(value)])
        self._cursor.fetchall()
        return f"current_setting('{name}')"

    def _temporary(self) -> str:
        self._temporaries += 1
        return f"ebops_staged_{self._temporaries}"
