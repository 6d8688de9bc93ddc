"""The tasks of a repair that takes several rounds, or is withheld, against the API."""

from dataclasses import replace

import pandas as pd
import pytest
from upath import UPath

import ebops
import ebops_airflow as provider
from ebops.faults.shuffled.links import Linked
from ebops.results import Result
from ebops.storage.artifacts import Progress
from tests.support import several_faults
from tests.support.repairs import apply, undo
from tests.support.tables import faulty_batch, shuffled, sides

TRUTH, GIVEN, _ = faulty_batch(150)
PAIRS = {**sides(TRUTH), "id_column": "id"}
STAGES = (
    provider.UnscrambleColumnsOperator,
    provider.EstimateCovarianceOperator,
    provider.FitScoresOperator,
    provider.MixEstimatorsOperator,
    provider.MatchRowsOperator,
)


def in_tasks(run, **options):
    last = run(provider.CheckBatchOperator, task_id="gate", on_fault="warn", **options)
    for kind in (*STAGES, provider.CheckBatchOperator):
        last = run(kind, upstream=last)
    return run(provider.WritePseudoLabelsOperator, upstream=last, output_table="out")


def texts(table):
    return table.astype(object).map(str, na_action="ignore").fillna("").to_numpy().tolist()


@pytest.mark.parametrize("case", [pytest.param("two_blocks", marks=pytest.mark.slow), "swap_behind_a_shift"])
def test_later_rounds_are_stored_replayed_published_and_undone(run, duck, case):
    given, _ = getattr(several_faults, case)()
    duck.load("loans", given)
    before, expected = duck.read("loans"), ebops.repair(given, id_column="id")
    written = in_tasks(run, table="loans", id_column="id")
    replayed = Result.of(Progress.load(UPath(written["path"])).run)
    assert texts(duck.read("out")[given.columns]) == texts(expected.table[given.columns])
    assert texts(replayed.changes) == texts(expected.changes)
    assert texts(replayed.proposals) == texts(expected.proposals)
    assert replayed.summary == expected.summary
    apply(table="loans", output="out")
    assert duck.read("loans").equals(duck.read("out")[given.columns])
    undo(table="loans", output="out")
    assert duck.read("loans").equals(before)


@pytest.mark.slow
def test_a_late_option_does_the_later_rounds_again(run, duck):
    given, _ = several_faults.two_pairs()
    duck.load("places", given)
    first = run(provider.RepairOperator, task_id="first", table="places", id_column="id")
    again = run(provider.RepairOperator, upstream=first, max_error_rate=0)
    expected = ebops.repair(given, id_column="id", max_error_rate=0)
    assert texts(Result.of(Progress.load(UPath(again["path"])).run).changes) == texts(expected.changes)


@pytest.mark.parametrize("way", ["tasks", *(pytest.param(way, marks=pytest.mark.slow) for way in ("force", "fitted"))])
def test_a_repair_that_makes_things_worse_is_withheld(run, duck, monkeypatch, way):
    def careless(linked, batch):
        edit = careful(linked, batch)
        worse = shuffled(edit.batch.table, 0.7 * bool(linked.counts))
        return replace(edit, batch=edit.batch.with_columns({name: worse[name] for name in batch.label_columns}))

    skipping = {"fitted": run(provider.FitModelOperator, **PAIRS)} if way == "fitted" else {"force": True}
    careful = Linked.edit
    monkeypatch.setattr(Linked, "edit", careless)
    if way == "tasks":
        written = in_tasks(run, **PAIRS)
    else:
        written = run(provider.RepairOperator, **PAIRS, **skipping, output_table="out")
    summary = written["summary"]
    assert (summary["outcome"], summary["check"]["shuffled"]["status"]) == ("partial", "found")
    assert "made the batch worse" in summary["withheld"]
    pd.testing.assert_frame_equal(duck.read("out")[GIVEN.columns], duck.read("given"))
    assert Result.of(Progress.load(UPath(written["path"])).run).changes.empty
