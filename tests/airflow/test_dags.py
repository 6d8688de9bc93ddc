"""The demo and the example DAGs, through Airflow itself."""

import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing, redirect_stdout
from io import StringIO
from pathlib import Path

import duckdb
import pandas as pd
import pytest

import ebops
from ebops_airflow.demo import main, weather
from ebops_airflow.demo.local_airflow import LocalAirflow
from tests.support.manual import PAGES, blocks, write_readings

DAGS = Path(__file__).parents[2] / "dags"
GIVEN = weather.damaged(weather.true_weather(), 0)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    out = tmp_path_factory.mktemp("demo")
    with redirect_stdout(StringIO()) as screen:
        assert main.main(["--out", str(out)]) == 0
    (out / "screen").write_text(screen.getvalue())
    return out


def query(out, sql):
    with duckdb.connect(out / "warehouse.duckdb") as connection:
        return connection.execute("SET TimeZone = 'UTC'").execute(sql).df()


def airflow_for(out, dags):
    connection = json.dumps({"conn_type": "duckdb", "host": str(out / "warehouse.duckdb")})
    settings = {"AIRFLOW_CONN_WAREHOUSE": connection, "AIRFLOW_VAR_EBOPS_ARTIFACT_PATH": str(out / "artifacts")}
    return LocalAirflow(out / "airflow", dags, settings)


def test_the_demo_prints_one_screen_for_each_act(out):
    screen, second = (out / "screen").read_text().split("Second act")
    assert max(len(act.splitlines()) for act in (screen, second)) < 40
    restored, damaged, kept, sound = (
        int(count.replace(",", "")) for count in re.findall(r"[\d,]*\d", second.splitlines()[-1])
    )
    assert (restored > 0.98 * damaged, kept) == (True, sound)
    assert "a filter that dropped the 114 rows where dep_time is empty" in second
    for words in ("Damage injected", "May: clean", "481 of 481 left alone", "7 were skipped"):
        assert words in screen
    assert re.search(r"1[89] of 19 restored.* 0 wrongly changed", screen)
    assert "Of 622 rows" in (out / "report.html").read_text()


def test_the_dag_and_the_api_agree(out):
    options = {"feature_columns": weather.FEATURES, "label_columns": weather.LABELS, "swap_columns": weather.SWAPPED}
    months = (GIVEN[GIVEN["observed_at"].dt.month == month] for month in (4, 5))
    expected = pd.concat(
        [ebops.repair(month, **options, id_column="id", order_by="observed_at").table for month in months],
        ignore_index=True,
    )
    written = query(out, "FROM weather_repaired ORDER BY id").astype(expected.dtypes)
    pd.testing.assert_frame_equal(written, expected, check_exact=True)


@pytest.mark.slow
def test_monitoring_announces_a_fault_and_a_reviewed_patch_can_be_undone(out):
    airflow = airflow_for(out, DAGS)
    before, published = (query(out, f"FROM {table} ORDER BY id") for table in ("weather", "weather_repaired"))
    faulty, clean, review, clean_review = airflow.run(
        {"dag_id": "monitor_weather", "date": "2013-04-30T23:59Z"},
        {"dag_id": "monitor_weather", "date": "2013-06-01T00:00Z"},
        {"dag_id": "review_weather", "date": "2024-01-01T00:00Z", "mark_success_pattern": "approve"},
        {
            "dag_id": "review_weather",
            "date": "2024-01-02T00:00Z",
            "run_conf": {"start": "2013-05-01", "end": "2013-06-01"},
        },
    )
    assert (clean_review["state"], clean_review["tasks"]["approve"]) == ("success", "skipped")
    assert [run["tasks"]["announce"] for run in (faulty, clean)] == ["success", "skipped"]
    assert [run["state"] for run in (faulty, clean)] == ["failed", "success"]
    assert query(out, "SELECT outcome FROM ebops_runs WHERE output_table = '' ORDER BY run_id")["outcome"].tolist() == [
        "faulty",
        "clean",
    ]
    with closing(sqlite3.connect(out / "airflow" / "airflow.db")) as metadata:
        [(extra,)] = metadata.execute("SELECT extra FROM asset_event WHERE source_task_id = 'announce'").fetchall()
        labels = dict(
            metadata.execute(
                "SELECT task_id, rendered_map_index FROM task_instance WHERE run_id = ?", [faulty["run_id"]]
            )
        )
    assert labels["check"] == "2013-04: faulty (unlabeled, shuffled, scrambled)"
    assert labels["alarm"].startswith("weather, observed_at 2013-04-01 to 2013-05-01: This batch of 622 rows has")
    assert json.loads(extra)["partition"]["observed_at"]["start"].startswith("2013-04-01")
    assert review["state"] == "success"
    pd.testing.assert_frame_equal(query(out, "FROM weather_repaired ORDER BY id"), published)
    assert (
        query(out, "FROM weather ORDER BY id")["jfk_temp"] != weather.true_weather()["jfk_temp"]
    ).sum() <= 1  # of 19
    airflow.run(
        {
            "dag_id": "undo_weather",
            "date": "2024-01-01T00:00Z",
            "run_conf": {"run_id": review["run_id"]},
        }
    )
    pd.testing.assert_frame_equal(query(out, "FROM weather ORDER BY id"), before)
    assert query(out, "SELECT count(*) = count(DISTINCT id) FROM weather_reviewed").iloc[0, 0]


def test_a_dag_file_loads_neither_the_numerics_nor_great_expectations():
    code = "import runpy, sys; [runpy.run_path(path) for path in sys.argv[1:]]; "
    code += "print({'numba', 'scipy', 'great_expectations'} & set(sys.modules))"
    assert subprocess.run(
        [sys.executable, "-c", code, *DAGS.glob("*.py")], capture_output=True, text=True, check=True
    ).stdout.endswith("set()\n")


@pytest.mark.slow
def test_the_manuals_dags_run(out, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_readings()
    (tmp_path / "manual.py").write_text(
        "\n".join(code for page in PAGES for code in blocks(page, "python") if "DAG(" in code)
    )
    query(out, "CREATE TABLE readings AS FROM 'readings.csv'")
    airflow, day = airflow_for(out, tmp_path), {"date": "2026-01-01T00:00Z"}
    monitored, patched = airflow.run({"dag_id": "monitor_readings", **day}, {"dag_id": "patch_readings", **day})
    assert (monitored["state"], patched["state"]) == ("failed", "success")
    assert query(out, "SELECT outcome FROM ebops_runs WHERE run_id LIKE 'monitor_readings/%'").iloc[0, 0] == "faulty"
    assert query(out, "FROM readings WHERE low > high").empty
    runs = airflow.run(
        {"dag_id": "undo_readings", "run_conf": {"run_id": patched["run_id"]}, **day},
        *({"dag_id": name, **day} for name in ("repair_readings", "single_operators", "in_a_task")),
    )
    assert [run["state"] for run in runs] == ["success"] * 4
    assert len(query(out, "FROM unscrambled_changes")) == 20  # the undo had put the ten swaps back
    for page in PAGES:
        for statement in blocks(page, "sql"):
            query(out, statement)
    for table in ("readings_repaired", "labelled"):
        assert query(out, f"SELECT count(*) FROM {table} WHERE abs(lab_a - sensor_a) < 0.1").iloc[0, 0] >= 398
    assert query(out, "FROM readings WHERE low > high").empty


TASKFLOW = """
import os

import pandas as pd
from airflow.sdk import DAG, task

from ebops_airflow import RepairOperator, repair_batch

OUT = os.path.dirname(__file__)
defaults = {"id_column": "id", "seed": 1, "ordered": ["low", "high"], "artifact_path": f"{OUT}/artifacts"}

with DAG("taskflow", default_args=defaults, params={"last": 300}, render_template_as_native_obj=True):

    @task
    def rows():
        return pd.read_csv(f"{OUT}/readings.csv")

    @task
    def columns():
        return ["low", "high"]

    @task
    def inside(frame):
        result = repair_batch(frame, swap_columns=["low", "high"], **defaults)
        result.table.to_parquet(f"{OUT}/inside.parquet")

    frame, names = rows(), columns()
    inside(frame)
    RepairOperator(task_id="frame", table=frame, swap_columns=names, output_table=f"{OUT}/frame.parquet")
    RepairOperator(
        task_id="query", conn_id="warehouse", query="SELECT * FROM given WHERE id < :last",
        parameters={"last": "{{ params.last }}"}, swap_columns=names, output_table=f"{OUT}/query.parquet",
    )
"""


@pytest.mark.slow
def test_taskflow_with_native_templates_and_no_logical_date(out, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_readings()
    (tmp_path / "taskflow.py").write_text(TASKFLOW)
    query(out, "CREATE TABLE given AS FROM 'readings.csv'")
    [run] = airflow_for(out, tmp_path).run({"dag_id": "taskflow", "date": None})
    assert run["state"] == "success"
    for name, last in (("inside", 399), ("frame", 399), ("query", 299)):
        written = pd.read_parquet(f"{name}.parquet")
        assert (written["id"].max(), (written["low"] > written["high"]).sum()) == (last, 0)
    assert len(list(tmp_path.glob("artifacts/taskflow/*/*/report.html"))) == 3
