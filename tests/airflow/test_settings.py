"""How options reach a task, and that a green task has done its job."""

import json
from pathlib import Path
from types import SimpleNamespace

import great_expectations as gx
import pandas as pd
import pendulum
import pytest
from airflow.providers.common.compat.sdk import AirflowFailException
from airflow.sdk import DAG, task

import ebops
import ebops_airflow as provider
from ebops_airflow.demo import flights
from ebops_airflow.lineage import asset_as_dataset, lineage, table_asset
from ebops_airflow.links import ReportLink
from tests.support.flights import carelessly_joined
from tests.support.tables import faulty_batch, sides
from tests.support.tasks import execute

TRUTH, GIVEN, OPTIONS = faulty_batch(150)
PAIRS = {**sides(TRUTH), "id_column": "id"}
PLACES = {"artifact_path": "unused", "table": "given", "output_table": "out"}


def suite_of(expectation):
    return gx.ExpectationSuite("own", [expectation])


def test_options_given_to_a_later_stage_hold_from_there_on_even_past_the_stage_that_uses_them(run, duck):
    first = run(provider.EstimateCovarianceOperator, **PAIRS)
    scores = run(provider.FitScoresOperator, upstream=first, gamma=0.25, max_error_rate=0)
    mixed = run(provider.MixEstimatorsOperator, upstream=scores)
    matched = run(provider.MatchRowsOperator, upstream=mixed)
    written = run(provider.WritePseudoLabelsOperator, upstream=matched, gamma=0.75, max_error_rate=0.01)
    after = run(provider.CheckBatchOperator, upstream=written)
    assert [output["summary"]["gamma"] for output in (mixed, written, after)] == [0.25, 0.75, 0.75]
    assert matched["summary"]["expected_wrong_changes"] == 0
    assert matched["summary"]["link_status"]["linked"] < after["summary"]["link_status"]["linked"]


def test_default_args_reach_the_first_task_and_do_not_upset_the_later_ones(run):
    defaults = {"default_args": {"id_column": "id", "seed": 3}}
    first = run(provider.EstimateCovarianceOperator, **sides(TRUTH), seed=4, **defaults)
    assert run(provider.MatchRowsOperator, upstream=first, **defaults)["summary"]["link_status"]["linked"]


@pytest.mark.parametrize("native", [False, True])
def test_options_may_be_templates(native):
    with DAG("templates", render_template_as_native_obj=native):
        operator = provider.RepairOperator(
            task_id="repair", seed="{{ seed }}", label_columns="{{ names }}", swap_columns=["2019", "{{ year }}"],
            id_column="{{ year }}", pseudo_labels="{{ false }}", gamma="paper", **PLACES,
        )  # fmt: skip
    operator.render_template_fields({"seed": 3, "names": ["a", "b"], "year": 2020})
    assert operator.options == {
        "seed": 3,
        "label_columns": ["a", "b"],
        "swap_columns": ["2019", "2020"],
        "id_column": "2020",
        "pseudo_labels": False,
        "gamma": "paper",
    }


def test_an_option_from_another_task_makes_that_task_upstream_also_when_mapped():
    with DAG("outputs"):
        names = task(lambda: ["low", "high"], task_id="names")()
        plain = provider.RepairOperator(task_id="plain", swap_columns=names, **PLACES)
        mapped = provider.CheckBatchOperator.partial(task_id="mapped", swap_columns=names, **PLACES).expand(seed=[1, 2])
        gate = provider.CheckBatchOperator(task_id="gate", **PLACES)
    assert plain.upstream_task_ids == mapped.upstream_task_ids == {"names"}
    assert gate.inherits_from_skipmixin
    assert mapped.inherits_from_skipmixin


def test_an_empty_data_interval_fails_and_names_the_cure(run):
    moment = pendulum.datetime(2026, 1, 1)
    with pytest.raises(AirflowFailException, match="CronDataIntervalTimetable"):
        run(provider.RepairOperator, **OPTIONS, partition={"id": {"start": moment, "end": moment}}, output_table="out")


def test_a_suite_that_the_repaired_rows_still_fail_fails_the_task(run, duck):
    never = suite_of(gx.expectations.ExpectColumnMaxToBeBetween(column="id", max_value=5))
    once_filled = suite_of(gx.expectations.ExpectColumnValuesToNotBeNull(column="v0"))
    gate = run(provider.CheckBatchOperator, task_id="gate", **PAIRS, on_fault="warn")
    matched = run(provider.MatchRowsOperator, upstream=gate)
    with pytest.raises(AirflowFailException, match="expect_column_max_to_be_between on id"):
        run(provider.CheckBatchOperator, upstream=matched, suite=never)
    again = run(provider.CheckBatchOperator, upstream=matched, suite=once_filled, on_fault="warn")
    with pytest.raises(AirflowFailException, match="still fail the suite"):
        run(provider.WritePseudoLabelsOperator, upstream=again, suite=never, output_table="out")
    with duck.transaction() as session:
        assert session.column_types("out") is None
    written = run(provider.WritePseudoLabelsOperator, upstream=again, suite=once_filled, output_table="out")
    assert [output["summary"]["recheck"]["suite"]["status"] for output in (again, written)] == ["found", "passed"]


@pytest.mark.parametrize(
    ("columns", "stages"),
    [
        ({"swap_columns": "{{ params.names }}"}, "unscramble"),
        ({"label_columns": ["a"]}, "covariance scores mix match"),
        ({}, "unscramble covariance scores mix match"),
    ],
)
def test_a_group_has_the_stages_that_its_columns_need_and_each_links_to_the_report(columns, stages):
    with DAG("group") as dag:
        provider.repair_group(**PLACES, **columns)
    assert dag.task_ids == [f"repair.{name}" for name in ("check", *stages.split(), "recheck", "write")]
    key = SimpleNamespace(dag_id="group", run_id="run", task_id=dag.task_ids[1], map_index=-1)
    assert "/tasks/repair.write/plugin/" in ReportLink().get_link(dag.tasks[1], ti_key=key)


def test_the_checks_message_says_where_what_and_where_to_read_on(duck, tmp_path, monkeypatch):
    duck.load("given", GIVEN)
    monkeypatch.setenv("AIRFLOW__API__BASE_URL", "https://airflow.example/")
    arguments = {"conn_id": "warehouse", "table": "given", "partition": {"id": {"start": 0, "end": 150}}, **OPTIONS}
    check = provider.CheckBatchOperator(task_id="check", artifact_path=str(tmp_path), on_fault="warn", **arguments)
    message = execute(check)["message"]
    assert message.startswith("given, id 0 to 150: ")
    assert "low" in message
    assert message.endswith("Report: https://airflow.example/dags/dag/runs/first/tasks/check/plugin/ebops-report")


def test_files_have_their_standard_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    datasets = lineage(None, ["s3a://store@bucket/a/b.csv", "in.csv"], []).inputs
    assert [(one.namespace, one.name) for one in datasets] == [
        ("s3://bucket", "a/b.csv"),
        ("file", f"{tmp_path}/in.csv"),
    ]
    assert table_asset(None, "s3://store@bucket/a/b.csv").uri == "s3://bucket/a/b.csv"
    assert asset_as_dataset(table_asset(None, "in.csv"), None) == datasets[1]


@pytest.mark.slow
def test_a_table_has_the_name_that_its_provider_gives_it(connect, server):
    connect("mariadb")
    dataset = asset_as_dataset(table_asset("warehouse", "readings"), None)
    assert dataset.namespace == f"mysql://127.0.0.1:{server('mariadb')['port']}"
    assert dataset.name.split(".")[1:] == ["readings"]


@pytest.mark.slow
@pytest.mark.parametrize("record", [False, "files"])
def test_the_reference_is_drawn_from_the_days_that_passed(run, duck, record):
    days = [TRUTH, GIVEN, TRUTH]
    duck.load("days", pd.concat(rows.assign(day=day) for day, rows in enumerate(days)))
    arguments = {"table": "days", "reference_runs": "2", "on_fault": "warn", "record": record, **PAIRS}
    for day in range(3):
        output = run(provider.CheckBatchOperator, partition={"day": day}, **arguments)
        assert Path(output["path"], "reference.parquet").exists() == (day > 0)
    assert set(pd.read_parquet(Path(output["path"], "reference.parquet"))["day"]) == {0}
    with duck.transaction() as session:
        assert (session.column_types("ebops_runs") is None) == (record == "files")


def test_a_groups_tasks_need_no_columns_and_give_what_the_api_gives(duck, tmp_path):
    given = carelessly_joined(flights.true_flights()[:900], seed=0)
    duck.load("given", given)
    with DAG("group") as dag:
        provider.repair_group(**PLACES | {"artifact_path": str(tmp_path)}, conn_id="warehouse", id_column="id")
    gate, *later = dag.tasks
    gate.on_fault = "warn"
    output = execute(gate)
    for operator in later:
        operator.upstream = json.loads(json.dumps(output))
        output = execute(operator)
    expected = ebops.repair(given, id_column="id").table
    assert duck.read("out")[flights.ROUTE].astype(str).equals(expected[flights.ROUTE].astype(str))
    assert not expected["dest"].equals(given["dest"])
