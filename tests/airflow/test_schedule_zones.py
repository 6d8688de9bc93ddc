"""On a column of dates, a run's data interval means the days that it has in the schedule's own zone."""

import json

import duckdb
import pandas as pd
import pendulum
import pytest
from airflow.sdk import DAG
from airflow.timetables.interval import CronDataIntervalTimetable

from ebops_airflow import CheckBatchOperator
from ebops_airflow.demo.local_airflow import LocalAirflow
from tests.support.repairs import rows_of
from tests.support.tasks import execute

INTERVAL = {"start": "{{ data_interval_start }}", "end": "{{ data_interval_end }}"}
# Each day has as many rows as its number.
DAYS = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=4).repeat([1, 2, 3, 4]), "id": range(10), "low": 1})
DAYS["day"] = DAYS["at"].dt.date
CHECK = {"conn_id": "warehouse", "table": "days", "id_column": "id", "on_fault": "warn", "record": True}


def rows_read(partition, hour, zone, folder):
    """By the run whose interval starts on the second of January."""
    start = pendulum.datetime(2024, 1, 2, hour, tz=zone).in_timezone("UTC")
    with DAG("daily", schedule=CronDataIntervalTimetable(f"0 {hour} * * *", zone)) as dag:
        check = CheckBatchOperator(task_id="check", partition=partition, artifact_path=str(folder), **CHECK)
    context = {"dag": dag, "data_interval_start": start, "data_interval_end": start.add(days=1)}
    check.render_template_fields(context)
    return execute(check, **context)["summary"]["rows"]


@pytest.mark.parametrize(
    ("hour", "zone"),
    [(10, "UTC"), (14, "UTC"), (0, "Asia/Tokyo"), (0, "Pacific/Auckland"), (19, "America/New_York")],
)
def test_a_daily_run_reads_the_day_on_which_its_interval_starts(duck, tmp_path, hour, zone):
    duck.load("days", DAYS)
    assert rows_read({"day": INTERVAL}, hour, zone, tmp_path) == 2


def test_a_range_on_timestamps_and_one_that_is_not_the_intervals_get_no_zone(duck, tmp_path):
    duck.load("days", DAYS)
    assert rows_read({"at": INTERVAL}, 14, "UTC", tmp_path) == 3
    assert rows_read({"day": {"start": "2024-01-04T00:00Z"}}, 0, "America/New_York", tmp_path) == 4
    assert ["zone" in part for (part,) in rows_of("ebops_runs", "part")] == [False, False]


@pytest.mark.slow
def test_in_airflow_itself(tmp_path):
    with duckdb.connect(tmp_path / "warehouse.duckdb") as connection:
        connection.register("given", DAYS).execute("CREATE TABLE days AS FROM given")
    settings = CHECK | {"partition": {"day": INTERVAL}, "artifact_path": str(tmp_path / "artifacts")}
    (tmp_path / "dags").mkdir()
    (tmp_path / "dags" / "evenings.py").write_text(
        "from airflow.sdk import DAG\n"
        "from airflow.timetables.interval import CronDataIntervalTimetable\n"
        "from ebops_airflow import CheckBatchOperator\n"
        "with DAG('evenings', schedule=CronDataIntervalTimetable('0 22 * * *', 'America/New_York')):\n"
        f"    CheckBatchOperator(task_id='check', **{settings})"
    )
    warehouse = json.dumps({"conn_type": "duckdb", "host": str(tmp_path / "warehouse.duckdb")})
    airflow = LocalAirflow(tmp_path / "airflow", tmp_path / "dags", {"AIRFLOW_CONN_WAREHOUSE": warehouse})
    airflow.migrate()
    airflow.run({"dag_id": "evenings", "date": "2024-01-04T04:00Z"})
    with duckdb.connect(tmp_path / "warehouse.duckdb") as connection:
        assert connection.execute("SELECT row_count FROM ebops_runs").fetchall() == [(2,)]
