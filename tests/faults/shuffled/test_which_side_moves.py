"""With no column names, a column moves only on evidence about itself."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import ebops
from ebops.discovery.blocks import Columns
from ebops.discovery.sides import Sides, others_may_have_lost_them
from ebops.faults.shuffled import leads
from ebops.report.words import open_faults
from tests.support.tables import loans, orders_placed, pasted, without_rows

RELATED = ["balance", "grade"]


def assert_holds(table, truth):
    one, other = (part[truth.columns].astype(object).map(str, na_action="ignore").fillna("") for part in (table, truth))
    pd.testing.assert_frame_equal(one, other)


@pytest.mark.parametrize("key", ["income", "id"])
@pytest.mark.parametrize("went_along", [True, False])
def test_a_column_with_no_evidence_stays_and_its_move_is_a_proposal(key, went_along):
    truth = loans()
    order = (truth[key].astype(str) if key == "id" else truth[key]).argsort()
    given = pasted(truth, [*RELATED, *["note"] * went_along], order)
    result = ebops.repair(given, id_column="id")
    assert_holds(result.table, truth.assign(note=given["note"]))
    assert (result.summary["outcome"], result.summary["undecided_columns"]) == ("partial", ["note"])
    assert result.summary["warnings"][0].startswith("note may still be out of step")
    assert set(result.proposals["column_name"]) == {"note"}
    accepted = result.accept(result.proposals["change_group"].unique())
    assert (accepted.summary["outcome"], accepted.summary["warnings"]) == ("repaired", [])
    assert set(accepted.changes.query("column_name == 'note'")["stage"]) == {"accepted"}
    assert (accepted.table["note"] == truth["note"]).all() == went_along


def test_columns_that_vouch_only_for_each_other_stay_and_are_one_proposal():
    fee = np.random.default_rng(5).gamma(3, size=800).round(2)
    truth = loans().drop(columns="note").assign(fee=fee, tax=(fee * 0.2).round(2))
    result = ebops.repair(pasted(truth, RELATED, truth["income"].argsort()), id_column="id")
    assert_holds(result.table, truth)
    assert result.proposals.groupby("change_group")["column_name"].agg(frozenset).tolist() == [{"fee", "tax"}]


def test_a_column_whose_own_runs_return_is_evidence_enough():
    truth = loans().drop(columns="note").assign(shift=np.arange(800) // 10 % 7)
    result = ebops.repair(pasted(truth, [*RELATED, "shift"], truth["id"].astype(str).argsort()), id_column="id")
    assert_holds(result.table, truth)
    assert result.summary["outcome"] == "repaired"


def test_a_sparse_neighbour_whose_last_cell_is_empty_by_chance_stays():
    coupon = pd.Series(np.random.default_rng(5).integers(10**6, size=800)).mask(lambda codes: codes.index % 3 == 1)
    given, truth = without_rows(loans().drop(columns="note").assign(coupon=coupon), RELATED, [250])
    result = ebops.repair(given, id_column="id")
    assert_holds(result.table, truth)
    assert result.summary["undecided_columns"] == ["coupon"]


def test_with_no_side_to_blame_each_is_offered_and_only_one_can_be_taken():
    truth = loans().drop(columns="note")
    result = ebops.repair(pasted(truth, RELATED, np.arange(800)[::-1]), id_column="id")
    sides = result.proposals.groupby("change_group")["column_name"].agg(frozenset)
    assert set(sides) == {frozenset(RELATED), frozenset(["amount", "term", "income"])}
    for group, columns in sides.items():
        records = truth if "balance" in columns else truth[::-1].reset_index(drop=True).drop(columns="id")
        accepted = result.accept(group)
        assert_holds(accepted.table, records)
        assert accepted.summary["recheck"]["shuffled"]["status"] == "passed"
        assert open_faults(accepted.summary) == []
    with pytest.raises(ebops.InputError, match="accept only one"):
        result.accept(sides.index)


@pytest.mark.parametrize("order", [np.r_[400:800, :400], np.argsort(np.arange(800) % 3, kind="stable")])
def test_a_key_that_left_its_own_order_does_not_put_the_blame_on_the_other_side(order):
    truth = loans()[["id", "amount", "income", "balance"]].assign(serial=np.arange(800) + 5000)
    result = ebops.repair(pasted(truth, ["balance", "serial"], order), id_column="id")
    assert result.summary["check"]["shuffled"]["status"] == "found"
    assert_holds(result.table, truth[["amount", "income"]])


@pytest.mark.parametrize("seed", range(4))
def test_one_fault_is_listed_once_though_its_other_side_looks_out_of_step_too(seed):
    rng = np.random.default_rng(seed)
    size = rng.normal(size=800)
    table = pd.DataFrame({name: (size + rng.normal(0, 0.3, 800)).round(2) for name in "abc"}).assign(
        **{name: rng.integers(100, size=800) for name in "vwxyz"}
    )
    given, truth = without_rows(table, ["a"], [250, 500])
    result = ebops.repair(given)
    assert [fault["options"]["label_columns"] for fault in result.summary["discovered"]["faults"]] == [["a"]]
    assert (result.table["a"] == truth["a"]).mean() > 0.98


@pytest.mark.parametrize("nested", [lambda a, b: [str(a), b], lambda a, b: {"sum": a, "tags": [b, b]}])
@pytest.mark.parametrize("library", [pd.DataFrame, pa.table])
def test_a_nested_column_moves_with_its_block(nested, library):
    table = loans().drop(columns="note").assign(tags=lambda t: list(map(nested, t["balance"], t["grade"])))
    given, truth = without_rows(table, [*RELATED, "tags"], [250])
    result = ebops.repair(library(given), id_column="id")
    tags = pa.table(result.table)["tags"].to_pylist()
    assert tags == [None if row == 250 else cell for row, cell in enumerate(truth["tags"])]
    assert "tags" in pa.array(result.changes["column_name"]).to_pylist()
    assert "tags" in result.report()


def test_columns_that_are_named_by_numbers_are_searched_and_keep_their_names():
    table = loans().drop(columns="note").rename(columns={"grade": 2026, "amount": 1.5})
    given, truth = without_rows(table, ["balance", 2026], [250])
    for options in ({}, {"label_columns": ["balance", 2026], "pseudo_labels": False}):
        result = ebops.repair(given, id_column="id", **options)
        assert list(result.table.columns[:6]) == list(given.columns)
        assert_holds(result.table, truth)
    with pytest.raises(ebops.InputError, match="Two columns of the table are named '2026'"):
        ebops.check(given.assign(**{"2026": 1}))


def test_every_option_that_names_a_column_takes_a_number():
    table = loans().rename(columns={"income": 1, "amount": 2})
    assert ebops.check(table, swap_columns=[1, 2], permutations=[(2, 1)], order_by="id", bounds={1: (0, None)}).ok
    assert ebops.check(table.rename(columns={"id": 0}), order_by=0).ok


def test_columns_in_several_levels_keep_them():
    given, truth = without_rows(loans().drop(columns="note"), RELATED, [250])
    levels = pd.MultiIndex.from_product([given.columns, ["sum"]], names=["measure", "kind"])
    table = ebops.repair(given.set_axis(levels, axis=1)).table
    assert table.columns[: len(levels)].identical(levels)
    assert_holds(table.droplevel("kind", axis=1).rename_axis(columns=None), truth)


def test_a_clean_run_counts_its_changed_rows():
    result = ebops.repair(loans(), id_column="id")
    assert (result.summary["changed_rows"], len(result.leftover)) == (0, 0)


def test_the_summary_is_ready_for_json_where_no_column_speaks_for_the_move(monkeypatch):
    monkeypatch.setattr(leads, "sides_of", lambda columns, lead, block, *_: Sides(block & False, [], False))
    given, _ = without_rows(loans(), ["balance", "grade"], [250])
    summary = json.loads(json.dumps(ebops.check(given, id_column="id").summary))
    assert summary["discovered"]["faults"][0]["is_blamed"] is False


@pytest.mark.parametrize("seed", range(4))
def test_one_value_that_was_cut_and_put_in_further_down_never_moves_the_other_side(seed):
    truth = orders_placed(600, seed)[["id", "region", "coupon", "product", "quantity", "total"]]
    result = ebops.repair(pasted(truth, ["total"], np.r_[:120, 121:480, 120, 480:600]), id_column="id")
    assert result.summary["check"]["shuffled"]["status"] == "found"
    assert_holds(result.table, truth.drop(columns="total"))


def test_a_column_that_seems_to_have_gained_the_rows_which_another_lost_is_not_blamed():
    values = np.column_stack([np.arange(100.0)] * 3)
    values[-2:, 1] = np.nan
    columns, block = Columns(values, [False] * 3, np.arange(3) > 0), np.arange(3) == 2
    moves = np.arange(40, 98), np.arange(42, 100)
    assert others_may_have_lost_them(columns, block, *moves)
    values[40:42, 2] = np.nan
    assert not others_may_have_lost_them(columns, block, *moves)
