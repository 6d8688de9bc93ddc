"""SQLite, whose columns hold values of any type, and whose times are text."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from ebops.storage.warehouses.alchemy import AlchemySession
from ebops.storage.warehouses.constraints import Constraint, Line, gathered, generated_columns, in_sqlite
from ebops.storage.warehouses.session import TURN_PATIENCE_SECONDS
from ebops.storage.warehouses.sql import Bound, Columns, Sql
from ebops.storage.warehouses.types import moment_of

_UNTYPED = "BLOB"
_TRIGGER_EVENT = re.compile(
    r"\s(?:(?:INSERT|DELETE)\s+|(?P<update>UPDATE)\s+(?:OF\b(?P<columns>.*?)\s)?)ON\b", re.I | re.S
)


class SQLiteSession(AlchemySession):
    dialect, enforces_types = "sqlite", False
    # A table's own ON CONFLICT REPLACE would delete the row that is in the way.
    _update = "UPDATE OR ABORT"

    def __init__(self, connection: sa.Connection) -> None:
        super().__init__(connection)
        self._writing = False
        self.wait_at_most(TURN_PATIENCE_SECONDS)

    def column_types(self, table: str, spelled: Iterable[str] = ()) -> Columns | None:
        if (columns := super().column_types(table)) is None:
            return None
        # SQLAlchemy takes a strict table's ANY for NUMERIC, which would turn the text '007' into 7.
        schema, name = map(Bound, self.identity(table).split(".")[-2:])
        untyped = self._run(["SELECT name FROM pragma_table_info(", name, ", ", schema, ") WHERE upper(type) = 'ANY'"])
        return self.columns(columns | dict.fromkeys(untyped.scalars(), _UNTYPED))

    def identity(self, table: str) -> str:
        return super().identity(table).lower()

    def compare(self, column: str, sql_type: str, operator: str, value: Any) -> Sql:
        if (moment := moment_of(value)) is not None:
            return [f"julianday({column}) {operator} julianday(", Bound(str(moment)), ")"]
        return [f"{column} {operator} ", Bound(_forms(value, sql_type)[-1])]

    def among(self, column: str, sql_type: str, values: Sequence[Any]) -> Sql:
        """The values go as one JSON list, since a statement takes only so many parameters."""
        moments = [moment_of(value) for value in values]
        if "TIME" in sql_type and None not in moments:
            column, item, values = f"julianday({column})", "julianday(value)", moments
        else:
            # The plus lets the column's affinity convert each value, as it would a parameter.
            item, values = "+value", [form for value in values for form in _forms(value, sql_type)]
        return [f"{column} IN (SELECT {item} FROM json_each(", Bound(json.dumps(values, default=str)), "))"]

    def exactly(self, text: str) -> str:
        return f"{text} COLLATE BINARY"

    def lock(self, table: str) -> None:
        if not self._writing:
            self._writing = True
            self._connection.exec_driver_sql("BEGIN IMMEDIATE")

    def hold(self, table: str, keys: pa.Table, within: Sql) -> bool:
        self.lock(table)
        return True

    def wait_at_most(self, seconds: int) -> None:
        self._connection.exec_driver_sql(f"PRAGMA busy_timeout = {1000 * seconds}")

    def constraints(self, table: str) -> list[Constraint]:
        """Foreign keys count although this connection doesn't enforce them: their rows would lose their parents."""
        schema, name = self.identity(table).split(".")[-2:]
        catalogue = f"{self.quote(schema)}.sqlite_master"
        lines: list[Line] = list(self._run(in_sqlite(catalogue, schema, name)).tuples())
        triggers = f"SELECT name, sql FROM {catalogue} WHERE type = 'trigger' AND lower(tbl_name) = "
        for trigger, text in self._run([triggers, Bound(name)]).all():
            if (event := _TRIGGER_EVENT.search(text)) is None or event["update"]:
                lines.append(("trigger", f"trigger {trigger}", None, event["columns"] if event else None))
        lines += generated_columns(sa.inspect(self._connection), schema, name)
        return gathered(lines, self.columns_of(table, ()))

    def _inexact(self, values: Sequence[Any], sql_type: str) -> str | None:
        """A mix is read as floats or as text, and only a declared type turns each value back into what it was."""
        examples = {type(value): value for value in values if value is not None} if sql_type in (_UNTYPED, "") else {}
        if len(examples) > 1 and (sql_type == _UNTYPED or str in examples):
            return "has no type and mixes " + " with ".join(map(repr, examples.values()))
        return None

    def _bindable(self, column: pa.ChunkedArray) -> pa.ChunkedArray:
        as_text = pa.types.is_decimal(column.type) or pa.types.is_temporal(column.type)
        return column.cast(pa.string()) if as_text else column

    def _run(self, sql: Sql) -> sa.CursorResult[Any]:
        return super()._run([_storable(part) if isinstance(part, Bound) else part for part in sql])


def _storable(bound: Bound) -> Bound:
    return Bound(str(bound.value)) if isinstance(bound.value, date | Decimal) else bound


def _forms(value: Any, sql_type: str) -> list[Any]:
    """A column with no type doesn't convert a template's text, so the number that it spells is sought too."""
    for number in (int, float) if sql_type == _UNTYPED and isinstance(value, str) else ():
        with suppress(ValueError):
            if str(number(value)) == value:
                return [value, number(value)]
    return [value]
