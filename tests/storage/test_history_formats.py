"""The history tables of every version undo and take new runs. Never rewrite a fixture: add one for a new version."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from airflow.sdk.exceptions import AirflowFailException

from ebops.formats import history
from ebops_airflow import ApplyChangesOperator, RepairOperator, UndoChangesOperator
from tests.support.repairs import quick_on, rows_of
from tests.support.tasks import execute

FIXTURES = Path(__file__).parents[1] / "fixtures"
GIVEN = pd.read_parquet(FIXTURES / "format-1" / "given.parquet")
TABLES = {"conn_id": "warehouse", "table": "readings", "output_table": "repaired", "id_column": "id"}
COLUMNS = {"feature_columns": ["u0", "u1", "u2"], "label_columns": ["v0", "v1", "v2"], "swap_columns": ["low", "high"]}
DTYPES = {"BIGINT": "Int64", "DOUBLE": "Float64", "BOOLEAN": "boolean", "TEXT": "string"}


def stored(version):
    path = FIXTURES / f"format-{version}" / "warehouse.sqlite"
    with closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as file:
        return {
            name: pd.read_sql(f"SELECT * FROM {name}", file).astype(
                {column: DTYPES[kind] for _, column, kind, *_ in file.execute(f"PRAGMA table_info({name})")}
            )
            for (name,) in file.execute("SELECT name FROM sqlite_master").fetchall()
        }


def restore(database, version):
    for name, rows in (tables := stored(version)).items():
        if "patched_table" in rows:
            with database.transaction() as session:
                rows = rows.assign(patched_table=session.identity("readings"))
        database.load(name, rows)
    return tables


@quick_on("sqlite")
@pytest.mark.parametrize("version", [1, 2])
def test_an_earlier_patch_is_undone_and_its_tables_take_a_new_run(database, tmp_path, version):
    before = restore(database, version)
    assert execute(UndoChangesOperator(task_id="undo", **TABLES))["undone_cells"] == len(before["repaired_applied"])
    pd.testing.assert_frame_equal(database.read("readings").astype(GIVEN.dtypes), GIVEN)
    execute(RepairOperator(task_id="again", artifact_path=str(tmp_path), **TABLES, **COLUMNS), "second")
    assert execute(ApplyChangesOperator(task_id="apply", **TABLES), "second")["applied_groups"] >= 15
    assert rows_of("ebops_runs", "run_id", "format_version") == [("dag/first", version), ("dag/second", 2)]
    assert len(database.read("repaired_changes", "row_id").query("run_id == 'dag/first'")) == len(
        before["repaired_changes"]
    )
    with database.transaction() as session:
        for name, rows in before.items():
            assert set(rows) <= set(session.column_types(name))
        assert list(session.column_types("ebops_runs")) == history.RUNS.names
        assert list(session.column_types("repaired_applied")) == history.APPLIED.names


def test_todays_columns_are_those_of_the_latest_fixture():
    tables = stored(history.HISTORY_VERSION)
    names = ("ebops_runs", "repaired_changes", "repaired_applied", "repaired_proposals")
    for name, schema in zip(names, (history.RUNS, history.CHANGES, history.APPLIED, history.PROPOSALS), strict=True):
        assert list(tables[name]) == schema.names


def test_a_journal_that_names_no_table_is_not_undone_on_a_copy(duck):
    restore(duck, 1)
    duck.run("CREATE TABLE backup AS FROM readings")
    with pytest.raises(AirflowFailException, match="patched 'readings', not 'backup'"):
        execute(UndoChangesOperator(task_id="undo", **TABLES | {"table": "backup"}))


def test_rows_of_a_later_version_are_refused(duck):
    restore(duck, 2)
    duck.run("UPDATE repaired_applied SET format_version = 3")
    with pytest.raises(AirflowFailException, match="Upgrade ebops"):
        execute(UndoChangesOperator(task_id="undo", **TABLES))
