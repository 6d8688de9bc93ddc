"""A DuckDB warehouse, and an Airflow that knows it and some of the demo's DAGs."""

import json
from collections.abc import Iterable, Mapping
from importlib.resources import files
from pathlib import Path

import duckdb
import pandas as pd

from ebops_airflow.demo.local_airflow import LocalAirflow

DATABASE = "warehouse.duckdb"


def prepare(out: Path, tables: Mapping[str, pd.DataFrame], dag_ids: Iterable[str], **settings: str) -> LocalAirflow:
    (dags := out / "airflow" / "dags").mkdir(parents=True, exist_ok=True)
    for dag_id in dag_ids:
        (dags / f"{dag_id}.py").write_bytes(files(__package__).joinpath(f"{dag_id}.py").read_bytes())
    with duckdb.connect(out / DATABASE) as connection:
        for name, rows in tables.items():
            connection.register("given", rows).execute(f"CREATE OR REPLACE TABLE {name} AS SELECT * FROM given")
    settings |= {
        "AIRFLOW_CONN_WAREHOUSE": json.dumps({"conn_type": "duckdb", "host": str(out / DATABASE)}),
        "AIRFLOW_VAR_EBOPS_ARTIFACT_PATH": str(out / "artifacts"),
    }
    return LocalAirflow(out / "airflow", dags, settings)
