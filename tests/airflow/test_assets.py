"""Assets, as Airflow's DAG processing stores them and its tasks announce them."""

import json
import sqlite3
from contextlib import closing

import duckdb
import pytest

from ebops_airflow.demo.local_airflow import LocalAirflow
from tests.support.tables import faulty_batch

pytestmark = pytest.mark.slow
PRODUCER = """
from pathlib import Path

from airflow.sdk import DAG, Asset

from ebops_airflow import CheckBatchOperator, UnscrambleColumnsOperator

HERE = Path(__file__).parent
SWAPS = {"swap_columns": ["low", "high"], "id_column": "id", "artifact_path": f"{HERE}/artifacts"}
FILE = {"table": f"{HERE}/in.csv", **SWAPS}

with DAG("producer"):
    for name in ("named", "plain", "by_helper", "unclaimed"):
        UnscrambleColumnsOperator(task_id=name, output_table=f"{HERE}/{name}.csv", **FILE)
    own = Asset("own outlet", f"file://{HERE}/own.csv")
    UnscrambleColumnsOperator(task_id="own", output_table=f"{HERE}/own.csv", outlets=[own], **FILE)
    UnscrambleColumnsOperator(task_id="table", conn_id="warehouse", table="given", output_table="out", **SWAPS)
    CheckBatchOperator(task_id="gate", conn_id="warehouse", table="given", output_table="gated", **SWAPS)
"""
USERS = """
from pathlib import Path

from airflow.sdk import DAG, Asset, task

from ebops_airflow import table_asset

HERE = Path(__file__).parent

with DAG("loader"):
    task(lambda: None, task_id="load", outlets=[Asset("raw file", f"file://{HERE}/in.csv"), Asset("given", "x-db://given")])()

for name, asset in {
    "named": Asset("clean file", f"file://{HERE}/named.csv"),
    "plain": Asset(f"file://{HERE}/plain.csv"),
    "by_helper": table_asset(None, f"{HERE}/by_helper.csv"),
    "table": table_asset("warehouse", "out"),
    "gated": table_asset("warehouse", "gated"),
}.items():
    with DAG(f"after_{name}", schedule=[asset], is_paused_upon_creation=False) as dag:
        task(lambda: None, task_id="use")()
    globals()[name] = dag
"""


def test_a_users_own_assets_stay_active_and_hear_of_what_was_written_and_of_nothing_else(tmp_path):
    def stored(query):
        with closing(sqlite3.connect(airflow.home / "airflow.db")) as metadata:
            return metadata.execute(query).fetchall()

    (dags := tmp_path / "dags").mkdir()
    faulty_batch(150)[1].to_csv(dags / "in.csv", index=False)
    with duckdb.connect(tmp_path / "warehouse.duckdb") as connection:
        connection.execute("CREATE TABLE given AS FROM read_csv(?)", [str(dags / "in.csv")])
    warehouse = json.dumps({"conn_type": "duckdb", "host": str(tmp_path / "warehouse.duckdb")})
    airflow = LocalAirflow(tmp_path / "airflow", dags, {"AIRFLOW_CONN_WAREHOUSE": warehouse})
    airflow.migrate()
    # The first to declare a URI keeps it, so ebops comes first.
    for name, code in (("producer", PRODUCER), ("users", USERS)):
        (dags / f"{name}.py").write_text(code)
        airflow.python("-m", "airflow", "dags", "reserialize")
    assert stored("SELECT name, uri FROM asset EXCEPT SELECT name, uri FROM asset_active") == []

    loader, producer = airflow.run({"dag_id": "loader", "date": None}, {"dag_id": "producer", "date": None})
    assert loader["state"] == "success"
    assert [name for name, state in producer["tasks"].items() if state != "success"] == ["gate"]
    events = stored("SELECT source_task_id, extra FROM asset_event WHERE source_dag_id = 'producer' ORDER BY 1")
    assert [name for name, _ in events] == ["by_helper", "named", "own", "plain", "table"]
    assert {json.loads(extra)["run_id"] for _, extra in events} == {f"producer/{producer['run_id']}"}
    queued = stored("SELECT target_dag_id FROM asset_dag_run_queue ORDER BY 1")
    assert queued == [(f"after_{name}",) for name in ("by_helper", "named", "plain", "table")]
