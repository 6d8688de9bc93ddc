"""Single rows that hold each other's values are put back by the rules, with column names or without."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.special import gammaln

import ebops
from ebops.batch.batch import Batch
from ebops.batch.sides import sides_of
from ebops.options import Options
from ebops.relations.ruled.relation import Ruled
from ebops.rulebook.exchanges import exchange_in
from ebops.rulebook.search import learn
from ebops.rulebook.table import Table
from tests.support import shop
from tests.support.tables import pasted


def sales(rows=1200, seed=0):
    rng = np.random.default_rng(seed)
    shop_number, men, women = rng.integers(40, size=rows), *rng.integers(5000, size=(2, rows))
    return pd.DataFrame(
        {
            "shop": [f"shop {number}" for number in shop_number],
            "town": [f"town {chr(97 + number // 2)}" for number in shop_number],
            "manager": shop_number * 7 % 41,
            "floor_area": (shop_number * 37 % 43) * 10.5,
            "men": men + 200 * shop_number,
            "women": women,
            "total": men + women + 200 * shop_number,
        }
    )


def mixed(table, columns, share=0.03, seed=0):
    order = np.arange(len(table))
    rows = np.random.default_rng(seed).choice(len(table), round(share * len(table)), replace=False)
    order[rows] = np.roll(rows, 1)
    return pasted(table, columns, order)


@pytest.mark.parametrize("columns", [["manager"], ["total"], ["shop"], ["town", "manager"]], ids=str)
def test_with_no_names_the_mixed_up_columns_are_restored(columns):
    truth = sales()
    result = ebops.repair(mixed(truth, columns))
    assert result.summary["check"]["shuffled"]["columns"] == columns
    pd.testing.assert_frame_equal(result.table[truth.columns], truth)
    assert result.summary["outcome"] == "repaired"


@pytest.mark.parametrize("named", [{}, {"label_columns": "floor_area"}], ids=["no names", "named"])
def test_a_reference_restores_a_column_that_was_sorted_on_its_own(named):
    truth = sales(seed=1).sort_values("women", ignore_index=True)  # with which the sorted column then goes closely
    result = ebops.repair(pasted(truth, ["floor_area"], truth["floor_area"].argsort()), reference=sales(), **named)
    pd.testing.assert_frame_equal(result.table[truth.columns], truth)


def test_an_emptied_column_is_a_finding_of_its_own_beside_a_mix_up():
    truth, earlier = (sales(seed=seed).assign(note=lambda t: t["shop"].mask(t["manager"] < 3)) for seed in (1, 0))
    result = ebops.repair(mixed(truth, ["total"]).assign(note=None), reference=earlier)
    assert [verdict["columns"] for verdict in result.summary["check"].values()] == [["total"], [], ["note"]]
    assert result.table["total"].tolist() == truth["total"].tolist()


def test_labels_stay_within_their_groups():
    truth = sales().assign(region=np.arange(1200) // 600)
    given = pd.concat([mixed(rows, ["total"]) for _, rows in truth.groupby("region")])
    pd.testing.assert_frame_equal(ebops.repair(given, group_by="region").table[truth.columns], truth)
    across = ebops.repair(given := mixed(truth, ["total"]), group_by="region")
    moved = across.table.dropna(subset="total").query("total != @given.total[index].values")
    assert moved["total"].map(given.groupby("total")["region"].first()).eq(moved["region"]).all()


def test_if_either_side_could_have_moved_each_is_a_proposal():
    truth = shop.orders([0], 400)
    result = ebops.repair(mixed(truth, ["link"], 0.05), id_column="id")
    assert result.changes.empty
    assert set(result.proposals["column_name"]) == {"code", "link"}
    chosen = result.proposals.query("column_name == 'link'")["change_group"]
    assert result.accept(chosen).table["link"].tolist() == truth["link"].tolist()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["at random", "two that are confused", "a neighbour"])
def test_natural_exceptions_are_no_mix_up(kind, seed):
    table, rng = sales(seed=seed), np.random.default_rng(seed + 9)
    odd, manager = rng.random(1200) < 0.04, table["manager"]
    others = {
        "at random": manager.where(~odd, rng.permutation(manager)),
        "two that are confused": manager.where(rng.random(1200) < 0.7, manager.replace({7: 14, 14: 7})),
        "a neighbour": manager.where(~odd, manager + rng.choice([-1, 1], 1200)),
    }
    result = ebops.repair(table.assign(manager=others[kind]))
    assert (result.summary["outcome"], len(result.changes)) == ("clean", 0)


@pytest.mark.parametrize("count", [12, 48])
def test_the_evidence_for_a_mix_up_of_distinct_values_has_its_closed_form(count):
    """One of k! deals, against a Pólya urn that gives k new values and then each again. One leak of four is near 0."""
    men, women = np.random.default_rng(0).integers(10**7, size=(2, 6000))
    frame = mixed(pd.DataFrame({"men": men, "women": women, "total": men + women}), ["total"], count / 6000)
    [rule] = (rule for rule in learn(Table.sample(frame, list(frame), 0)) if rule.kind == "arithmetic")
    seen, alpha = exchange_in(rule, Table.whole(frame, list(frame))), np.geomspace(1, 1000)
    urn = count * np.log(alpha) + gammaln(alpha) - gammaln(alpha + 2 * count)
    assert (seen.column, seen.matched, len(seen.rows)) == ("total", count, count)
    assert seen.evidence == pytest.approx(-gammaln(count + 1) - urn.max() - np.log(4), abs=1)


def roster(days=60, seed=0):
    """Each driver has a van, and on most days two of them trade."""
    rng, parts = np.random.default_rng(seed), []
    for day in pd.date_range("2026-01-01", periods=days):
        van, pair = np.arange(40), rng.choice(40, 2, replace=False)
        van[pair] = van[pair[::-1]] if rng.random() < 0.4 else van[pair]
        drivers = {"driver": [f"driver {chr(200 + one)}" for one in range(40)], "pay": np.arange(40) * 13 % 41 + 100}
        parts.append(pd.DataFrame({"day": day, **drivers, "depot": np.arange(40) // 5, "van": van * 7 % 43}))
    return pd.concat(parts, ignore_index=True)


@pytest.mark.parametrize("options", [{}, {"reference": roster(seed=1)}, {"label_columns": "van"}], ids=len)
def test_values_that_are_traded_within_a_day_stay(options):
    assert ebops.repair(roster(), **options).changes.empty


def test_the_same_values_are_restored_if_they_were_mixed_up_across_days():
    truth = roster().assign(van=np.tile(np.arange(40) * 7 % 43, 60))
    assert ebops.repair(mixed(truth, ["van"], 0.02)).table["van"].tolist() == truth["van"].tolist()


def test_a_snapshot_in_which_entities_have_traded_is_not_put_back():
    earlier = roster().assign(van=np.tile(np.arange(40) * 7 % 43, 60))
    today = mixed(earlier[:40].assign(day=pd.Timestamp("2026-03-02")), ["van"], 0.5)
    result = ebops.repair(today, reference=earlier)
    assert (result.summary["check"]["shuffled"]["columns"], len(result.changes)) == (["van"], 0)


@pytest.mark.parametrize("seed", range(3))
def test_a_slipped_price_is_not_mended_by_moving_the_rest_of_its_formula(seed):
    rng = np.random.default_rng(seed)
    sku, quantity = np.sort(rng.integers(25, size=1000)), rng.integers(1, 30, 1000)
    price = rng.lognormal(3, 1, 25).round(2)[sku]
    table = pd.DataFrame({"id": range(1000), "sku": sku, "price": np.roll(price, 1), "quantity": quantity})
    result = ebops.repair(table.assign(amount=(price * quantity).round(2)), id_column="id")
    assert result.summary["check"]["shuffled"]["status"] == "found"
    assert set(result.changes["column_name"]) <= {"price"}


NAMED = {"feature_columns": ["link", "size"], "label_columns": ["code"], "id_column": "id"}


def test_named_labels_are_linked_by_a_cell_that_holds_them():
    truth = shop.orders([0], 300)
    result = ebops.link(mixed(truth, ["code"], 0.05), **NAMED)
    assert result.summary["relation"] == "ruled"
    assert result.table["code"].tolist() == truth["code"].tolist()
    assert result.explain(result.changes["row_id"][0]).iloc[0, 1:].round().tolist() == [6, 0]


def test_two_tables_are_joined_by_the_rules_of_a_reference():
    truth = shop.orders([7], 200)
    labels = truth[["code"]].sample(frac=1, random_state=0, ignore_index=True)
    result = ebops.link(truth.drop(columns="code"), labels, reference=shop.orders([0]), **NAMED)
    assert result.table["code"].tolist() == truth["code"].tolist()


def test_the_candidates_hold_every_pair_that_keeps_the_rule():
    table = shop.orders([0], 80)
    options = Options.of(feature_columns=["price", "quantity"], label_columns=["amount"])
    batch = Batch.of("link", options, table)
    rules = [rule for rule in learn(Table.sample(table, list(table), 0)) if rule.kind == "arithmetic"]
    likelihood = Ruled.of(rules).likelihood(sides_of(batch, batch.groups[0]))
    rows, labels = np.array(list(itertools.product(range(80), repeat=2))).T
    fits, found = table["amount"].to_numpy()[rows] == table["amount"].to_numpy()[labels], likelihood.candidates()
    assert set(zip(found.rows, found.labels, strict=True)) == set(zip(rows[fits], labels[fits], strict=True))
    assert (likelihood.log_ratio(rows, labels)[fits] > 0).all()
