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
    by_hand = gx.ExpectationSuite("by_hand", [ExpectTableRowsToBeLabeled(label_columns=["v0"]), import_guard()])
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


def test_the_expectation_that_the_guard_borrows_still_counts_columns():
    batch = pandas_batch(TRUTH)
    results = [batch.validate(built_in.ExpectTableColumnCountToEqual(value=count)) for count in (9, 8)]
    assert [(result.success, result.result["observed_value"]) for result in results] == [(True, 9), (False, 9)]
