"""An export's spelling and its totals travel from the task that reads it to the task that writes."""

import re

import pandas as pd
import pytest
from airflow.providers.common.compat.sdk import AirflowFailException

import ebops_airflow as provider
from tests.support.tables import faulty_batch
from tests.support.tasks import execute

TRUTH, GIVEN, _ = faulty_batch(150)
SWAPS = {"conn_id": None, "swap_columns": ["low", "high"], "id_column": "id"}


def exported(table):
    money = {name: (100 * table[name]).map("${:,.2f}".format) for name in ("low", "high")}
    rows = table[["id"]].assign(day=["31/01/2024", "01/02/2024"] * 75, **money)
    return rows.to_csv(index=False) + f'Total,,"${100 * TRUTH["low"].sum():,.2f}",\n'


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in.csv").write_text(exported(GIVEN))
    return {"table": str(tmp_path / "in.csv"), **SWAPS}


def test_money_and_totals_come_through_a_chain_of_tasks_with_the_outputs_mode(run, source, tmp_path):
    (output := tmp_path / "out.csv").touch(0o600)
    gate = run(provider.CheckBatchOperator, **source, on_fault="warn")
    run(provider.UnscrambleColumnsOperator, upstream=gate, output_table=str(output))
    assert re.sub(r"(,[^,\n]*){2}\n", "\n", output.read_text()) == exported(TRUTH)
    assert output.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("day", ["2024-02-01", "01/02/2024", ["01/02/2024", "02/02/2024"]])
def test_a_day_is_chosen_as_iso_or_as_spelled_and_gets_no_totals_also_on_a_retry(run, source, tmp_path, day):
    arguments = source | {"output_table": str(tmp_path / "out.csv"), "order_by": "day"}
    for _ in range(2):
        run(provider.UnscrambleColumnsOperator, **arguments, partition={"day": day})
    assert pd.read_csv(tmp_path / "out.csv")["day"].tolist() == ["01/02/2024"] * 75


def test_buckets_lie_within_a_day_as_it_is_spelled_and_a_range_must_be_iso(run, source):
    split = {"task_id": "split", "table": source["table"], "column": "id"}
    [bucket] = execute(provider.SplitGroupsOperator(partition={"day": "31/01/2024"}, **split))
    assert sorted(map(int, bucket["id"])) == GIVEN["id"][::2].tolist()
    with pytest.raises(AirflowFailException, match="01/02/2024"):
        run(provider.UnscrambleColumnsOperator, **source, partition={"day": {"start": "01/02/2024"}})


@pytest.mark.parametrize("role", ["table", "reference_table", "output_table"])
def test_a_delta_table_is_refused(run, source, tmp_path, role):
    (tmp_path / "lake" / "_delta_log").mkdir(parents=True), (tmp_path / "lake" / "_delta_log" / "0.json").touch()
    GIVEN.to_parquet(part := tmp_path / "lake" / "part.parquet")
    with pytest.raises(AirflowFailException, match="the Delta table in"):
        run(provider.UnscrambleColumnsOperator, **source | {role: str(part)})
