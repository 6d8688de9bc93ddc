"""PostgreSQL, through ADBC, which moves Arrow with COPY.

A read creates nothing, so it works on a replica and for a read-only role. No setting or table outlives its
transaction, so everything works behind a pooler in transaction mode.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from typing import Any

import psycopg
import pyarrow as pa
import pyarrow.compute as pc
from adbc_driver_manager.dbapi import Cursor
from adbc_driver_postgresql import dbapi
from psycopg.sql import Literal
from sqlalchemy import URL

from ebops.errors import InputError
from ebops.storage.frames import as_text
from ebops.storage.warehouses.constraints import Constraint, gathered, in_postgres
from ebops.storage.warehouses.session import LASTING_STATES, Session, StagingSession, numbered, translated
from ebops.storage.warehouses.sql import Bound, Columns, Sql, inlined
from ebops.storage.warehouses.types import family, parsed_or_text, table_of

# Under a stricter level, a writer that waited for the lock would not see the rows of the one before it.
_SETTINGS = (
    "SET TRANSACTION ISOLATION LEVEL READ COMMITTED",
    "SET LOCAL TIME ZONE 'UTC'",
    "SET LOCAL DateStyle = 'ISO'",
    "SET LOCAL extra_float_digits = 3",
)
_NAME_BYTES = 63
_LOCK_NOT_AVAILABLE = "55P03"
_ARROW_HOLDS = re.compile(r"boolean|smallint|integer|bigint|real|double precision|text")
_FIXED_POINT = re.compile(r"numeric\((\d+),(\d+)\)")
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
        with PostgresSession.plain_errors(), dbapi.connect(self._settings) as connection, connection.cursor() as cursor:
            yield PostgresSession(cursor, self._settings)
            connection.commit()


class PostgresSession(StagingSession):
    dialect = "postgres"

    def __init__(self, cursor: Cursor, settings: str) -> None:
        self._idle_cursor, self._settings = cursor, settings

    def execute(self, sql: Sql) -> int:
        # ADBC uses COPY only for a statement without parameters.
        self._cursor.execute(inlined(sql, _literal))
        return self._cursor.rowcount

    def read(self, sql: Sql) -> pa.Table:
        self.execute(sql)
        return self._cursor.fetch_arrow_table()

    def select(self, columns: Columns, rest: Sql) -> pa.Table:
        wanted = [part for name in columns for part in _expressions(columns.quoted[name], columns[name])]
        named = ", ".join(f"{part} AS ebops_{number}" for number, part in enumerate(wanted))
        parts, values = iter(self.read([f"SELECT {named}", *rest]).columns), {}
        for name, sql_type in columns.items():
            values[name] = next(parts)
            if family(sql_type) in ("date", "timestamp") and (infinite := next(parts)).null_count < len(infinite):
                values[name] = pc.coalesce(infinite, as_text(values[name]))
            elif (digits := _FIXED_POINT.fullmatch(sql_type)) and int(digits[2]) <= int(digits[1]) <= 38:
                values[name] = parsed_or_text(values[name], pa.decimal128(int(digits[1]), int(digits[2])))
        return table_of(values, columns)

    def column_types(self, table: str, spelled: Iterable[str] = ()) -> Columns | None:
        found = self._about(
            table,
            "SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = ",
            " AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
        )
        return self.columns(dict(found)) if found else None

    def describe(self, query: Sql, spelled: Iterable[str] = ()) -> Columns:
        """ADBC doesn't tell a result's lengths and scales, so psycopg asks, on a short connection of its own."""
        with psycopg.connect(self._settings, prepare_threshold=None) as connection:
            result = connection.execute(inlined([*query, " LIMIT 0"], _literal).encode())
            assert result.pgresult is not None
            fields = [
                (result.pgresult.ftype(place), result.pgresult.fmod(place)) for place in range(result.pgresult.nfields)
            ]
            types = connection.execute(
                "SELECT format_type(kind, modifier) FROM unnest(%s::oid[], %s::int[]) WITH ORDINALITY "
                "AS field (kind, modifier, place) ORDER BY place",
                [list(part) for part in zip(*fields, strict=True)],
            )
            names = [column.name for column in result.description or ()]
            if twice := [name for name in names if names.count(name) > 1]:
                raise InputError(f"Two columns of the query are named {twice[0]!r}.")
            return self.columns({name: sql_type for name, (sql_type,) in zip(names, types, strict=True)})

    def identity(self, table: str) -> str:
        found = self._about(
            table,
            "SELECT nspname || '.' || relname FROM pg_class c, pg_namespace n WHERE n.oid = relnamespace AND c.oid = ",
        )
        if found:
            return found[0][0]
        return ".".join([self.read(["SELECT current_schema()::text"])[0][0].as_py() or "", *table.split(".")][-2:])

    def view_definition(self, table: str) -> str | None:
        return self._about(table, "SELECT pg_get_viewdef(", ")")[0][0]

    def tables(self, schema: str | None) -> dict[str, bool]:
        """Those that the role may read. A partitioned table stands for its partitions."""
        self.execute(
            [
                "SELECT relname::text, relkind IN ('v', 'f') FROM pg_class c, pg_namespace n "
                "WHERE n.oid = relnamespace AND relkind IN ('r', 'p', 'm', 'v', 'f') AND NOT relispartition "
                "AND has_table_privilege(c.oid, 'SELECT') AND nspname = ",
                Bound(schema) if schema else "current_schema()",
            ]
        )
        return dict(self._cursor.fetchall())

    def type_for(self, arrow: pa.DataType) -> str:
        if pa.types.is_timestamp(arrow):
            return "timestamp with time zone" if arrow.tz else "timestamp without time zone"
        return next((name for matches, name in _TYPES if matches(arrow)), "text")

    @contextmanager
    def staged(self, rows: pa.Table) -> Iterator[str]:
        as_text = (pa.types.is_decimal, pa.types.is_null, pa.types.is_unsigned_integer, pa.types.is_time)
        fields = [
            (field.name, pa.string() if any(test(field.type) for test in as_text) else field.type)
            for field in rows.schema
        ]
        self._cursor.adbc_ingest("ebops_rows", rows.cast(pa.schema(fields)), temporary=True)
        yield "pg_temp.ebops_rows"
        self.execute(["DROP TABLE pg_temp.ebops_rows"])

    def exactly(self, text: str) -> str:
        return f'{text}::text COLLATE "C"'

    def shortened(self, name: str) -> str:
        return name.encode()[:_NAME_BYTES].decode(errors="ignore")

    def lock(self, table: str) -> None:
        name = Bound(f"ebops {table.rpartition('.')[2].casefold()}")
        self.read(["SELECT pg_advisory_xact_lock(hashtext(", name, "))::text"])

    def hold(self, table: str, keys: pa.Table, within: Sql) -> bool:
        # So that each of the writes that follow is judged, and not only the last.
        self.execute(["SET CONSTRAINTS ALL IMMEDIATE"])
        matching = self._matching(self.columns_of(table, keys.column_names), keys, within)
        with self.staged(numbered(keys.columns)) as staged:
            found: Sql = [f"SELECT FROM {self.name(table)} AS ebops_held, {staged} AS ebops_staged WHERE ", *matching]
            self.read(["SELECT count(*) FROM (", *found, " FOR NO KEY UPDATE OF ebops_held) AS held"])
        return True

    def wait_at_most(self, seconds: int) -> None:
        """A shorter limit that the role or the connection sets still holds."""
        shorter = f"least(nullif(reset_val::int, 0), {1000 * seconds})::text"
        self.read([f"SELECT set_config(name, {shorter}, true) FROM pg_settings WHERE name = 'lock_timeout'"])

    def constraints(self, table: str) -> list[Constraint]:
        self.execute(in_postgres(self.name(table)))
        return gathered(self._cursor.fetchall(), self.columns_of(table, ()))

    @staticmethod
    def plain_errors() -> AbstractContextManager[None]:
        return translated(_lasting, lambda error: getattr(error, "sqlstate", None) == _LOCK_NOT_AVAILABLE)

    @cached_property
    def _cursor(self) -> Cursor:
        """Begun on first use, so that `describe` doesn't wait for a second of a pool's connections."""
        for setting in _SETTINGS:
            self._idle_cursor.execute(setting)
        return self._idle_cursor

    def _about(self, table: str, before: str, after: str = "") -> list[tuple[Any, ...]]:
        self.execute([before, "to_regclass(", Bound(self.name(table)), ")", after])
        return self._cursor.fetchall()


def libpq_options() -> set[str]:
    """The names of all connection settings, as the installed client library lists them."""
    return {option.keyword.decode() for option in psycopg.pq.Conninfo.get_defaults()}


def _expressions(column: str, sql_type: str) -> list[str]:
    """A time is read as two columns, since Arrow has no infinite ones: the finite values, and the others as text."""
    if family(sql_type) in ("date", "timestamp"):
        return [
            f"CASE WHEN isfinite({column}) THEN {column} END",
            f"CASE WHEN NOT isfinite({column}) THEN {column}::text END",
        ]
    return [column if _ARROW_HOLDS.fullmatch(sql_type) else f"{column}::text"]


def _literal(value: Any) -> str:
    return Literal(value).as_string()


def _lasting(error: Exception) -> Exception | None:
    state = getattr(error, "sqlstate", None) or ""
    return error if state.startswith(LASTING_STATES) or "invalid connection option" in str(error) else None
