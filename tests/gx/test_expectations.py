import subprocess
import sys

import great_expectations as gx
import numpy as np
import pytest
from great_expectations import expectations as built_in

from ebops_airflow.demo import flights
from ebops_gx import ExpectTableRowsToBeAligned, ExpectTableRowsToBeLabeled, ExpectTableRowsToBeValid, build_suite
from tests.support.flights import carelessly_joined
from tests.support.gx_batches import pandas_batch
from tests.support.tables import faulty_batch, sensors, shuffled, sides, unlabeled

TRUTH, GIVEN, OPTIONS = faulty_batch()


def test_the_suite_passes_a_clean_batch_and_names_the_faulty_rows(batch_of):
    assert batch_of(TRUTH).validate(build_suite(**OPTIONS)).success
    results = batch_of(GIVEN).validate(build_suite(**OPTIONS), result_format="COMPLETE").results
    rows = {
        result.expectation_config.type.split("_")[-1]: result.result["unexpected_index_list"]
        for result in results
        if not result.success
    }
    assert (rows["labeled"], rows["unscrambled"]) == (list(range(20)), list(range(15, 30)))
    assert (GIVEN["v0"] != TRUTH["v0"])[rows["aligned"]].mean() > 0.9
    assert batch_of(TRUTH[:0]).validate(build_suite(**OPTIONS)).statistics["unsuccessful_expectations"] == 3


@pytest.mark.slow
def test_a_large_table_is_sampled_repeatably_but_empty_labels_are_all_counted(batch_of):
    table = unlabeled(shuffled(sensors(9000), 0.05), [5000]).assign(id=range(9000))
    aligned = ExpectTableRowsToBeAligned(**sides(table), id_column="id", sample_size=3000)
    first, second = (batch_of(rows).validate(aligned).result for rows in (table, table[::-1]))
    assert first == second
    assert first["unexpected_percent"] == pytest.approx(5, abs=1.5)
    assert first["details"]["rows_examined"] == (9000 if batch_of is pandas_batch else 3000)
    assert ("a sample of 3,000" in first["observed_value"]) == (batch_of is not pandas_batch)
    assert (
        batch_of(table)
        .validate(ExpectTableRowsToBeLabeled(label_columns=["v0"], sample_size=3000))
        .result["unexpected_count"]
        == 1
    )


def test_built_in_checks_pass_a_shuffled_batch_that_ours_flags():
    checks = []
    for name, column in TRUTH.items():
        checks += [
            built_in.ExpectColumnValuesToNotBeNull(column=name),
            built_in.ExpectColumnValuesToBeBetween(column=name, min_value=column.min(), max_value=column.max()),
            built_in.ExpectColumnMeanToBeBetween(
                column=name, min_value=column.mean() - 1e-9, max_value=column.mean() + 1e-9
            ),
            built_in.ExpectColumnStdevToBeBetween(
                column=name, min_value=column.std() - 1e-9, max_value=column.std() + 1e-9
            ),
        ]
    batch = pandas_batch(shuffled(TRUTH, 0.3))
    assert batch.validate(gx.ExpectationSuite("built in", checks)).success
    assert not batch.validate(build_suite(**OPTIONS)).success


def test_mostly_severity_result_format_and_bad_input():
    batch = pandas_batch(GIVEN)
    assert [batch.validate(build_suite(**OPTIONS, mostly=mostly)).success for mostly in (0.8, 0.99)] == [True, False]
    assert batch.validate(build_suite(**OPTIONS, severity="warning")).get_max_severity_failure().value == "warning"
    labeled = ExpectTableRowsToBeLabeled(label_columns=["v0"])
    assert batch.validate(labeled, result_format="BOOLEAN_ONLY").result == {}
    assert "partial_unexpected_index_list" not in batch.validate(labeled, result_format="BASIC").result
    assert "Did you mean 'v0'" in str(batch.validate(ExpectTableRowsToBeLabeled(label_columns=["V0"])).exception_info)


@pytest.mark.slow
def test_a_checkpoint_runs_in_a_new_process_and_reads_well_in_data_docs(tmp_path):
    context = gx.get_context(mode="file", project_root_dir=tmp_path)
    GIVEN.to_parquet(tmp_path / "given.parquet")
    TRUTH.to_csv(tmp_path / "reference.csv", index=False)
    data = (
        context.data_sources.add_pandas("frames")
        .add_dataframe_asset("frame")
        .add_batch_definition_whole_dataframe("whole")
    )
    suite = context.suites.add(build_suite(**OPTIONS, reference_path=str(tmp_path / "reference.csv")))
    validation = context.validation_definitions.add(gx.ValidationDefinition(name="readings", data=data, suite=suite))
    context.checkpoints.add(
        gx.Checkpoint(
            name="nightly",
            validation_definitions=[validation],
            actions=[gx.checkpoint.UpdateDataDocsAction(name="docs")],
        )
    )
    code = """
import sys, pandas, ebops_gx, great_expectations as gx
checkpoint = gx.get_context(mode="file", project_root_dir=".").checkpoints.get("nightly")
[result] = checkpoint.run({"dataframe": pandas.read_parquet("given.parquet")}).run_results.values()
print([one.result["details"]["status"] for one in result.results], "airflow" in sys.modules)
"""
    printed = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True
    ).stdout
    assert printed.strip() == "['found', 'found', 'found', 'passed'] False"
    [page] = (tmp_path / "gx/uncommitted/data_docs/local_site/validations").rglob("*.html")
    assert "must sit on the same rows as their own" in page.read_text()
    assert "20 of 300 rows (6.7%) lack a label." in page.read_text()


def test_a_label_of_any_kind_needs_no_features(batch_of):
    table = sensors(600, 2).assign(id=range(600))
    table = table[["id", "u0", "u1"]].assign(size=np.where(table["v0"] > 4, "large", "small"))
    suite = build_suite(label_columns="size", id_column="id")
    assert batch_of(table).validate(suite).success
    loose = table.assign(size=table["size"].sample(frac=1, random_state=0).to_numpy())
    assert [result.success for result in batch_of(loose).validate(suite).results].count(False) == 1
    table.loc[3, "size"] = None
    assert batch_of(table).validate(ExpectTableRowsToBeLabeled(label_columns=["size"])).result["unexpected_count"] == 1


def test_a_bad_option_is_refused_when_the_expectation_is_made():
    with pytest.raises(ValueError, match="false_alarm_rate"):
        ExpectTableRowsToBeAligned(label_columns=["a"], false_alarm_rate=2)


def test_with_no_columns_the_suite_checks_the_whole_table(batch_of):
    truth = flights.true_flights()[:900]
    given = carelessly_joined(truth, seed=0)
    sound, faulty = (
        batch_of(rows.astype(object).where(rows.notna(), None).infer_objects()).validate(build_suite(id_column="id"))
        for rows in (truth, given)
    )
    assert (sound.success, faulty.success) == (True, False)
    assert set(faulty.results[0].result["details"]["columns"]) == set(flights.ROUTE)


def test_a_broken_rule_is_a_fault_of_its_own():
    batch = pandas_batch(TRUTH.assign(u0=TRUTH["u0"].mask(TRUTH["id"] == 7, -1)))
    suite = build_suite(**OPTIONS, bounds={"u0": (0, None)})
    results = {one.expectation_config.type: one for one in batch.validate(suite, result_format="COMPLETE").results}
    assert results["expect_table_rows_to_be_valid"].result["unexpected_index_list"] == [7]


def test_an_expectation_of_valid_rows_with_no_rule_says_what_it_lacks():
    result = pandas_batch(TRUTH).validate(ExpectTableRowsToBeValid(swap_columns=["low", "high"]))
    assert not result.success
    assert "Give ordered or bounds." in str(result.exception_info)
