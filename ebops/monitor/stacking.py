"""Partitions one under the other, although the table's columns may have changed between them."""

from collections.abc import Sequence

import pyarrow as pa

from ebops.storage.frames import as_text


def stacked(tables: Sequence[pa.Table], columns: Sequence[str] | None = None) -> pa.Table:
    """One under the other: these `columns`, or all that have values. One of types that don't mix becomes text."""
    tables = [without_empty_columns(table) for table in tables]
    for name in {name for table in tables for name in table.column_names}:
        try:
            having = [table.select([name]).schema for table in tables if name in table.column_names]
            pa.unify_schemas(having, promote_options="permissive")
        except pa.ArrowException:
            tables = [_with_text(table, name) for table in tables]
    rows = pa.concat_tables(tables, promote_options="permissive")
    empty = pa.nulls(len(rows), pa.float64())
    return (
        rows
        if columns is None
        else pa.table({name: rows[name] if name in rows.column_names else empty for name in columns})
    )


def without_empty_columns(rows: pa.Table) -> pa.Table:
    return rows.drop_columns([name for name in rows.column_names if rows[name].null_count == len(rows)])


def _with_text(rows: pa.Table, name: str) -> pa.Table:
    if name not in rows.column_names:
        return rows
    return rows.set_column(rows.column_names.index(name), name, as_text(rows[name]))
