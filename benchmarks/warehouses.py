"""Reading, writing and scaling out: python -m benchmarks.warehouses [case ...]"""

import re
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

import ebops
from benchmarks.measuring import main, timed
from ebops.storage.history.outputs import Outputs, RunKey
from ebops.storage.history.publishing import publish
from ebops.storage.warehouses.sources import Source
from tests.support import servers
from tests.support.warehouses import open_warehouse

ROWS = 10_000_000


def _round_trip(connection):
    warehouse = open_warehouse(connection)
    rows = pa.Table.from_pandas(pd.DataFrame(np.random.default_rng(0).normal(size=(1_000_000, 8))).add_prefix("c"))
    writing = timed(
        publish, warehouse, RunKey("run", "source", "output", {}), Outputs(rows, rows[:0], None, {"rows": len(rows)})
    )[1]
    with warehouse.transaction() as session:
        return f"write {writing:.1f} s, read {timed(Source('output').read, session)[1]:.1f} s"


def duckdb():
    with tempfile.TemporaryDirectory() as folder:
        return _round_trip({"conn_type": "duckdb", "host": f"{folder}/warehouse"})


def postgres():
    with servers.postgres() as connection:
        return _round_trip(connection)


def celery():
    """Ten million rows on two workers, one of which is killed. Then the same model on the same rows in this process."""
    from tests.support.cluster import cluster

    with ExitStack() as stack:
        folder, database = (
            Path(stack.enter_context(tempfile.TemporaryDirectory())),
            stack.enter_context(servers.postgres()),
        )
        airflow = stack.enter_context(cluster(folder, database, stack.enter_context(servers.redis()), ROWS))
        start, run_id, peak = time.perf_counter(), airflow.trigger("repair_sites"), 0
        while not (state := airflow.ended("repair_sites", run_id)):
            done = sum(ti["state"] == "success" for ti in airflow.tasks("repair_sites", run_id))
            if done >= 18 and len(airflow.workers) == 2:
                airflow.kill_a_busy_worker("repair")
            peak = max(peak, *map(_largest_task, airflow.workers.values()))
            time.sleep(2)
        seconds, tries = time.perf_counter() - start, [ti["try_number"] for ti in airflow.tasks("repair_sites", run_id)]
        with open_warehouse(database | {"schema": "warehouse"}).transaction() as session:
            given, mapped = (
                session.read([f"SELECT * FROM {name} ORDER BY id"]).to_pandas()
                for name in ("readings", "readings_repaired")
            )
        serial = ebops.load_model(next(folder.rglob("model.json"))).apply(given).table
    same = serial.equals(mapped.astype(serial.dtypes))
    right = (serial["lab_a"] == serial["true_a"]).mean()
    line = f"{state} in {seconds:.0f} s, {sum(tries) - len(tries)} retried, {peak / 1e9:.1f} GB a task"
    return f"{line}, {right:.3%} right, same as serial: {same}"


def _largest_task(worker):
    """The high-water mark of memory among a worker's processes, in bytes. Linux only."""
    marks = [0]
    for child in worker.children(recursive=True):
        with suppress(OSError, TypeError):
            marks.append(1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text())[1]))
    return max(marks)


if __name__ == "__main__":
    main(duckdb, postgres, celery)
