"""Several sources share an output table, each in partitions of its own."""

import os
import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pytest

from ebops import StorageError
from ebops.storage.history import shared_outputs
from ebops.storage.history.outputs import Outputs, RunKey
from ebops.storage.history.publishing import publish
from ebops_airflow.connections import warehouse_for
from tests.support.repairs import log_of, publish_swaps, quick_on, rows_of


def publish_days(source, days, partition=None, output="repaired", **more):
    rows = pa.table({"day": days, "source": [source.rpartition(".")[2].lower()] * len(days), **more})
    key = RunKey(f"dag/{source}", source, output, {"day": days} if partition is None else partition)
    publish(warehouse_for("warehouse"), key, Outputs(rows, log_of(), None, {"rows": len(rows)}))


@quick_on("duckdb", "postgres")
def test_only_rows_count_and_not_partitions_that_overlap_where_there_are_none(database, monkeypatch):
    monkeypatch.setattr(shared_outputs, "_PARTITIONS_IN_A_STATEMENT", 2)
    publish_days("north", [1, 2], {"day": {"start": 0, "end": 10}})
    for day in (3, 4, 5):
        publish_days("south", [day])
    publish_days("south", [3, 5], {"day": {"start": 3}})
    with database.transaction() as session:
        source, output = map(session.identity, ("north", "repaired"))
    publish_days(source, [2], output=output)
    for partition, count in (({}, 1), ({"day": [2, 3]}, 1), ({"source": "north"}, 1), ({"day": {"end": 2}}, 1)):
        with pytest.raises(StorageError, match=rf"holds {count} rows .* from '[\w.]*(?i:north)'.* reads 'south'"):
            publish_days("south", [2], partition, ebops_new=[1])
    with pytest.raises(StorageError, match=r"holds 2 rows .* from 'south'"):
        publish_days("north", [1, 2], {"day": {"start": 0, "end": 10}})
    assert rows_of("repaired", "day", "source") == [(1, "north"), (2, "north"), (3, "south"), (5, "south")]
    assert "ebops_new" not in database.read("repaired", "day")


def test_rows_that_were_deleted_by_hand_make_room(duck):
    publish_days("north", [1])
    duck.run("DELETE FROM repaired")
    for _ in range(2):
        publish_days("south", [1], {})
    assert rows_of("repaired", "source") == [("south",)]


def test_rows_with_no_line_of_history_are_replaced_only_in_an_output_of_one_source(duck):
    publish_days("north", [1, 2])
    duck.run("DELETE FROM ebops_runs")
    publish_days("north", [1])
    publish_days("south", [3])
    with pytest.raises(StorageError, match="that may be from 'north'"):
        publish_days("south", [2])


def test_a_row_that_a_repair_moved_into_anothers_range_is_still_its_sources(duck):
    duck.load("north", pd.DataFrame({"id": [1], "low": [9], "high": [1]}))
    duck.load("south", pd.DataFrame({"id": [2], "low": [2], "high": [7]}))
    for _ in range(2):
        publish_swaps(table="north", partition={"low": {"start": 5}})
        publish_swaps(table="south", partition={"low": {"end": 5}})
    assert rows_of("repaired", "id", "low") == [(1, 1), (2, 2)]


_WRITER = """
import json, sys
from contextlib import contextmanager
import pyarrow as pa
from ebops import StorageError
from ebops.storage.history.outputs import Outputs, RunKey
from ebops.storage.history.publishing import publish
from tests.support.warehouses import open_warehouse

warehouse, source = open_warehouse(json.loads(sys.argv[1])), sys.argv[2]

class Paused:
    @contextmanager
    def transaction(self):
        with warehouse.transaction() as session:
            yield session
        print(flush=True), sys.stdin.readline()

rows = pa.table({"day": [1] * 100, "source": [source] * 100})
log = rows.append_column("column_name", rows["source"])
try:
    publish(Paused(), RunKey(source, source, "repaired", {"day": 1}), Outputs(rows, log, None, {"rows": 100}))
except StorageError as error:
    sys.exit(3 if "would delete them" in str(error) else 1)
"""


@pytest.mark.slow
@pytest.mark.parametrize("database", ["duckdb", "sqlite", "postgres", "mariadb"], indirect=True)
def test_of_two_sources_that_both_found_the_partition_free_one_is_refused(database):
    command, pipes = [sys.executable, "-c", _WRITER, os.environ["AIRFLOW_CONN_WAREHOUSE"]], subprocess.PIPE
    writers = {name: subprocess.Popen([*command, name], stdin=pipes, stdout=pipes) for name in ("north", "south")}
    for writer in writers.values():
        writer.stdout.readline()
    for writer in writers.values():
        writer.stdin.close()
    by_status = {writer.wait(): name for name, writer in writers.items()}
    assert set(by_status) == {0, 3}
    assert rows_of("repaired", "source") == [(by_status[0],)] * 100
