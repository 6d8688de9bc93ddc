"""Broken rules reach the gate, its alert, XCom and the history."""

import json
from pathlib import Path

import pandas as pd
import pytest
from airflow.providers.common.compat.sdk import AirflowFailException
from airflow.sdk import DAG

import ebops
from ebops.report.trend import batches_of
from ebops_airflow import CheckBatchOperator, FitModelOperator, RepairOperator, repair_group
from tests.support import shop

DAYS = [shop.orders([day], 60).assign(day=day) for day in range(4)]
SOURCE = {"table": "orders", "id_column": "id"}


@pytest.fixture(autouse=True)
def orders(duck):
    duck.load("orders", pd.concat([*DAYS[:3], shop.in_cents(DAYS[3])]))


def test_a_monitor_fails_on_a_broken_rule_until_that_is_ignored(run, duck):
    monitor, pushed = {**SOURCE, "reference_runs": 3}, {}
    run(CheckBatchOperator, partition={"day": {"start": 0, "end": 3}}, **monitor)
    with pytest.raises(AirflowFailException, match=r"(?s)weight divided by 100.*ignore_rules=\['form\(weight\)'\]"):
        run(CheckBatchOperator, xcoms=pushed, partition={"day": 3}, **monitor)
    lines = duck.read("ebops_runs", "recorded_at")
    for summary in (pushed["return_value"]["summary"], json.loads(lines["summary"].iloc[-1])):
        [rule] = summary["check"]["inconsistent"]["rules"]
        assert (rule["name"], rule["exceptions"], "examples" in rule) == ("form(weight)", 60, False)
        assert ["code", "link"] in summary["tied_columns"]
    assert batches_of(lines)["inconsistent_share"].tolist() == [0, 1]
    assert "60 of 60 rows break it" in Path(pushed["return_value"]["path"], "report.html").read_text()
    for rendered in ("form(weight)", "['form(weight)']"):
        again = run(CheckBatchOperator, partition={"day": 3}, ignore_rules=rendered, **monitor)
        assert again["summary"]["outcome"] == "clean"


def test_a_fitted_models_rules_judge_the_repair_and_the_tasks_after_it(run):
    fitted = run(FitModelOperator, partition={"day": [0, 1, 2]}, **SOURCE)
    repaired = run(RepairOperator, fitted=fitted, partition={"day": 3}, **SOURCE)
    for output in (repaired, run(CheckBatchOperator, upstream=repaired)):
        assert output["summary"]["recheck"]["inconsistent"]["columns"] == ["weight"]


def test_a_group_gives_ignore_rules_to_its_gate():
    with DAG("dag"):
        group = repair_group(artifact_path="a", output_table="out", ignore_rules=["key(*)"], **SOURCE)
    assert group.get_child_by_label("check").options["ignore_rules"] == ["key(*)"]


def test_a_suite_of_rules_names_those_that_fail(run):
    from ebops_gx import suite_from_rules

    suite = suite_from_rules(ebops.rules(pd.concat(DAYS[:3]), id_column="id"))
    with pytest.raises(AirflowFailException, match=r"1 of \d+ expectations failed: form\(weight\)\."):
        run(CheckBatchOperator, partition={"day": 3}, suite=suite, **SOURCE)
