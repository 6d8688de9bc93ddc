import json
from datetime import timedelta
from pathlib import Path

import great_expectations as gx
import pandas as pd
import pytest
from airflow.providers.common.compat.sdk import AirflowFailException

import ebops
import ebops_airflow as provider
from ebops.storage.brief_summaries import brief
from ebops_airflow.lineage import table_asset
from ebops_gx import build_suite
from ebops_gx.gate import ExpectationCrashed
from tests.support.tables import faulty_batch, labels_of, same_rows, sides
from tests.support.tasks import execute

TRUTH, GIVEN, OPTIONS = faulty_batch(150)
PAIRS = {**sides(TRUTH), "id_column": "id"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{}, {"method": "paper"}, {"model": "poisson"}, {"model": "poisson", "method": "paper"}]
)
def test_a_chain_of_stages_equals_the_api(run, duck, options):
    counts = GIVEN.assign(**(100 * GIVEN[["u0", "u1", "u2"]]).round(), **100 * labels_of(GIVEN))
    table = counts if "model" in options else GIVEN
    duck.load("counts", table)
    output = run(provider.EstimateCovarianceOperator, table="counts", **PAIRS, **options)
    for kind in (provider.FitScoresOperator, provider.MixEstimatorsOperator, provider.MatchRowsOperator):
        output = run(kind, upstream=json.loads(json.dumps(output)))
    run(provider.WritePseudoLabelsOperator, upstream=output, output_table="out")
    assert same_rows(
        labels_of(duck.read("out")), labels_of(ebops.repair(table, **PAIRS, **options, force=True).table)
    ).all()


def test_an_operator_alone_does_only_its_own_job(run, duck):
    summary = run(provider.WritePseudoLabelsOperator, **PAIRS, output_table="out")["summary"]
    assert "link_status" not in summary
    assert same_rows(labels_of(duck.read("out")), labels_of(ebops.fill(GIVEN, **PAIRS).table)).all()
    scores = run(provider.FitScoresOperator, **PAIRS)
    assert run(provider.MixEstimatorsOperator, upstream=scores, gamma=0.25)["summary"]["gamma"] == 0.25
    with pytest.raises(AirflowFailException, match="seed belongs on the first task"):
        run(provider.MixEstimatorsOperator, upstream=scores, seed=1)


def test_a_stage_that_ran_behind_a_clean_gate_keeps_its_result(run, duck):
    gate = run(provider.CheckBatchOperator, table="truth", **PAIRS)
    run(provider.WritePseudoLabelsOperator, upstream=run(provider.MatchRowsOperator, upstream=gate), output_table="out")
    assert duck.read("out")["ebops_link_probability"].min() > 0.9


@pytest.mark.parametrize(
    ("damage", "message"), [("delete", "is missing"), ("truncate", "is truncated"), ("rewrite", "was rewritten")]
)
def test_a_damaged_artifact_fails_at_once_and_clearly(run, damage, message):
    first = run(provider.EstimateCovarianceOperator, **PAIRS)
    second, path = run(provider.MatchRowsOperator, upstream=first), Path(first["path"], "table.parquet")
    if damage == "rewrite":
        run(provider.EstimateCovarianceOperator, table="truth", **PAIRS)
    else:
        path.unlink() if damage == "delete" else path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(AirflowFailException, match=message):
        run(provider.WritePseudoLabelsOperator, upstream=second)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"id_column": "low"}, "Several rows"),
        ({"id_column": "v0"}, "has no id"),
        ({"table": "gone"}, "no table 'gone'"),
        ({"partition": {"idd": 1}}, "Did you mean 'id'"),
        ({"output_table": "GIVEN"}, "must not be the source"),
        ({"model": "poisson"}, "whole number"),
    ],
)
@pytest.mark.parametrize("kind", [provider.RepairOperator, provider.CheckBatchOperator])
def test_bad_input_burns_no_retry(run, kind, arguments, message):
    with pytest.raises(AirflowFailException, match=message):
        run(kind, **PAIRS | arguments)


def test_the_check_fails_or_warns_and_reports_either_way(run):
    xcoms = {}
    with pytest.raises(AirflowFailException, match="unlabeled rows, shuffled rows and scrambled rows"):
        run(provider.CheckBatchOperator, xcoms, **OPTIONS, reference_table="truth")
    assert "Rows that look shuffled" in Path(xcoms["ebops_report"], "report.html").read_text()
    assert (
        run(provider.CheckBatchOperator, **OPTIONS, on_fault="warn")["summary"]["check"]
        == brief(ebops.check(GIVEN, **OPTIONS).summary, 3)["check"]
    )
    assert run(provider.CheckBatchOperator, table="truth", **OPTIONS)["summary"]["outcome"] == "clean"
    with pytest.raises(AirflowFailException, match="has no rows"):
        run(provider.CheckBatchOperator, partition={"id": -1}, **OPTIONS)


def test_a_users_suite_can_find_warn_crash_or_be_refused(run, tmp_path):
    def check(suite):
        return run(provider.CheckBatchOperator, table="truth", **PAIRS, suite=suite)["summary"]["check"]["suite"]

    def suite(**arguments):
        return gx.ExpectationSuite(
            "own", [gx.expectations.ExpectColumnMaxToBeBetween(**{"column": "id", "max_value": 5} | arguments)]
        )

    with pytest.raises(AirflowFailException, match="expect_column_max_to_be_between on id"):
        check(suite)
    assert check(suite(severity="warning"))["status"] == "passed"
    with pytest.raises(ExpectationCrashed, match="absent"):
        check(suite(column="absent"))
    document = json.dumps(build_suite(**PAIRS).to_json_dict())
    (path := tmp_path / "suite.json").write_text(document)
    assert check(str(path))["message"] == "Every expectation holds."
    path.write_text(document.replace("expect_table_rows_to_be_aligned", "expect_what_was_never_imported"))
    with pytest.raises(AirflowFailException, match=r"of at least 3|can't be loaded whole"):
        check(str(path))


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_files_are_sources_and_outputs(run, tmp_path, suffix):
    source, output = tmp_path / f"given.{suffix}", tmp_path / f"out.{suffix}"
    getattr(GIVEN.assign(day=["a", "b"] * 75), f"to_{suffix}")(source, index=False)
    files = {"conn_id": None, "table": f"file://{source}", "output_table": str(output), **OPTIONS}
    for _ in range(2):
        run(provider.RepairOperator, **files, partition={"day": "a"})
    written = getattr(pd, f"read_{suffix}")(output).sort_values("id")
    assert same_rows(written[["id", "low", "high"]], TRUTH[["id", "low", "high"]][::2]).all()
    assert len(pd.read_parquet(tmp_path / "ebops_runs")) == 1
    assert set(pd.read_parquet(tmp_path / "out_changes")["stage"]) >= {"unscramble", "fill"}
    with pytest.raises(AirflowFailException, match="other partitions"):
        run(provider.RepairOperator, **files, partition={"day": "b"})


def test_a_source_file_is_not_overwritten_under_another_spelling(run, tmp_path):
    GIVEN.to_parquet(source := tmp_path / "given.parquet")
    before = source.read_bytes()
    with pytest.raises(AirflowFailException, match="must not be the source"):
        run(provider.MatchRowsOperator, conn_id=None, table=f"file://{source}", output_table=str(source), **PAIRS)
    assert source.read_bytes() == before


def test_cleaning_removes_only_old_artifacts(run, tmp_path):
    folder = Path(run(provider.EstimateCovarianceOperator, **PAIRS)["path"])
    (folder / "notes.txt").write_text("mine")
    for days, removed in ((1, 0), (0, 1)):
        assert (
            execute(
                provider.CleanArtifactsOperator(
                    task_id="clean", artifact_path=str(tmp_path / "artifacts"), keep=timedelta(days)
                )
            )
            == removed
        )
    assert [path.name for path in folder.iterdir()] == ["notes.txt"]


def test_assets_and_lineage_are_declared_and_no_secret_gets_out(connect, server, tmp_path, caplog, capfd):
    connect("postgres").load("given", GIVEN)
    connection = server("postgres")
    operator = provider.RepairOperator(
        task_id="task", conn_id="warehouse", table="given", output_table="out", artifact_path=str(tmp_path), **OPTIONS
    )
    output, lineage = execute(operator), operator.get_openlineage_facets_on_start()
    assert (operator.inlets, operator.outlets) == (
        [table_asset("warehouse", "given")],
        [table_asset("warehouse", "out")],
    )
    assert lineage.inputs[0].namespace == f"postgres://127.0.0.1:{connection['port']}"
    assert lineage.outputs[0].name.endswith(".public.out")
    seen = f"{output} {lineage} {caplog.text} {capfd.readouterr()}".encode() + b"".join(
        path.read_bytes() for path in Path(output["path"]).iterdir()
    )
    assert connection["password"][:16].encode() not in seen
