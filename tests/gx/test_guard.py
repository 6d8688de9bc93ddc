"""A saved suite fails where ebops_gx was not imported."""

import subprocess
import sys

import great_expectations as gx
import pytest
from great_expectations import expectations as built_in

from ebops_gx import ExpectTableRowsToBeLabeled, build_suite, import_guard
from tests.support.gx_batches import pandas_batch
from tests.support.tables import faulty_batch

TRUTH, _, OPTIONS = faulty_batch(150)
FRESH_PROCESS = """
import pandas, great_expectations as gx
rows = {"dataframe": pandas.read_parquet("truth.parquet")}
context = gx.get_context(mode="file", project_root_dir=".")
print(*(context.checkpoints.get(name).run(rows).success for name in ("built", "by_hand")))
early = context.validation_definitions.get("by_hand")
import ebops_gx
print(early.data.get_batch(rows).validate(early.suite).success, context.checkpoints.get("by_hand").run(rows).success)
"""


@pytest.mark.slow
def test_a_checkpoint_fails_until_the_import_comes_before_the_loading(tmp_path):
    context = gx.get_context(mode="file", project_root_dir=tmp_path)
    TRUTH.to_parquet(tmp_path / "truth.parquet")
    asset = context.data_sources.add_pandas("frames").add_dataframe_asset("frame")
    data = asset.add_batch_definition_whole_dataframe("whole")
    by_hand = gx.ExpectationSuite("by_hand", [ExpectTableRowsToBeLabeled(label_columns=["v0"])])
    for suite in map(context.suites.add, (build_suite("built", **OPTIONS, severity="warning"), by_hand)):
        validation = context.validation_definitions.add(
            gx.ValidationDefinition(name=suite.name, data=data, suite=suite)
        )
        context.checkpoints.add(gx.Checkpoint(name=suite.name, validation_definitions=[validation]))
    done = subprocess.run([sys.executable, "-c", FRESH_PROCESS], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == ["False", "False", "False", "True"], done.stderr[-2000:]
    assert "Overwriting" not in done.stderr
    [saved] = (tmp_path / "gx/uncommitted/validations/built").rglob("*.json")
    assert "import ebops_gx before this suite is loaded" in saved.read_text()


def added_whole(suites, expectation):
    return suites.add(suite=gx.ExpectationSuite("mine", [expectation]))


def replaced(suites, expectation):
    suites.add(gx.ExpectationSuite("mine"))
    return suites.add_or_update(gx.ExpectationSuite("mine", [expectation]))


def added_to(suites, expectation):
    suite = suites.add(gx.ExpectationSuite("mine"))
    assert suite.add_expectation(expectation) is expectation
    return suite


def edited(suites, expectation):
    suite = suites.add(gx.ExpectationSuite("mine"))
    suite.expectations.append(expectation)
    suite.save()
    return suite


@pytest.mark.parametrize("saved", [added_whole, replaced, added_to, edited])
def test_a_suite_gets_one_guard_however_it_is_saved_and_only_if_it_needs_one(saved):
    suites = gx.get_context(mode="ephemeral").suites
    suite = saved(suites, ExpectTableRowsToBeLabeled(label_columns=["v0"]))
    assert suite.is_fresh().success
    suite.add_expectation(ExpectTableRowsToBeLabeled(label_columns=["v1"]))
    suite.save()
    assert [one.description for one in suites.get("mine").expectations] == [None, import_guard().description, None]
    assert pandas_batch(TRUTH).validate(suite).success
    others = gx.get_context(mode="ephemeral").suites
    assert len(saved(others, built_in.ExpectColumnToExist(column="v0")).expectations) == 1


def test_the_expectation_that_the_guard_borrows_still_counts_columns():
    batch = pandas_batch(TRUTH)
    results = [batch.validate(built_in.ExpectTableColumnCountToEqual(value=count)) for count in (9, 8)]
    assert [(result.success, result.result["observed_value"]) for result in results] == [(True, 9), (False, 9)]
