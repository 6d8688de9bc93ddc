import numpy as np
import pandas as pd
import pytest

import ebops
from ebops.rulebook.book import Rulebook
from ebops.swaps.testimony import Testimony as RuleTestimony
from tests.support.tables import same_rows, scrambled

ROWS, PAIR, EXCHANGE = 1500, ["a", "b"], np.array([[1, 0]])
NAMED = {"swap_columns": PAIR}
STRUCK = np.random.default_rng(1).choice(ROWS, 45, replace=False)


def product(seed=0):
    """`a` is the amount and `b` the price. Quantities below 1 leave no order between them."""
    rng = np.random.default_rng(seed)
    quantity, price = rng.lognormal(0, 0.6, ROWS).round(2), rng.lognormal(3, 1, ROWS).round(2)
    return pd.DataFrame({"quantity": quantity, "a": (quantity * price).round(2), "b": price})


def lookup(seed=0):
    rng = np.random.default_rng(seed)
    item = rng.integers(150, size=ROWS)
    a, b = rng.normal(50, 10, 150).round(2)[[item, rng.permutation(item)]]
    return pd.DataFrame({"item": [f"item {code}" for code in item], "a": a, "b": b})


def series(seed=0):
    rng = np.random.default_rng(seed)
    a, b = (rng.normal(size=(2, 75, 1)) * 300 + rng.normal(size=(2, 75, 20)).cumsum(axis=2)).reshape(2, -1).round(2)
    day = pd.Timestamp("2025-01-01") + pd.to_timedelta(np.arange(ROWS) % 20, "D")
    return pd.DataFrame({"site": [f"site {row // 20}" for row in range(ROWS)], "day": day, "a": a, "b": b})


@pytest.mark.parametrize(
    ("make", "count", "options"),
    [(product, 45, NAMED), (product, 45, {}), (lookup, 45, NAMED), (lookup, 45, {}), (series, 12, NAMED)],
)
def test_rows_that_an_exchange_mends_are_restored(make, count, options):
    truth, struck = make(), STRUCK[:count]
    right = same_rows(ebops.repair(scrambled(truth, PAIR[::-1], struck), **options).table[PAIR], truth[PAIR])
    assert right[struck].mean() > 0.8
    assert np.delete(right, struck).all()
    assert ebops.repair(truth, **options).changes.empty


def test_the_rules_of_a_reference_serve_and_an_ignored_rule_does_not():
    truth = lookup()
    given = scrambled(truth, PAIR[::-1], STRUCK)
    result = ebops.unscramble(given[:1000], swap_columns=PAIR, reference=truth[1000:])
    assert same_rows(result.table[PAIR], truth[PAIR][:1000]).mean() > 0.99
    ignored = ["lookup(item -> a)"]
    assert ebops.unscramble(given, swap_columns=PAIR, ignore_rules=ignored, context_columns=[]).changes.empty


def test_a_row_that_keeps_a_rule_is_not_rewritten_however_odd_it_looks():
    truth = product()
    truth["quantity"] = np.random.default_rng(0).uniform(20, 40, ROWS).round(2)
    truth.loc[STRUCK, "quantity"] = (1 / truth["quantity"]).round(3)
    truth.loc[STRUCK, "b"] *= 30
    truth["a"] = (truth["quantity"] * truth["b"]).round(2)
    assert len(ebops.unscramble(truth[PAIR], swap_columns=PAIR).changes) > len(STRUCK)
    assert ebops.unscramble(truth, swap_columns=PAIR, context_columns=[]).changes.empty


def test_the_rules_of_a_batch_that_is_the_wrong_way_round_do_not_vouch_for_it():
    truth = product().assign(
        quantity=lambda table: table["quantity"] + 2, a=lambda table: table["quantity"] * table["b"]
    )
    result = ebops.unscramble(scrambled(truth, PAIR[::-1], slice(None)), swap_columns=PAIR, ordered=["b", "a"])
    assert same_rows(result.table[PAIR], truth[PAIR]).mean() > 0.99


@pytest.mark.parametrize("lead", [2.3, 3.0])
@pytest.mark.parametrize("third", [lambda a, b: np.abs(a - b), np.maximum], ids=["gap", "best"])
def test_a_column_that_takes_the_two_either_way_round_proves_no_swap(third, lead):
    a, b = np.random.default_rng(0).normal([[50 + 10 * lead], [50]], 10, (2, ROWS)).round(1)
    table = pd.DataFrame({"a": a, "b": b, "c": third(a, b).round(1)})
    assert ebops.repair(table, swap_columns=PAIR).changes.empty
    assert ebops.repair(table).changes.empty


def test_an_order_that_has_drifted_since_the_reference_proves_no_swap():
    def readings(seed, headroom):
        a, b, noise = np.random.default_rng(seed).normal([[50], [46], [0]], [[10], [10], [1]], (3, ROWS))
        return pd.DataFrame({"a": a, "b": b, "limit": a + headroom + noise})

    assert ebops.unscramble(readings(0, 1.5), swap_columns=PAIR, reference=readings(1, 4.5)).changes.empty


def games(seed, home_wins):
    rng = np.random.default_rng(seed)
    a, b = np.char.add("team ", rng.integers(100, 140, (2, ROWS)).astype(str))
    return pd.DataFrame({"a": a, "b": b, "winner": np.where(rng.random(ROWS) < home_wins, a, b)})


@pytest.mark.parametrize("options", [NAMED, {}], ids=["named", "unnamed"])
def test_a_winner_may_be_either_team_unless_the_reference_says_otherwise(options):
    for reference in (None, games(1, 0.95)):
        assert ebops.repair(games(0, 0.95), reference=reference, **options).changes.empty
    truth = games(0, 1)
    result = ebops.repair(scrambled(truth, PAIR[::-1], STRUCK), reference=games(1, 1), **options)
    assert (result.table[PAIR] == truth[PAIR]).all(axis=None)


def test_a_ground_may_be_either_teams():
    table = games(0, 0.97)
    table["ground"] = table.pop("winner").map(lambda team: f"park {int(team[-2:]) * 7 % 41}")
    assert ebops.repair(table).changes.empty


def test_a_large_minority_of_a_lookup_may_be_the_side_that_is_right():
    truth = lookup().assign(b=lambda table: table["a"] ** 2 % 20 + 40)
    crowded = truth["item"].value_counts().index[0]
    rows = np.flatnonzero(truth["item"] == crowded)
    given = scrambled(truth, PAIR[::-1], rows[: len(rows) // 2 + 2])
    ratios = RuleTestimony.of(Rulebook(given, list(given)), PAIR)(np.arange(ROWS), EXCHANGE)
    assert (ratios.logs <= 0).all()
    assert ratios.logs.mean() < -5


def indices(seed):
    """Two indices of 40 countries. The day sets their ratio, which is on the other side of 1 on four days."""
    rng = np.random.default_rng(seed)
    ratio = np.repeat(np.append([1.24, 1.25, 1.19, 1.05], rng.uniform(0.72, 0.98, 36)), 40)
    a = np.tile(rng.lognormal(0, 0.25, 40), 40) * rng.normal(1, 0.05, 1600)
    day = pd.Timestamp("2000-01-01") + pd.to_timedelta(np.arange(1600) // 40, "D")
    return pd.DataFrame({"day": day, "a": a * ratio - 1, "b": a - 1})


@pytest.mark.parametrize("seed", range(3))
def test_the_rows_of_a_day_that_sets_their_gap_are_one_witness(seed):
    table = indices(seed)
    assert ebops.repair(table).changes.empty
    assert ebops.unscramble(table, swap_columns=PAIR).changes.empty
    assert "scrambled" not in ebops.check(table, swap_columns=PAIR).findings
