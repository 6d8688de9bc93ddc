"""A run replaces only rows that came from its own source, in a table and in a file."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from io import BytesIO

import pandas as pd
import pytest
from airflow.providers.common.compat.sdk import AirflowFailException
from airflow.sdk import DAG, ObjectStoragePath

import ebops_airflow as provider
from ebops.storage.paths import read_bytes
from ebops_airflow import file_outputs
from tests.support.tables import faulty_batch
from tests.support.tasks import execute

ROWS = faulty_batch(60)[1][["id", "low", "high"]]
DAYS = pd.concat(ROWS.assign(day=day, id=ROWS["id"] + 100 * day) for day in (1, 2))
BY_DAY = "SELECT * FROM days WHERE day = :day"


class Output:
    def __init__(self, database, folder, name):
        self.database, self.folder, self.name = database, folder, name

    def publish(self, run_id="first", task_id="task", kind=provider.UnscrambleColumnsOperator, index=-1, **arguments):
        settings = {"conn_id": "warehouse", "id_column": "id", "swap_columns": ["low", "high"]}
        settings = {"output_table": self.name, **({} if "upstream" in arguments else settings), **arguments}
        operator = kind(task_id=task_id, artifact_path=str(self.folder / "artifacts"), **settings)
        return execute(operator, run_id, map_index=index)

    def everything(self):
        """The output and its history."""
        if self.name == "out":
            return [
                self.database.read(name, order).to_csv()
                for name, order in (("out", "id"), ("out_changes", "row_id"), ("ebops_runs", "run_id"))
            ]
        return {path: path.read_bytes() for path in (self.folder / "published").rglob("*") if path.is_file()}

    def ids(self):
        return sorted(
            int(one) for one in (self.database.read("out") if self.name == "out" else pd.read_parquet(self.name))["id"]
        )

    @contextmanager
    def refusing(self, message):
        before = self.everything()
        with pytest.raises(AirflowFailException, match=message):
            yield
        assert self.everything() == before


@pytest.fixture(params=["table", "file"])
def output(request, duck, tmp_path):
    duck.load("days", DAYS)
    duck.load("other", DAYS.assign(id=DAYS["id"] + 1000))
    return Output(duck, tmp_path, "out" if request.param == "table" else str(tmp_path / "published" / "out.parquet"))


def test_other_parameters_are_refused_also_by_a_later_task_and_both_are_named(output):
    output.publish(query=BY_DAY, parameters={"day": 1})
    read = output.publish("second", "read", query=BY_DAY, parameters={"day": 2}, output_table=None)
    with output.refusing(
        r'on days .* \{"day": 1\}.* \'dag/first\'.* \{"day": 2\}.* own output_table.* replace_other_s'
    ):
        output.publish("second", upstream=read)
    output.publish("third", query=BY_DAY + " AND id < 150", parameters={"day": 1})
    assert output.ids() == list(range(100, 150))


def test_a_second_source_is_refused_unless_it_is_to_replace_the_first(output):
    output.publish(table="days")
    with output.refusing(r"from 'days'.* reads 'other'"):
        output.publish("second", table="other")
    with output.refusing(r"from 'days'.* reads the query \w+ on other"):
        output.publish("second", query="SELECT * FROM other")
    output.publish("second", table="other", replace_other_sources=True)
    output.publish("third", "renamed", table="other")
    assert output.ids() == sorted(DAYS["id"] + 1000)


def test_an_edited_query_is_the_same_source_and_another_tasks_query_is_not(output):
    output.publish(table="days")
    output.publish("second", query="SELECT * FROM days WHERE day = 1")
    output.publish("third", query="SELECT * FROM days WHERE day = 1 AND id + 1000 IN (SELECT id FROM other)")
    with output.refusing(r"of task 'task'.* of task 'second_day'"):
        output.publish("third", "second_day", query="SELECT * FROM days WHERE day = 2")


def test_a_mapped_task_may_edit_its_query_wherever_a_partition_now_stands_in_its_list(output):
    edited = {"query": "SELECT * FROM days WHERE id < 250", "partition": {"day": 2}}
    output.publish(index=1, query="SELECT * FROM days", partition={"day": 2})
    with output.refusing(r"task\[1\].*task\[0\]"):
        output.publish(index=0, **edited)
    output.publish("second", index=0, **edited)
    assert output.ids() == list(range(200, 250))


def test_a_query_whose_parameters_were_not_recorded_says_so(duck, tmp_path):
    duck.load("days", DAYS)
    (output := Output(duck, tmp_path, "out")).publish(query=BY_DAY, parameters={"day": 1})
    duck.run("UPDATE ebops_runs SET provenance = NULL, format_version = 2")
    with output.refusing("as after an edit of that query, whose parameters were not recorded"):
        output.publish("second", query=BY_DAY + " AND id < 150", parameters={"day": 1})
    output.publish("second", query=BY_DAY, parameters={"day": 1})


def test_files_are_told_apart_by_place_and_frames_by_task(output, tmp_path):
    for name in ("monday", "tuesday"):
        ROWS.to_parquet(tmp_path / f"{name}.parquet")
    output.publish(table=str(tmp_path / "monday.parquet"))
    output.publish("second", table=f"file://{tmp_path}/artifacts/../monday.parquet")
    with output.refusing(r"monday.* reads .*tuesday"):
        output.publish("third", table=str(tmp_path / "tuesday.parquet"))
    output.publish("third", table=ROWS, replace_other_sources=True)
    output.publish("fourth", table=ROWS[:50])
    with output.refusing("frame of task 'task'.* frame of task 'another'"):
        output.publish("fourth", "another", table=ROWS)


def test_a_namesake_in_another_warehouse_is_another_source(output, monkeypatch, tmp_path):
    output.publish(table="days")
    (tmp_path / "copy.duckdb").write_bytes((tmp_path / "warehouse.duckdb").read_bytes())
    monkeypatch.setenv("AIRFLOW_CONN_COPY", f'{{"conn_type": "duckdb", "host": "{tmp_path}/copy.duckdb"}}')
    read = output.publish("second", "read", conn_id="copy", table="days", output_table=None)
    with output.refusing("reads 'days' in connection 'copy'"):
        output.publish("second", upstream=read, conn_id="warehouse")


def test_a_secret_among_the_parameters_tells_sources_apart_and_is_not_shown(output):
    query = "SELECT * FROM days WHERE 'secret-' || day = :api_key"
    output.publish(query=query, parameters={"api_key": "secret-1"})
    with output.refusing(r'\{"api_key": "\*\*\*"\}.* \{"api_key": "\*\*\*"\}'):
        output.publish("second", query=query, parameters={"api_key": "secret-2"})


def test_an_empty_batch_fails_and_writes_nothing(output):
    output.publish(table="days", partition={"day": 1})
    output.database.run("DELETE FROM days")
    with output.refusing("days, day 1: the batch has no rows"):
        output.publish("second", table="days", partition={"day": 1}, kind=provider.RepairOperator)
    for on_fault in ("fail", "warn", "branch"):
        with pytest.raises(AirflowFailException, match="has no rows"):
            output.publish(table="days", partition={"day": 1}, kind=provider.CheckBatchOperator, on_fault=on_fault)
    assert output.ids() == list(range(100, 160))


def test_no_rows_are_no_buckets_to_be_skipped_in_silence(duck):
    duck.load("days", DAYS[:0])
    with pytest.raises(AirflowFailException, match="has no rows"):
        execute(provider.SplitGroupsOperator(task_id="split", conn_id="warehouse", table="days", column="day"))


def test_a_group_hands_the_leave_to_replace_to_its_last_task():
    with DAG("group") as dag:
        provider.repair_group(artifact_path="unused", table="days", output_table="out", replace_other_sources=True)
    assert [task.task_id for task in dag.tasks if task.replace_other_sources] == ["repair.write"]


@pytest.mark.parametrize("store", ["disk", pytest.param("s3", marks=pytest.mark.slow)])
def test_of_two_sources_that_reach_a_new_file_at_once_one_is_refused(store, tmp_path, monkeypatch, request):
    def slowly(*arguments):
        """Without turns, both would be past the check by now."""
        with suppress(threading.BrokenBarrierError):
            meeting.wait(1)
        publish_files(*arguments)

    def publish(day):
        with suppress(AirflowFailException):
            return output.publish(task_id=f"day{day}", conn_id=None, table=DAYS[DAYS["day"] == day]) and day

    if store == "s3":
        request.getfixturevalue("s3")
    output = Output(None, tmp_path, "s3://store@data/race.csv" if store == "s3" else str(tmp_path / "race.csv"))
    meeting, publish_files = threading.Barrier(2), file_outputs.publish_files
    monkeypatch.setattr(file_outputs, "publish_files", slowly)
    with ThreadPoolExecutor() as pool:
        [winner] = filter(None, pool.map(publish, (1, 2)))
    assert set(pd.read_csv(BytesIO(read_bytes(ObjectStoragePath(output.name))))["day"]) == {winner}
