"""A run of an example DAG is green only if it has checked rows, however and whenever it is started."""

import json
import runpy
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import duckdb
import pandas as pd
import pendulum
import pytest
from airflow.sdk import DAG
from airflow.sdk.execution_time import macros
from airflow.timetables.base import TimeRestriction

from ebops_airflow.demo import flights, weather
from ebops_airflow.demo.local_airflow import LocalAirflow
from tests.support.manual import PAGES, ROOT, blocks

DAGS = ROOT / "dags"
FILES = [*DAGS.glob("*.py"), Path(weather.__file__).with_name("repair_weather.py")]


def test_no_example_has_dates_outside_which_airflow_gives_a_run_no_tasks():
    for code in (*(path.read_text() for path in FILES), *(code for page in PAGES for code in blocks(page, "python"))):
        assert "start_date=" not in code
        assert "end_date=" not in code


def month_of(example, run_after):
    run = SimpleNamespace(data_interval_start=None, data_interval_end=None, logical_date=None, run_after=run_after)
    templates = DAG("any").get_template_env()
    return [templates.from_string(text).render(dag_run=run, macros=macros) for text in example["MONTH"].values()]


@pytest.mark.parametrize("path", [path for path in FILES if "MONTH =" in path.read_text()], ids=lambda path: path.name)
@pytest.mark.parametrize("day", [1, 31])
def test_a_run_with_no_logical_date_takes_the_last_whole_month(path, day):
    assert month_of(runpy.run_path(path), datetime(2024, 3, day, tzinfo=UTC)) == ["2024-02-01", "2024-03-01"]


@pytest.mark.parametrize("name", ["monitor_weather.py", "repair_weather.py"])
def test_a_scheduled_run_is_named_after_the_month_that_it_reads(name):
    example, year = runpy.run_path(DAGS / name), TimeRestriction(pendulum.datetime(2024, 2, 1), None, catchup=True)
    due = example["LAST_MINUTE_OF_EACH_MONTH"].next_dagrun_info(last_automated_data_interval=None, restriction=year)
    assert due.run_after.isoformat().startswith("2024-02-29")
    assert month_of(example, due.run_after) == ["2024-02-01", "2024-03-01"]


@pytest.mark.slow
def test_a_trigger_with_nothing_to_check_is_red(tmp_path):
    rows = weather.true_weather()
    may = rows[rows["observed_at"].dt.month == 5]
    tables = {
        "weather": pd.concat([may, rows[rows["observed_at"].dt.month == 7][:3]]),
        "flights": flights.true_flights()[:100],
        "readings": pd.DataFrame(0, range(0), ["id", "site", *(f"{a}_{b}" for a in ("sensor", "lab") for b in "abc")]),
    }
    with duckdb.connect(tmp_path / "warehouse.duckdb") as connection:
        for name, table in tables.items():
            connection.register("given", table).execute(f"CREATE TABLE {name} AS FROM given")
    settings = {
        "AIRFLOW_CONN_WAREHOUSE": json.dumps({"conn_type": "duckdb", "host": str(tmp_path / "warehouse.duckdb")}),
        "AIRFLOW_VAR_EBOPS_ARTIFACT_PATH": str(tmp_path / "artifacts"),
    }
    airflow = LocalAirflow(tmp_path / "airflow", DAGS, settings)
    airflow.migrate()
    # The UI's button gives a run the present as its logical date, and the command line gives it none.
    now = datetime.now(UTC).isoformat()
    firsts = {"monitor_weather": "check", "repair_weather": "repair.check"}
    triggers = [{"dag_id": name, "date": date} for name in firsts for date in (now, None)]
    triggers += [{"dag_id": "monitor_weather", "date": f"{month}-01T00:00Z"} for month in ("2013-07", "2001-01")]
    *empty, watched, sites, announced, untestable, clean = airflow.run(
        *triggers,
        {"dag_id": "monitor_tables", "date": None},
        *({"dag_id": name, "date": None} for name in ("repair_sites", "repair_announced_weather")),
        *({"dag_id": "monitor_weather", "date": f"2013-{month}-01T00:00Z"} for month in ("08", "06")),
    )
    for trigger, run in zip(triggers, empty, strict=True):
        assert (run["state"], run["tasks"][firsts[trigger["dag_id"]]]) == ("failed", "failed"), trigger
    assert set(watched["tasks"].values()) == {"success"}
    assert (
        "The whole table is compared with its earlier states: flight_date has no recent rows" in airflow.log.read_text()
    )
    assert [run["state"] for run in (sites, announced, untestable, clean)] == ["failed"] * 3 + ["success"]
    assert (untestable["tasks"]["announce"], untestable["tasks"]["alarm"]) == ("skipped", "failed")
    assert "No fault was announced" in airflow.log.read_text()
    with duckdb.connect(tmp_path / "warehouse.duckdb") as connection:
        assert connection.execute("SELECT count(*) FROM ebops_runs WHERE row_count = 0").fetchall() == [(4,)]
