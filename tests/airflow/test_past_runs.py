"""`reference_runs` builds up a reference, and no incident enters it."""

from pathlib import Path

import pandas as pd
import pytest
from airflow.providers.common.compat.sdk import AirflowFailException

from ebops_airflow import CheckBatchOperator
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
