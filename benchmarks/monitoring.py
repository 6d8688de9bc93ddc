"""A monitor's tasks: python -m benchmarks.monitoring [case ...]"""

import json
import shutil
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from importlib.resources import files
from pathlib import Path

import pandas as pd
import pyarrow as pa
from msgspec.structs import replace
from upath import UPath

from benchmarks.measuring import main, peak_gigabytes, timed
from ebops.formats.ledger import Task
from ebops.monitor.ledgers import Ledgers
from ebops.monitor.spans import DAY, Span
from ebops.monitor.watching import Watch
from ebops_airflow.demo.local_airflow import LocalAirflow
from ebops_airflow.demo.services import Site
from tests.support import servers, shop
from tests.support.overview import client_of
from tests.support.warehouses import open_warehouse

TABLES, ROWS = 200, 20_000_000
_DAG, _TASK = "monitor_tables", "monitor.check"
FIRST_DAY = pd.Timestamp("2026-03-01")
# Seven days of a million rows, and then the large one. From its row 15,000,000 on, `amount` is one row early.
_LARGE = f"""
CREATE TABLE events AS
SELECT id, TIMESTAMP '{FIRST_DAY}' + CASE WHEN id < 7000000 THEN id * 0.0864 ELSE 604800 + (id - 7000000) * 0.00432 END
        * INTERVAL '1 second' AS created_at,
    'product ' || product AS product, product * 2.5 AS price, quantity,
    CASE WHEN id < 22000000 THEN product * 2.5 * quantity
        ELSE (1 + (id + 1) * 7919 % 104729 % 200) * 2.5 * (1 + (id + 1) * 6271 % 99991 % 9) END AS amount,
    random() * 100 AS weight, md5(id::text) AS token
FROM (SELECT id, 1 + id * 7919 % 104729 % 200 AS product, 1 + id * 6271 % 99991 % 9 AS quantity
    FROM generate_series(0::bigint, {7_000_000 + ROWS - 1}) AS numbers (id)) AS numbered
"""


def watched(warehouse, folder, table, day):
    ledgers, start = Ledgers.of(UPath(folder), _DAG), FIRST_DAY + day * DAY
    watch = Watch(
        warehouse, table, Span(start, start + DAY), {}, ledgers, ledgers.claim(table, "warehouse"), Task("run", _TASK)
    )
    watch.enter(seen := watch.check())
    return seen.cell


@contextmanager
def _postgres():
    with servers.postgres() as connection, tempfile.TemporaryDirectory() as folder:
        yield connection, open_warehouse(connection), Path(folder)


def _load_small_tables(warehouse, folder):
    """Of 12 columns and 150 rows a day. They are all alike, so one's history of days 7 to 14 serves for each."""
    rows, names = pa.Table.from_pandas(shop.orders(range(16)), preserve_index=False), [f"t{n}" for n in range(TABLES)]
    with warehouse.transaction() as session:
        for name in names:
            session.create(name, rows.schema)
            session.insert(name, rows)
    for day in range(7, 15):
        watched(warehouse, folder, names[0], day)
    ledgers = Ledgers.of(UPath(folder), _DAG)
    for name in names[1:]:
        ledgers.update(name, lambda _, name=name: replace(ledgers.read(names[0]), table=name))
        shutil.copytree(*(ledgers.samples_of(one, _TASK).path for one in (names[0], name)))
    return names


def small_tables():
    with _postgres() as (_, warehouse, folder):
        names = _load_small_tables(warehouse, folder)
        first, later = (
            timed(Counter, (watched(warehouse, place, name, 15).verdict for name in names))
            for place in (folder / "new", folder)
        )
    return f"first run {first[1]:.0f} s, a later one {later[1]:.0f} s, {peak_gigabytes():.1f} GB, {first[0] + later[0]}"


def small_tables_in_airflow():
    """A later run under the scheduler, with two tasks at a time. Each starts a process, and imports ebops."""
    with _postgres() as (connection, warehouse, folder), ExitStack() as stack:
        _load_small_tables(warehouse, folder)
        (dags := folder / "dags").mkdir()
        shutil.copy(files("ebops_airflow.demo") / f"{_DAG}.py", dags)
        settings = {
            "AIRFLOW_CONN_WAREHOUSE": json.dumps(connection),
            "AIRFLOW_VAR_EBOPS_ARTIFACT_PATH": str(folder),
            "AIRFLOW__CORE__PARALLELISM": "2",
            "AIRFLOW__SCHEDULER__USE_JOB_SCHEDULE": "false",
        }
        site = Site.of(LocalAirflow(folder / "airflow", dags, settings), servers.free_port(), {"admin": "admin"})
        site.airflow.migrate()
        for command in (["reserialize"], ["unpause", _DAG], ["trigger", _DAG, "-r", "run", "-l", "2026-03-17"]):
            site.airflow.python("-m", "airflow", "dags", *command)
        site.wait_for(stack.enter_context(site.running("api-server")))
        stack.enter_context(site.running("scheduler", "--skip-serve-logs"))
        client = client_of(site, "admin")
        client.headers["Authorization"] = f"Bearer {client.cookies['_token']}"
        while not (run := client.get(f"{site.url}/api/v2/dags/{_DAG}/dagRuns/run").json())["end_date"]:
            time.sleep(5)
        ledgers, _ = Ledgers.of(UPath(folder), _DAG).read_all()
    seconds = (pd.Timestamp(run["end_date"]) - pd.Timestamp(run["start_date"])).total_seconds()
    return (
        f"{run['state']} in {seconds:.0f} s, {Counter((one.cells[-1].label, one.cells[-1].verdict) for one in ledgers)}"
    )


def _large(warehouse, folder):
    (_, first), (cell, large) = (timed(watched, warehouse, folder, "events", day) for day in (6, 7))
    found = [(sign.fault, *sign.columns) for sign in cell.signs]
    return f"first run {first:.0f} s; {cell.rows:,} rows in {large:.0f} s, {peak_gigabytes():.1f} GB, {found}"


def large_in_postgres():
    with _postgres() as (_, warehouse, folder):
        with warehouse.transaction() as session:
            session.execute([_LARGE])
            session.execute(["CREATE INDEX ON events (created_at)"])
            session.execute(["ANALYZE events"])
        return _large(warehouse, folder)


def large_in_duckdb():
    """DuckDB runs in the task's process, so its memory counts."""
    with tempfile.TemporaryDirectory() as folder:
        warehouse = open_warehouse({"conn_type": "duckdb", "host": f"{folder}/warehouse"})
        with warehouse.transaction() as session:
            session.spare_memory()
            session.execute([_LARGE])
        return _large(warehouse, folder)


if __name__ == "__main__":
    main(small_tables, small_tables_in_airflow, large_in_postgres, large_in_duckdb)
