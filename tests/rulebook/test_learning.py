"""Each kind of rule is found where it holds, and none where it doesn't."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import ebops
from ebops.rulebook.gain import View, gains
from ebops.rulebook.rule import excess
from ebops.rulebook.search import KINDS, could_be_a_name, learn
from ebops.rulebook.table import Table
from tests.support import shop

ORDERS = shop.orders()


def texts(table, **options):
    return {rule.text: rule for rule in ebops.rules(table, **options)}


def test_a_table_is_recognised_in_its_first_twenty_rules():
    first = list(texts(ORDERS, id_column="id"))[:20]
    for text in (
        "amount = price × quantity",
        "link contains code",
        "low is never above high",
        "no code occurs twice",
        "size is “large”, “medium” or “small”",
        "price decides product",
    ):
        assert text in first


def test_sums_durations_and_dates_in_another_spelling():
    rng = np.random.default_rng(0)
    placed = pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(300, size=500), "D")
    table = pd.DataFrame(rng.integers(500, size=(500, 3)), columns=["a", "b", "c"])
    table = table.assign(total=table.sum(axis=1), placed=placed, due=placed + pd.Timedelta(days=30))
    found = texts(table.assign(key=placed.strftime("%Y%m%d").astype(int)))
    assert {"total = a + b + c", "due = placed + 30 days"} <= set(found)
    assert any(rule.kind == "echo" and set(rule.columns) == {"key", "placed"} for rule in found.values())


def test_a_formula_holds_within_its_rounding_and_despite_gaps_and_exceptions():
    rng = np.random.default_rng(1)
    net, rate = rng.lognormal(4, 1, 600), rng.uniform(0.05, 0.3, 600)
    table = pd.DataFrame({"net": net.round(2), "rate": rate.round(3), "tax": (net * rate).round(2)})
    table.loc[:11, "tax"] += 50
    table.loc[100:159, "rate"] = np.nan
    rule = texts(table)["tax = net × rate"]
    assert (rule.rows, rule.exceptions) == (540, 12)


def test_series_and_gaps_that_another_column_explains():
    rng = np.random.default_rng(2)
    table = pd.MultiIndex.from_product([pd.date_range("2026-01-01", periods=40), list("abcdefgh")]).to_frame(False)
    table = table.set_axis(["date", "town"], axis=1).assign(state=rng.choice(["flown", "cancelled"], 320, p=[0.9, 0.1]))
    table["cases"] = pd.Series(rng.poisson(5, 320)).groupby(table["town"]).cumsum()
    table["arrival"] = pd.Series(rng.normal(size=320)).mask(table["state"] == "cancelled")
    assert {
        "cases never falls from one date to the next, for each town",
        "date steps by 1 day for each town",
        "arrival is empty only if state is “cancelled”",
    } <= set(texts(table.sample(frac=1, random_state=0)))


def test_a_curve_is_a_dependence():
    x, noise = np.random.default_rng(3).normal(size=(2, 1000))
    assert "dependence(x, y)" in {rule.name for rule in ebops.rules(pd.DataFrame({"x": x, "y": x**2 + 0.2 * noise}))}


@pytest.mark.parametrize("seed", range(4))
def test_columns_that_were_shuffled_apart_have_no_tie(seed):
    rng = np.random.default_rng(seed)
    table = ORDERS.drop(columns="id").apply(lambda cells: cells.take(rng.permutation(len(cells))).to_numpy())
    assert [rule.text for rule in ebops.rules(table) if rule.is_tie] == []


def test_rules_that_others_imply_are_left_out():
    city = np.random.default_rng(4).integers(60, size=900)
    table = pd.DataFrame({"city": city, "state": city // 4, "country": city // 20}).map("place {}".format)
    assert {text for text in texts(table) if "decide" in text} == {"city decides state", "state decides country"}


def test_a_name_is_the_same_in_any_batch_and_any_row_order():
    for table in (ORDERS, shop.orders(range(7, 14)).sample(frac=1, random_state=1)):
        names = {rule.name for rule in ebops.rules(table)}
        assert {"product(amount, price, quantity)", "echo(code, link)", "order(low <= high)"} <= names


def test_every_name_can_be_ignored_and_a_misspelt_one_is_warned_of():
    rules = learn(Table.sample(ORDERS, list(ORDERS), 0))
    assert len({type(rule) for rule in rules}) >= len(KINDS) - 2  # it has no series, and no prose
    assert all(could_be_a_name(rule.name, list(ORDERS)) for rule in rules)
    [warning] = ebops.check(ORDERS[:100], ignore_rules=["form(wieght)", "key(*)"]).summary["warnings"]
    assert "form(wieght)" in warning


def test_a_references_rule_keeps_its_words_and_counts_the_batchs_exceptions():
    rule = texts(shop.emptied(shop.orders([7])), reference=ORDERS)["weight is never empty"]
    assert (rule.rows, rule.exceptions) == (150, 75)


def test_the_gain_equals_its_formula():
    x = (rng := np.random.default_rng(5)).integers(6, size=200)
    y = np.where(rng.random(200) < 0.6, x, rng.integers(6, size=200))
    same_x, same_y = x[:, None] == x, y[:, None] == y
    ratio = ((same_x & same_y).sum(1) - 1) * 199 / ((same_x.sum(1) - 1) * (same_y.sum(1) - 1))
    naive = max(np.log(weight * ratio + 1 - weight).sum() for weight in (0.3, 0.7, 0.98))
    assert gains([View("x", 0, x, 6), View("y", 0, y, 6)], np.array([[0, 1]]))[0] == pytest.approx([naive])


def test_an_excess_is_a_binomial_tail_even_beyond_a_floats_range():
    assert excess(9, 300, 0.004) == pytest.approx(-binom.logsf(8, 300, 0.004))
    assert excess(1, 300, 0.004) == 0
    assert excess(2000, 2000, 0.001) == pytest.approx(-2000 * np.log(0.001))
