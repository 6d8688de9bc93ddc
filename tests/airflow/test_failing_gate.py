"""A check that fails publishes nothing, and leaves its verdict and its report."""

from pathlib import Path

import pandas as pd
import pytest
from airflow.providers.common.compat.sdk import AirflowFailException

from ebops_airflow import ApplyChangesOperator, CheckBatchOperator
from tests.support.repairs import rows_of
from tests.support.tables import faulty_batch
from tests.support.tasks import execute

TRUTH, GIVEN, _ = faulty_batch(150)
SWAPS = {"swap_columns": ["low", "high"], "id_column": "id"}


def test_the_table_keeps_its_rows_and_the_history_has_the_verdict_until_a_retry_passes(run, duck, tmp_path):
    gate, xcoms = {"table": "days", "output_table": "out", "reference_runs": 2, **SWAPS}, {}
    duck.load("days", pd.concat(TRUTH.assign(day=day) for day in (1, 2)))
    run(CheckBatchOperator, partition={"day": 1}, **gate)
    published = duck.read("out")
    duck.run(swap := "UPDATE days SET low = high, high = low WHERE day = 1 AND id % 10 = 0")
    for _ in range(2):
        with pytest.raises(AirflowFailException, match="scrambled rows"):
            run(CheckBatchOperator, xcoms, partition={"day": 1}, **gate)
    pd.testing.assert_frame_equal(duck.read("out"), published)
    lines = rows_of("ebops_runs", "outcome", "output_table", "withheld_from")
    assert lines == [("clean", "out", None), ("faulty", "", "out")]
    assert "scrambled" in Path(xcoms["ebops_report"], "report.html").read_text()
    assert xcoms["return_value"]["summary"]["outcome"] == "faulty"

    def next_day_has_a_reference():
        return Path(run(CheckBatchOperator, task_id="next", partition={"day": 2}, **gate)["path"], "reference.parquet")

    assert not next_day_has_a_reference().exists()
    duck.run(swap)
    place = {"conn_id": "warehouse", "artifact_path": str(tmp_path), "partition": {"day": 1}}
    execute(CheckBatchOperator(task_id="gate", **place, **gate), "mended")
    assert next_day_has_a_reference().exists()
    run(CheckBatchOperator, partition={"day": 1}, **gate)
    assert set(rows_of("ebops_runs", "outcome")) == {("clean",)}


def test_no_table_is_made_and_there_is_no_run_to_apply(run, duck):
    with pytest.raises(AirflowFailException, match="scrambled rows"):
        run(CheckBatchOperator, output_table="out", **SWAPS)
    with duck.transaction() as session:
        assert session.column_types("out") is session.column_types("out_changes") is None
    tables = {"conn_id": "warehouse", "table": "given", "output_table": "out", "id_column": "id"}
    with pytest.raises(AirflowFailException, match="no run 'dag/first' that wrote 'out'"):
        execute(ApplyChangesOperator(task_id="apply", **tables))


def test_no_file_is_written_and_the_verdict_is_kept_under_artifact_path(run, duck, tmp_path):
    path = tmp_path / "published" / "out.parquet"
    with pytest.raises(AirflowFailException, match="scrambled rows"):
        run(CheckBatchOperator, output_table=str(path), **SWAPS)
    assert not path.parent.exists()
    assert pd.read_parquet(tmp_path / "artifacts" / "ebops_runs")["outcome"].tolist() == ["faulty"]
    with duck.transaction() as session:
        assert session.column_types("ebops_runs") is None
    run(CheckBatchOperator, output_table=str(path), on_fault="warn", **SWAPS)
    assert len(pd.read_parquet(path)) == 150
