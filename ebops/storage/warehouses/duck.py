"""DuckDB, through its native Arrow interface."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager

import duckdb
import pyarrow as pa
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_random

from ebops.storage.warehouses.constraints import Constraint, gathered, in_duckdb
from ebops.storage.warehouses.session import TURN_PATIENCE_SECONDS, Session, StagingSession, translated
from ebops.storage.warehouses.sql import Bound, Columns, Sql, render
from ebops.storage.warehouses.types import table_of

_LASTING = (duckdb.ProgrammingError, duckdb.DataError, duckdb.IntegrityError, duckdb.NotSupportedError)
_ARROW_HOLDS = re.compile(
    r"BOOLEAN|U?(TINY|SMALL|BIG)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(\d+,\d+\)|VARCHAR|DATE|TIMESTAMP[A-Z_ ]*"
)
_SPARING_MEMORY = "800MB"
_NESTED = re.compile(r"STRUCT|MAP|UNION|VARIANT|.*\]$")


class DuckDBWarehouse:
    """Only one process can have a DuckDB file open, so each transaction has its own connection and waits its turn."""

    def __init__(self, connect: Callable[[], duckdb.DuckDBPyConnection]) -> None:
        self._connect = connect

    @contextmanager
    def transaction(self) -> Iterator[Session]:
        locked = retry_if_exception(lambda error: isinstance(error, duckdb.IOException) and "lock" in str(error))
        patiently = Retrying(
            retry=locked, stop=stop_after_delay(TURN_PATIENCE_SECONDS), wait=wait_random(0.05, 0.5), reraise=True
        )
        with closing(patiently(self._connect)) as connection, DuckDBSession.plain_errors():
            connection.execute("SET TimeZone = 'UTC'").begin()
            yield DuckDBSession(connection)
            connection.commit()


class DuckDBSession(StagingSession):
    dialect, validates_old_rows = "duckdb", True

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection

    def execute(self, sql: Sql) -> int:
        counts = self._run(sql).fetchall()
        return counts[0][0] if counts else -1

    def read(self, sql: Sql) -> pa.Table:
        text, values = render(sql, lambda _: "?")
        return self._connection.sql(text, params=values).to_arrow_table()

    def select(self, columns: Columns, rest: Sql) -> pa.Table:
        texts = {name: _as_text(columns.quoted[name], columns[name]) for name in columns}
        named = (
            f"{columns.quoted[name] if _ARROW_HOLDS.fullmatch(columns[name]) else texts[name]} AS {self.quote(name)}"
            for name in columns
        )
        rows, inexact = self.read([f"SELECT {', '.join(named)}", *rest]), {}
        for name in (name for name in columns if _NESTED.match(columns[name])):
            again = self.cast("text", columns[name]).replace("CAST(", "TRY_CAST(", 1)
            both: Sql = [f"SELECT {columns.quoted[name]} AS value, {texts[name]} AS text", *rest]
            lost = self._run(
                ["SELECT text FROM (", *both, f") WHERE {again} IS DISTINCT FROM value LIMIT 1"]
            ).fetchall()
            if lost:
                inexact[name] = f"holds {lost[0][0]!r}"
        return table_of(rows, columns, inexact)

    def column_types(self, table: str, spelled: Iterable[str] = ()) -> Columns | None:
        # A failed DESCRIBE would abort the transaction, so the catalogue is asked first.
        return None if self._entry("tables", "1", table) is None else self.describe([f"FROM {self.name(table)}"])

    def describe(self, query: Sql, spelled: Iterable[str] = ()) -> Columns:
        return self.columns({name: sql_type for name, sql_type, *_ in self._run(["DESCRIBE ", *query]).fetchall()})

    def identity(self, table: str) -> str:
        catalog, schema, name = self._parts(table)
        return f"{schema}.{name}" if catalog == self._parts(name)[0] else f"{catalog}.{schema}.{name}"

    def view_definition(self, table: str) -> str | None:
        return self._entry("views", "view_definition", table)

    def tables(self, schema: str | None) -> dict[str, bool]:
        catalog, schema, _ = self._parts(f"{schema}._" if schema else "_")
        listing = "SELECT table_name, table_type = 'VIEW' FROM information_schema.tables WHERE lower(table_schema) = "
        return dict(self._run([listing, Bound(schema), " AND lower(table_catalog) = ", Bound(catalog)]).fetchall())

    def type_for(self, arrow: pa.DataType) -> str:
        if pa.types.is_null(arrow):
            return "DOUBLE"
        return str(self._connection.from_arrow(pa.table({"a": pa.nulls(0, arrow)})).types[0])

    @contextmanager
    def staged(self, rows: pa.Table) -> Iterator[str]:
        self._connection.register("ebops_rows", rows)
        yield "ebops_rows"

    def cast(self, expression: str, sql_type: str) -> str:
        return super().cast(f"CAST({expression} AS JSON)" if "UNION(" in sql_type else expression, sql_type)

    def exactly(self, text: str) -> str:
        return f"decode(encode({text}))"

    def lock(self, table: str) -> None:
        """The file's lock already keeps other processes out."""

    def hold(self, table: str, keys: pa.Table, within: Sql) -> bool:
        return True

    def spare_memory(self) -> None:
        self._connection.execute(f"SET memory_limit = '{_SPARING_MEMORY}'")

    def constraints(self, table: str) -> list[Constraint]:
        """DuckDB's foreign keys never cascade."""
        return gathered(self._run(in_duckdb(*self._parts(table))).fetchall(), self.columns_of(table, ()))

    @staticmethod
    def plain_errors() -> AbstractContextManager[None]:
        return translated(lambda error: error if isinstance(error, _LASTING) else None)

    def _parts(self, table: str) -> tuple[str, str, str]:
        """The catalogue, schema and name, in lower case. In `a.b`, `a` may be a catalogue."""
        *given, name = table.lower().split(".")
        [(catalog, schema, catalogs)] = self._connection.execute(
            "SELECT lower(current_database()), lower(current_schema()), list(lower(database_name)) "
            "FROM duckdb_databases()"
        ).fetchall()
        if len(given) == 1:
            given = [given[0], schema] if given[0] in catalogs else [catalog, given[0]]
        return (*(given[-2:] or [catalog, schema]), name)  # type: ignore[return-value]

    def _entry(self, listing: str, what: str, table: str) -> str | None:
        catalog, schema, name = map(Bound, self._parts(table))
        place: Sql = ["lower(table_schema) = ", schema, " AND lower(table_catalog) IN ('temp', ", catalog, ")"]
        query: Sql = [f"SELECT {what} FROM information_schema.{listing} WHERE lower(table_name) = ", name, " AND "]
        found = self._run([*query, *place]).fetchall()
        return found[0][0] if found else None

    def _run(self, sql: Sql) -> duckdb.DuckDBPyConnection:
        return self._connection.execute(*render(sql, lambda _: "?"))


def _as_text(column: str, sql_type: str) -> str:
    """A union's plain text doesn't say which member it is, and its JSON does."""
    return f"CAST({f'to_json({column})' if 'UNION(' in sql_type else column} AS VARCHAR)"
