"""The small interface that every warehouse implements. SQL is built from quoted names and bound values only."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

import pyarrow as pa

from ebops.errors import StorageError

_SQL_TYPE = b"ebops.sql_type"


@dataclass(frozen=True)
class Bound:
    """A value that reaches the database apart from the statement."""

    value: Any


Sql = list[str | Bound]


class Session(ABC):
    """One transaction. Tables are named as `table` or `schema.table`."""

    @abstractmethod
    def execute(self, sql: Sql) -> None: ...

    @abstractmethod
    def read(self, sql: Sql) -> pa.Table:
        """A query's rows. A type that Arrow would alter comes as text, and `sql_type_of` tells what it was."""

    @abstractmethod
    def column_types(self, table: str) -> dict[str, str] | None:
        """Each column's SQL type, or None if there is no such table."""

    @abstractmethod
    def type_for(self, arrow: pa.DataType) -> str:
        """The SQL type in which to store a column that has none yet."""

    @abstractmethod
    def insert(self, table: str, rows: pa.Table) -> None: ...

    @abstractmethod
    def update(self, table: str, keys: Sequence[str], rows: pa.Table) -> None:
        """Set the other columns of `rows` where the `keys` match."""

    @abstractmethod
    def compare(self, column: str, sql_type: str, operator: str, value: Any) -> Sql:
        """`column <operator> value`, where the value may be text for a number or a time."""

    @abstractmethod
    def lock(self, name: str) -> None:
        """Wait until no other ebops transaction holds this name, and hold it to the end of this one."""

    def for_update(self, table: str) -> str:
        """Keep others from changing `table`, now or through the returned ending of a SELECT."""
        return ""

    def quote(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def name(self, table: str) -> str:
        return ".".join(map(self.quote, table.split(".")))

    def names(self, columns: Iterable[str]) -> str:
        return ", ".join(map(self.quote, columns))

    def create(self, table: str, schema: pa.Schema) -> None:
        """Create the table if it is missing. If it is there, it must have these columns, with their SQL types."""
        found = self.column_types(table)
        if found is None:
            columns = ", ".join(f"{self.quote(f.name)} {sql_type_of(f) or self.type_for(f.type)}" for f in schema)
            self.execute([f"CREATE TABLE {self.name(table)} ({columns})"])
            return
        problems = [f"has no column {name!r}" for name in schema.names if name not in found]
        problems += [f"has a column {name!r} that the batch lacks" for name in found if name not in schema.names]
        problems += [
            f"stores {field.name!r} as {found[field.name]}, not {sql_type_of(field)}"
            for field in schema
            if field.name in found and sql_type_of(field) not in ("", found[field.name])
        ]
        if problems:
            raise StorageError(f"Table {table!r} {problems[0]}. Alter it to match, or write to a new table.")


class Warehouse(Protocol):
    def transaction(self) -> AbstractContextManager[Session]:
        """A short-lived session that commits at the end of the block, or rolls back if that raises."""


class StagingSession(Session):
    """For databases that load Arrow into a temporary table, from which one statement casts and writes it."""

    @abstractmethod
    def stage(self, rows: pa.Table) -> str:
        """The quoted name of a temporary table that holds `rows`."""

    def insert(self, table: str, rows: pa.Table) -> None:
        casts, target = (
            ", ".join(self._casts(table, rows).values()),
            f"{self.name(table)} ({self.names(rows.column_names)})",
        )
        self.execute([f"INSERT INTO {target} SELECT {casts} FROM {self.stage(rows)} AS staged"])

    def update(self, table: str, keys: Sequence[str], rows: pa.Table) -> None:
        casts = self._casts(table, rows)
        sets = ", ".join(f"{self.quote(name)} = {cast}" for name, cast in casts.items() if name not in keys)
        match = " AND ".join(f"target.{self.quote(name)} = {casts[name]}" for name in keys)
        self.execute(
            [f"UPDATE {self.name(table)} AS target SET {sets} FROM {self.stage(rows)} AS staged WHERE {match}"]
        )

    def _casts(self, table: str, rows: pa.Table) -> dict[str, str]:
        types = self.column_types(table) or {}
        return {name: f"CAST(staged.{self.quote(name)} AS {types[name]})" for name in rows.column_names}


def render(sql: Sql, placeholder: Callable[[int], str]) -> tuple[str, list[Any]]:
    """The statement's text with a placeholder for each value, numbered from 1, and the values."""
    text, values = "", []
    for part in sql:
        if isinstance(part, Bound):
            values.append(part.value)
        text += placeholder(len(values)) if isinstance(part, Bound) else part
    return text, values


def joined(word: str, parts: Iterable[Sql]) -> Sql:
    sql: Sql = []
    for part in parts:
        sql += [f" {word} " if sql else "", "(", *part, ")"]
    return sql


def sql_type_of(field: pa.Field) -> str:
    return (field.metadata or {}).get(_SQL_TYPE, b"").decode()


def with_sql_types(table: pa.Table, types: Mapping[str, str]) -> pa.Table:
    fields = [
        pa.field(field.name, field.type, metadata={_SQL_TYPE: types.get(field.name, "")}) for field in table.schema
    ]
    return pa.Table.from_arrays(table.columns, schema=pa.schema(fields))
