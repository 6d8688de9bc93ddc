"""DuckDB, through its native Arrow interface."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import duckdb
import pyarrow as pa
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_random

from ebops.storage.warehouses.session import Bound, Session, Sql, StagingSession, render, with_sql_types

_LOCK_PATIENCE_SECONDS = 300
_EXISTS = """
    SELECT 1 FROM information_schema.tables
    WHERE lower(table_name) = lower($name)
      AND lower(table_schema) = lower(coalesce($schema, current_schema()))
      AND lower(table_catalog) IN (lower(coalesce($catalog, current_database())), 'temp')
"""
_ARROW_HOLDS = re.compile(
    r"BOOLEAN|U?(TINY|SMALL|BIG)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(\d+,\d+\)|VARCHAR|DATE|TIMESTAMP[A-Z_ ]*"
)


class DuckDBWarehouse:
    """Only one process can have a DuckDB file open, so each transaction has its own connection and waits its turn."""

    def __init__(self, connect: Callable[[], duckdb.DuckDBPyConnection]) -> None:
        self._connect = connect

    @contextmanager
    def transaction(self) -> Iterator[Session]:
        locked = retry_if_exception(lambda error: isinstance(error, duckdb.IOException) and "lock" in str(error))
        patiently = Retrying(
            retry=locked, stop=stop_after_delay(_LOCK_PATIENCE_SECONDS), wait=wait_random(0.05, 0.5), reraise=True
        )
        with closing(patiently(self._connect)) as connection:
            connection.execute("SET TimeZone = 'UTC'").begin()
            yield DuckDBSession(connection)
            connection.commit()


class DuckDBSession(StagingSession):
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection

    def execute(self, sql: Sql) -> None:
        self._run(sql)

    def read(self, sql: Sql) -> pa.Table:
        types = {name: sql_type for name, sql_type, *_ in self._run(["DESCRIBE ", *sql]).fetchall()}
        columns = (
            self.quote(name)
            if _ARROW_HOLDS.fullmatch(sql_type)
            else f"CAST({self.quote(name)} AS VARCHAR) AS {self.quote(name)}"
            for name, sql_type in types.items()
        )
        text, values = render([f"SELECT {', '.join(columns)} FROM (", *sql, ")"], lambda _: "?")
        return with_sql_types(self._connection.sql(text, params=values).to_arrow_table(), types)

    def column_types(self, table: str) -> dict[str, str] | None:
        # A failed DESCRIBE would abort the transaction, so the catalogue is asked first.
        catalog, schema, name = [None, None, *table.split(".")][-3:]
        if self._connection.execute(_EXISTS, {"catalog": catalog, "schema": schema, "name": name}).fetchone() is None:
            return None
        return {name: sql_type for name, sql_type, *_ in self._run([f"DESCRIBE {self.name(table)}"]).fetchall()}

    def type_for(self, arrow: pa.DataType) -> str:
        return (
            "DOUBLE"
            if pa.types.is_null(arrow)
            else str(self._connection.from_arrow(pa.table({"a": pa.nulls(0, arrow)})).types[0])
        )

    def stage(self, rows: pa.Table) -> str:
        self._connection.register("ebops_staged", rows)
        return "ebops_staged"

    def compare(self, column: str, sql_type: str, operator: str, value: Any) -> Sql:
        return [f"{self.quote(column)} {operator} CAST(", Bound(value), f" AS {sql_type})"]

    def lock(self, name: str) -> None:
        """The file's lock already keeps other processes out."""

    def _run(self, sql: Sql) -> duckdb.DuckDBPyConnection:
        return self._connection.execute(*render(sql, lambda _: "?"))
