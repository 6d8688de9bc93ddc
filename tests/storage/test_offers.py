"""Whole columns whose move is a proposal: they are published, ticked, applied and undone."""

import numpy as np
import pandas as pd
import pytest
from airflow.providers.common.compat.sdk import AirflowFailException

import ebops_airflow as provider
from ebops.errors import InputError
from tests.support.repairs import apply, log_of, publish_log, quick_on, rows_of, undo
from tests.support.tables import loans, pasted, without_rows
from tests.support.tasks import execute

TRUTH, BLOCK = loans(200), ["balance", "grade"]
TABLES = {"conn_id": "warehouse", "table": "readings", "id_column": "id", "output_table": "repaired"}
SIDES = log_of(
    *[("0", "a", "1", "2", 0), ("1", "a", "2", "1", 0), ("0", "b", "3", "4", 1), ("1", "b", "4", "3", 1)],
    stage="one_side",
)


@pytest.fixture(params=[pytest.param("one task", marks=pytest.mark.slow), "several tasks"])
def repair(request, duck, tmp_path):
    def run(kind, **arguments):
        return execute(kind(task_id=kind.__name__, artifact_path=str(tmp_path), **arguments))

    def repair(given):
        duck.load("readings", given)
        if request.param == "one task":
            return run(provider.RepairOperator, **TABLES)
        gate = run(provider.CheckBatchOperator, **TABLES | {"output_table": None}, on_fault="warn")
        matched = run(provider.MatchRowsOperator, upstream=gate)
        return run(provider.WritePseudoLabelsOperator, upstream=matched, output_table="repaired")

    return repair


def tick(database, *columns):
    database.run(f"UPDATE repaired_proposals SET accept = column_name IN ({', '.join(map(repr, columns))})")


def patch(kind=provider.ApplyChangesOperator, **arguments):
    return execute(kind(task_id="patch", **TABLES, **arguments))


def assert_holds(database, table, name="readings"):
    pd.testing.assert_frame_equal(database.read(name)[table.columns].astype(table.dtypes), table)


def test_either_side_can_be_applied_and_undone_but_not_both(duck, repair):
    truth = TRUTH.drop(columns="note")
    repair(given := pasted(truth, BLOCK, np.arange(200)[::-1]))
    assert_holds(duck, given, "repaired")
    assert set(rows_of("repaired_proposals", "stage")) == {("one_side",)}
    tick(duck, "balance", "amount")
    for preview in (True, False):
        with pytest.raises(AirflowFailException, match=r"Either .*balance.* can move"):
            patch(preview=preview)
    for column, records in (("balance", truth), ("amount", truth[::-1].reset_index(drop=True).assign(id=truth["id"]))):
        assert_holds(duck, given)
        tick(duck, column)
        assert patch()["applied_groups"] == 1
        assert_holds(duck, records)
        patch(provider.UndoChangesOperator)
    assert_holds(duck, given)


@pytest.mark.parametrize("fault", ["sort", pytest.param("lost row", marks=pytest.mark.slow)])
def test_a_column_follows_its_block_once_it_is_ticked(duck, repair, fault):
    given, truth = pasted(TRUTH, [*BLOCK, "note"], TRUTH["income"].argsort()), TRUTH
    if fault == "lost row":
        coupon = pd.Series(np.random.default_rng(5).integers(10**6, size=200)).mask(lambda codes: codes.index % 3 == 1)
        given, truth = without_rows(TRUTH.assign(note=coupon), BLOCK, [80])
        truth["note"] = coupon.shift().where(coupon.index > 80, coupon).mask(coupon.index == 80)
    assert repair(given)["summary"]["undecided_columns"] == ["note"]
    assert set(rows_of("repaired_proposals", "stage", "column_name")) == {("with_block", "note")}
    patch()
    assert_holds(duck, truth.assign(note=given["note"]))
    tick(duck, "note")
    patch()
    assert_holds(duck, truth)
    patch(provider.UndoChangesOperator)
    assert_holds(duck, given)


@quick_on("sqlite")
@pytest.mark.parametrize("is_retried", [False, True])
def test_the_other_side_is_refused_until_the_first_is_undone(database, is_retried):
    database.load("readings", pd.DataFrame({"id": [0, 1], "a": [1, 2], "b": [3, 4]}))
    publish_log(log_of(), proposals=SIDES)
    tick(database, "a")
    apply()
    if is_retried:
        publish_log(log_of(), proposals=SIDES)
    assert apply().cells.empty
    tick(database, "b")
    with pytest.raises(InputError, match=r"Either a \(change_group 0, applied already\) or else b \(change_group 1\)"):
        apply()
    assert rows_of("readings", "id", "a", "b") == [(0, 2, 3), (1, 1, 4)]
    undo()
    apply()
    assert rows_of("readings", "id", "a", "b") == [(0, 1, 4), (1, 2, 3)]
