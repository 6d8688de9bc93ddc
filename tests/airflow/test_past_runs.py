"""`reference_runs` builds up a reference, and no incident enters it."""

from pathlib import Path

import pandas as pd
import pytest
from airflow.providers.common.compat.sdk import AirflowFailException
from airflow.sdk import DAG

from ebops_airflow import CheckBatchOperator, RepairOperator, WritePseudoLabelsOperator, past_runs, repair_group
from tests.support import shop
from tests.support.monitors import Monitor, days, label
from tests.support.tables import faulty_batch, sides

TRUTH, GIVEN, _ = faulty_batch(150)
PAIRS, SWAPS = sides(TRUTH), {"swap_columns": ["low", "high"]}
SWAPPED = TRUTH.assign(low=GIVEN["low"], high=GIVEN["high"])


@pytest.fixture
def check(run):
    """Check a day, and return the outcome and the days of its reference."""

    def check(day, **arguments):
        settings = {"table": "days", "id_column": "id", "reference_runs": 3, "on_fault": "warn"} | arguments
        output = run(CheckBatchOperator, partition={"day": day}, **settings)
        reference = Path(output["path"], "reference.parquet")
        return output["summary"]["outcome"], set(
            pd.read_parquet(reference).get("day", ())
        ) if reference.exists() else set()

    return check


def as_days(*batches):
    return pd.concat(rows.assign(day=day) for day, rows in enumerate(batches))


def test_with_no_names_the_history_builds_up_also_past_a_new_column(check, duck):
    duck.load("days", as_days(TRUTH, TRUTH, TRUTH.assign(added=TRUTH["u0"] * 2)))
    assert [check(day) for day in range(3)] == [("clean", set()), ("clean", {0}), ("clean", {0, 1})]


def test_days_too_small_to_test_alone_draw_on_one_check_of_a_wider_range(check, duck):
    duck.load("days", TRUTH.assign(day=TRUTH.index // 6))
    assert check(20, **PAIRS) == check(21, **PAIRS) == ("untestable", set())
    assert check({"start": 0, "end": 20}, **PAIRS) == ("clean", set())
    assert check(22, **PAIRS) == ("clean", set(range(20)))


@pytest.mark.parametrize("record", [True, "files"])
def test_a_check_of_other_columns_does_not_clear_a_fault(check, duck, record):
    duck.load("days", as_days(TRUTH, SWAPPED, TRUTH))
    outcomes = [check(day, record=record, **columns)[0] for day in (0, 1) for columns in (SWAPS, PAIRS)]
    assert outcomes == ["clean", "clean", "faulty", "clean"]
    assert check(2, record=record, **SWAPS) == ("clean", {0})


def test_a_query_with_other_parameters_does_not_clear_a_fault(check, duck):
    duck.load("days", pd.concat([as_days(SWAPPED, TRUTH).assign(site="a"), as_days(TRUTH, TRUTH).assign(site="b")]))
    query = {"table": None, "query": "SELECT * FROM days WHERE site = :site", **SWAPS}
    seen = [check(day, parameters={"site": site}, **query) for day in (0, 1) for site in "ab"]
    assert seen == [("faulty", set()), ("clean", set()), ("clean", set()), ("clean", {0})]


def test_a_partition_and_a_count_are_needed(run):
    for wrong, message in (({"reference_runs": 3}, "needs a partition"), ({"reference_runs": 0}, "at least 1")):
        with pytest.raises(AirflowFailException, match=message):
            run(CheckBatchOperator, **wrong)


def test_a_check_draws_on_unchecked_days_and_goes_by_what_people_decided(run, duck, tmp_path):
    duck.load("orders", days(6, d1=shop.emptied, d3=shop.in_cents, d4=shop.in_cents, d5=shop.in_cents))
    monitor, xcoms = Monitor(tmp_path / "artifacts"), {}

    def check(day):
        return run(CheckBatchOperator, xcoms, table="orders", partition={"day": label(day)}, reference_runs=7)

    for day in (3, 4):
        with pytest.raises(AirflowFailException, match="another unit"):
            check(day)
    assert xcoms["return_value"]["incident"] == {"is_new": False, "since": label(3), "partitions": 2}
    assert xcoms["ebops_ledgers"] == str(monitor.ledgers.folder)
    monitor.decide("accept", label(3))
    assert "This is expected" in check(3)["message"]
    monitor.decide("restart", label(4))
    assert check(5)["summary"]["outcome"] == "clean"
    assert monitor.shown() == ["accepted", "accepted", "sound"]


def test_a_repair_takes_the_place_of_its_gates_verdict(run, tmp_path):
    monitor = Monitor(tmp_path / "artifacts")
    gate = run(CheckBatchOperator, id_column="id", on_fault="warn", **SWAPS)
    assert monitor.shown("given") == ["faulty"]
    run(RepairOperator, upstream=gate, output_table="fixed")
    assert monitor.shown("given") == ["repaired"]


def test_a_large_partition_is_sampled_once_and_its_size_is_no_warning(check, duck, monkeypatch, tmp_path):
    monkeypatch.setattr(past_runs, "_MOST_ROWS", 400)
    duck.load("days", shop.orders(range(3), 1000).astype({"day": str}))
    assert check(label(1), reference_runs=1) == ("clean", {label(0)})
    duck.run(f"UPDATE days SET weight = NULL WHERE day = '{label(0)}'")
    assert check(label(2), reference_runs=2) == ("clean", {label(0), label(1)})
    page = next((tmp_path / "artifacts").rglob("report.html"))
    assert pd.read_parquet(page.with_name("reference.parquet"))["weight"].notna().all()
    assert "number of rows has changed" not in page.read_text()


def swapped(rows):
    return rows.assign(low=rows["high"], high=rows["low"])


def test_partitions_that_nobody_passed_move_no_value(run, duck, tmp_path):
    duck.load("orders", days(3, d0=swapped, d1=swapped))
    source = {"table": "orders", "id_column": "id", "partition": {"day": label(2)}, "reference_runs": 7}
    assert run(RepairOperator, **source)["summary"]["outcome"] == "clean"
    with DAG("gated") as dag:
        repair_group(conn_id="warehouse", output_table="out", artifact_path=str(tmp_path), **source)
    assert dag.get_task("repair.check").may_move_values
    alone = run(CheckBatchOperator, on_fault="warn", **source)
    with pytest.raises(AirflowFailException, match="must not move values"):
        run(RepairOperator, upstream=alone)


def test_an_accepted_batch_is_published_as_it_is(run, duck, tmp_path, monkeypatch):
    followed, monitor = [], Monitor(tmp_path / "artifacts")
    monkeypatch.setattr(CheckBatchOperator, "skip_all_except", lambda self, ti, names: followed.append(names))
    branch = {"on_fault": "branch", "follow_if_fault": "repair", "follow_if_clean": "write"}
    source = {"id_column": "id", "partition": {"id": {"start": 0}}, **SWAPS}
    run(CheckBatchOperator, **branch, **source)
    monitor.decide("accept", "id from 0", "given")
    gate = run(CheckBatchOperator, **branch, **source)
    written = run(WritePseudoLabelsOperator, upstream=[gate, None], output_table="out")
    assert (followed, written["summary"]["outcome"], monitor.shown("given")) == (
        ["repair", "write"],
        "faulty",
        ["accepted"],
    )
    assert duck.read("out")["low"].tolist() == duck.read("given")["low"].tolist()
