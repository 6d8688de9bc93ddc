"""The tables that a batch was read from, through any query or view, so that none of them is written to."""

import json
from collections.abc import Iterable

import pyarrow as pa
import sqlglot
from sqlglot import exp
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
from sqlglot.optimizer.scope import traverse_scope

from ebops.storage.warehouses.session import Session, beside
from ebops.storage.warehouses.sources import Source
from ebops.storage.warehouses.sql import inlined, with_parameters

_READ_FROM = b"ebops.read_from"


def noting_tables(rows: pa.Table, session: Session, source: Source) -> pa.Table:
    """The rows with a note of the tables that the source names, which an artifact keeps for the task that writes."""
    query = inlined(with_parameters(source.query or "", source.parameters or {}), lambda _: "NULL")
    names = [source.table] if source.table else _tables_in(query, session.dialect)
    return rows.replace_schema_metadata({_READ_FROM: json.dumps(names)})


def noted_tables(rows: pa.Table) -> list[str]:
    return json.loads((rows.schema.metadata or {}).get(_READ_FROM, "[]"))


def tables_behind(session: Session, tables: Iterable[str]) -> set[str]:
    """The identities of these tables, and of those that the views among them read. Functions are not looked into."""
    waiting, found = list(tables), set[str]()
    while waiting:
        if (identity := session.identity(table := waiting.pop())) not in found:
            found.add(identity)
            definition = session.column_types(table) and session.view_definition(table)
            inner = _tables_in(definition or "", session.dialect)
            # Databases differ in where a view looks for a name without a schema.
            waiting += [*inner, *(beside(table, name) for name in inner if "." not in name)]
    return found


def _tables_in(text: str, dialect: str) -> list[str]:
    try:
        statements = sqlglot.parse(text, dialect or None, error_level=sqlglot.ErrorLevel.IGNORE)
        scopes = [
            scope
            for statement in filter(None, statements)
            for scope in traverse_scope(normalize_identifiers(statement, dialect or None))
        ]
    except sqlglot.errors.SqlglotError:
        # The database is the judge of a query. What still protects its tables is that an output must be ebops' own.
        return []
    return [
        ".".join(part.name for part in table.parts)
        for scope in scopes
        for table in scope.sources.values()
        if isinstance(table, exp.Table) and isinstance(table.this, exp.Identifier)
    ]
