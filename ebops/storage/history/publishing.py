"""Write a run's outputs to a warehouse: all of them or none."""

from collections.abc import Mapping

import pandas as pd
import pyarrow as pa

from ebops.errors import InputError, StorageError
from ebops.formats.envelope import FORMAT_VERSION
from ebops.storage.history.outputs import RUNS, Outputs, RunKey
from ebops.storage.warehouses.partitions import Partition, where
from ebops.storage.warehouses.session import Session, Sql, Warehouse

_RUNS_IN_A_TREND = 60


def publish(warehouse: Warehouse, key: RunKey, outputs: Outputs) -> None:
    """Replace the partition in the output table, and this run's own rows in the history tables."""
    output, log = key.output_table, f"{key.output_table}_changes"
    if output.casefold() == key.source_table.casefold():
        raise InputError(
            "output_table must not be the source. ApplyChangesOperator patches a source, and can be undone."
        )
    tables = {output: outputs.rows, log: key.stamped(outputs.changes, revision=1)}
    if outputs.leftover is not None:
        tables[f"{output}_leftover"] = key.stamped(outputs.leftover, "ebops_")
    create(warehouse, {name: rows.schema for name, rows in tables.items()} | {_runs_table(key): RUNS})
    own = {"run_id": key.run_id, "part": key.part}
    with warehouse.transaction() as session:
        session.lock(f"{output} {key.part}")
        # A log that was applied stays, and this try's becomes the next revision.
        applied = max(
            select(session, f"{output}_applied", own, "DISTINCT revision").to_pydict().get("revision", []), default=0
        )
        tables[log] = key.stamped(outputs.changes, revision=applied + 1)
        replaced: dict[str, Partition] = {
            output: key.partition,
            log: own | {"revision": {"start": applied + 1}},
            f"{output}_leftover": {f"ebops_{name}": value for name, value in own.items()},
        }
        for name, rows in tables.items():
            delete(session, name, replaced[name])
            session.insert(name, rows)
        _record(session, key, key.history_line(outputs.summary, len(outputs.changes)))


def record_check(warehouse: Warehouse, key: RunKey, summary: dict[str, object]) -> None:
    create(warehouse, {_runs_table(key): RUNS})
    with warehouse.transaction() as session:
        session.lock(f"{key.source_table} {key.part}")
        _record(session, key, key.history_line(summary, 0))


def read_history(warehouse: Warehouse, key: RunKey) -> pd.DataFrame:
    """The latest runs on the same tables, the oldest first."""
    same = {"source_table": key.source_table, "output_table": key.output_table}
    columns = [name for name in RUNS.names if name != "summary"]
    with warehouse.transaction() as session:
        lines = select(session, _runs_table(key), same, session.names(columns))
    return lines.to_pandas().reindex(columns=columns).sort_values("recorded_at").tail(_RUNS_IN_A_TREND)


def create(warehouse: Warehouse, schemas: Mapping[str, pa.Schema]) -> None:
    """In a transaction of its own, because some databases commit whatever came before a CREATE."""
    with warehouse.transaction() as session:
        session.lock("create")
        for name, schema in schemas.items():
            session.create(name, schema)


def select(session: Session, table: str, rows: Partition, what: str = "*") -> pa.Table:
    """Rows of a history table; no columns if there is no such table."""
    if (types := session.column_types(table)) is None:
        return pa.table({})
    found = session.read([f"SELECT {what} FROM {session.name(table)}", *where(session, types, rows)])
    if (
        "format_version" in found.column_names
        and max(found["format_version"].unique().to_pylist(), default=0) > FORMAT_VERSION
    ):
        raise StorageError(f"Table {table!r} has rows in a later format. Upgrade ebops to read them.")
    return found


def delete(session: Session, table: str, rows: Partition) -> None:
    sql: Sql = [f"DELETE FROM {session.name(table)}", *where(session, session.column_types(table) or {}, rows)]
    session.execute(sql)


def runs_table_beside(table: str) -> str:
    return ".".join([*table.split(".")[:-1], "ebops_runs"])


def _runs_table(key: RunKey) -> str:
    return runs_table_beside(key.output_table or key.source_table)


def _record(session: Session, key: RunKey, line: pa.Table) -> None:
    same = {"run_id": key.run_id, "part": key.part, "source_table": key.source_table, "output_table": key.output_table}
    delete(session, _runs_table(key), same)
    session.insert(_runs_table(key), line)
