"""Made-up ledgers, and an API server that shows them."""

import os
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx

from ebops.formats.ledger import Cell, Ledger, Sign, Task
from ebops.monitor.ledgers import Ledgers
from ebops_airflow.demo.local_airflow import LocalAirflow
from ebops_airflow.demo.services import Site
from ebops_airflow.demo.task_logs import file_task_logs
from tests.support.servers import free_port

ROOT = Path(__file__).parents[2]
FIRST_DAY = datetime(2026, 1, 1, tzinfo=UTC)
RULE = "total = price × quantity"
# A letter for each kind of day.
DAYS = {
    ".": ("sound", None, "All 965 rows are sound."),
    "x": ("faulty", Sign("inconsistent", ("total",), (RULE,)), "212 rows break a rule.\nIt held on 7 earlier days."),
    "s": ("faulty", Sign("shuffled", ("city",)), "city stands on the wrong rows."),
    "r": ("repaired", None, "62 rows were repaired."),
    "R": ("repaired", Sign("invalid", ("wind",)), "62 rows were repaired, and a fault remains."),
    "0": ("empty", None, "No rows, as on other Sundays."),
    "O": ("empty", Sign("empty"), "No rows, where earlier days had some."),
    "?": ("untested", None, "Too few rows to test."),
    "!": ("untested", Sign("error"), "permission denied"),
    "-": ("untested", Sign("gone"), "The table is gone."),
}
_DAGS = """
from airflow.providers.common.compat.sdk import AirflowSkipException
from airflow.sdk import DAG, task

for dag_id, folders in {folders!r}.items():
    with DAG(dag_id) as globals()[dag_id]:

        @task
        def check(folder, ti=None):
            ti.xcom_push("ebops_ledgers", folder)

        @task
        def report(is_skipped, ti=None):
            ti.xcom_push("ebops_report", "/nowhere")
            if is_skipped:
                raise AirflowSkipException

        for folder in folders:
            check(folder)
        report.override(task_id="reported")(False), report.override(task_id="skipped")(True)
"""


def cell(kind, day, **more):
    verdict, sign, message = DAYS[kind]
    start = FIRST_DAY + timedelta(days=day)
    usual = {
        "label": f"{start:%Y-%m-%d}",
        "start": start,
        "reader": "check",
        "verdict": verdict,
        "rows": 0 if verdict == "empty" else 965,
        "message": message,
        "signs": (sign,) if sign else (),
        "checked_at": start,
        "task": Task(f"scheduled__{start.isoformat()}", "check"),
        "has_report": verdict not in ("empty", "untested"),
    }
    return Cell(**usual | more)


def ledger(table, days, **more):
    """`days` has a letter of DAYS for each, or a space where there is no verdict."""
    return Ledger(table=table, cells=tuple(cell(kind, day, **more) for day, kind in enumerate(days) if kind != " "))


def store(ledgers: Ledgers, *tables):
    for table in tables:
        ledgers.update(table.table, lambda _, table=table: table)


def announcing_site(home, folders, roles, path=""):
    """An Airflow in which each DAG has run once and announced its folders. Returns it, and the ids of the runs."""
    (dags := home / "dags").mkdir(parents=True)
    (dags / "announcing.py").write_text(_DAGS.format(folders=folders))
    settings = {
        "AIRFLOW__CORE__AUTH_MANAGER": "tests.support.access.PerDagAuthManager",
        "PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "plugins")]),
    }
    site = Site.of(LocalAirflow(home, dags, settings), free_port(), roles, path)
    site.airflow.migrate()
    runs = site.airflow.run(*({"dag_id": dag_id, "date": FIRST_DAY.isoformat()} for dag_id in folders))
    file_task_logs(site.airflow)  # or the API server would ask a worker for them
    return site, {dag_id: run["run_id"] for dag_id, run in zip(folders, runs, strict=True)}


@contextmanager
def serving(site):
    with site.running("api-server", "--apps", "core") as process:
        site.wait_for(process)
        yield process


def client_of(site, user=None):
    """It has Airflow's cookie, as a browser does."""
    client = httpx.Client(base_url=f"{site.url}/ebops/", timeout=60, trust_env=False)
    if user:
        login = {"username": user, "password": site.passwords[user]}
        client.cookies["_token"] = client.post(f"{site.url}/auth/token", json=login).json()["access_token"]
    return client
