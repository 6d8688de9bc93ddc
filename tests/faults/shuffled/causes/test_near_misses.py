"""Orders that resemble a sort, and are none. They are reported, and nothing moves."""

import itertools

import numpy as np
import pandas as pd
import pytest

import ebops
from ebops.orders.fit import _WRONG_STRETCHES, smooth
from tests.support.tables import loans, orders_placed, pasted

LABELS = ["balance", "grade"]


def with_branches(rows=1500, noise=0.3):
    """The branches first appear in the order b, a, c, d."""
    branch = np.random.default_rng(3).choice(list("abcd"), rows, p=[0.2, 0.15, 0.35, 0.3])
    branch[:4] = list("bacd")
    return loans(rows, noise).drop(columns="note").assign(branch=branch)


def first_appearance(table):
    return np.argsort(pd.factorize(table["branch"])[0], kind="stable")


def last_two_exchanged(table):
    """Grouped by branch, in an order that neither a sort nor a merge gives."""
    *first, one, other = sorted(table["branch"].unique())
    return table["branch"].map([*first, other, one].index).argsort(kind="stable").to_numpy()


def one_class_backwards(table):
    return np.lexsort((np.where(table["branch"] == "a", -table.index, table.index), table["branch"]))


def a_stretch_mixed_up(table):
    rows = np.r_[:1300, np.random.default_rng(0).permutation(np.arange(1300, 1500))]
    return rows[table["branch"].argsort(kind="stable")]


def a_near_copy_of_the_key(table):
    return (table["income"].rank() + np.random.default_rng(7).normal(0, 0.6, len(table))).argsort()


@pytest.mark.parametrize("named", [{}, {"label_columns": LABELS}], ids=["no names", "named"])
@pytest.mark.parametrize("order", [last_two_exchanged, one_class_backwards, a_stretch_mixed_up, a_near_copy_of_the_key])
def test_an_order_that_is_only_partly_right_moves_nothing(order, named):
    truth = with_branches()
    result = ebops.repair(pasted(truth, LABELS, order(truth)), id_column="id", **named)
    assert "in something like the order of" in result.summary["check"]["shuffled"]["message"]
    assert result.changes.empty
    assert result.summary["outcome"] == "partial"


@pytest.mark.parametrize("order", [lambda table: table["branch"].argsort(kind="stable"), first_appearance])
def test_the_true_sort_or_grouping_by_the_same_key_is_undone(order):
    truth = with_branches()
    result = ebops.repair(pasted(truth, LABELS, order(truth)), id_column="id")
    pd.testing.assert_frame_equal(result.table[truth.columns], truth)


def stations(names, hours=200):
    """A balanced panel, whose stations share the weather of each hour."""
    rng, count = np.random.default_rng(0), len(names) * hours
    hour, place = np.divmod(np.arange(count), len(names))
    temperature = 2 * place + rng.normal(0, 4, hours)[hour] + rng.normal(0, 1.5, count)
    humidity = 90 - 2 * temperature + rng.normal(0, 2, count)
    table = pd.DataFrame({"hour": hour, "branch": np.array(list(names))[place], "temperature": temperature})
    return table.assign(humidity=humidity, id=range(count)).round(2)


@pytest.mark.parametrize("names", ["bac", "dacbe", "abdce", "abcdegfh"])
def test_in_a_balanced_panel_each_run_must_prove_its_key(names):
    truth = stations(names, 1000 // len(names))
    options = {"id_column": "id", "label_columns": ["humidity"], "pseudo_labels": False}
    merged = ebops.repair(pasted(truth, ["humidity"], last_two_exchanged(truth)), **options)
    assert (merged.summary["outcome"], len(merged.changes)) == ("partial", 0)
    result = ebops.repair(pasted(truth, ["humidity"], truth["branch"].argsort(kind="stable")), **options)
    pd.testing.assert_frame_equal(result.table[truth.columns], truth)


def test_so_must_runs_that_are_as_long_only_in_pairs():
    table = stations("badcfe")
    table = table[table["hour"] >= table["branch"].map(dict(zip("abcdef", [0, 0, 20, 20, 40, 40], strict=True)))]
    truth = table.reset_index(drop=True).assign(id=range(len(table)))
    assert ebops.repair(pasted(truth, ["humidity"], last_two_exchanged(truth)), id_column="id").changes.empty
    result = ebops.repair(pasted(truth, ["humidity"], truth["branch"].argsort(kind="stable")), id_column="id")
    pd.testing.assert_frame_equal(result.table[truth.columns], truth)


def test_a_run_that_beats_most_others_by_its_scale_alone_is_not_proven():
    rng, (day, shop) = np.random.default_rng(0), np.divmod(np.arange(900), 6)
    visitors = rng.poisson((100 + 40 * (day % 7 > 4)) * np.array([0.7, 0.72, 1.1, 1.1, 1.6, 1.6])[shop])
    truth = pd.DataFrame({"day": day, "branch": np.array(list("bacdfe"))[shop], "visitors": visitors})
    truth["sales"] = (12 * visitors + rng.normal(0, 60, 900)).round(2)
    result = ebops.repair(pasted(truth, ["sales"], last_two_exchanged(truth)))
    assert (result.summary["outcome"], len(result.changes)) == ("partial", 0)


def test_the_chance_of_a_wrong_stretch_agrees_with_a_sum_over_all_paths():
    rng = np.random.default_rng(0)
    ratio, change = rng.lognormal(0, 2, 8), rng.uniform(0.05, 0.5, 8)
    paths = np.array(list(itertools.product([False, True], repeat=8)))
    before = np.column_stack([np.zeros(len(paths), bool), paths[:, :-1]])
    wrong_next = np.where(before, 1 - change, _WRONG_STRETCHES * change)
    weights = np.where(paths, wrong_next, (1 - wrong_next) * ratio).prod(axis=1)
    np.testing.assert_allclose(smooth(ratio, change, _WRONG_STRETCHES), weights @ paths / weights.sum())


def test_equal_keys_that_the_labels_own_values_put_in_order_are_left():
    truth = orders_placed(1500)[["id", "product", "quantity", "region", "day"]]
    is_rebated = truth["product"].str.endswith(("0", "1", "2")) & (np.random.default_rng(1).random(1500) < 0.3)
    truth = truth.assign(rebate=1.0 * is_rebated, weight=truth["quantity"] * 2.5)
    order = truth.sort_values(["product", "rebate"], kind="stable").index
    table = ebops.link(
        pasted(truth, ["rebate", "weight"], order), id_column="id", label_columns=["rebate", "weight"]
    ).table
    linked = table["ebops_link_status"] == "linked"
    assert (table["weight"] == truth["weight"])[linked].all()
    assert (table["ebops_link_status"][is_rebated] == "ambiguous").all()
