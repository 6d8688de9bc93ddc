import numpy as np
import pandas as pd
import pytest

import ebops
from tests.support.tables import ranges, same_rows, scrambled

PAIR, PLACE, LATITUDES = ["low", "high"], ["lat", "lon"], {"lat": (-90, 90)}


def places(lon):
    return pd.DataFrame({"lat": np.random.default_rng(1).normal(35, 12, len(lon)), "lon": lon})


def test_rules_need_no_swap_columns():
    table = ranges(200).assign(day=pd.date_range("2025-01-01", periods=200))
    rules = {"ordered": ["low", "mid", "high"], "bounds": {"day": (None, "2025-12-31"), "high": (None, 99)}}
    assert ebops.check(table, **rules).summary["check"]["invalid"]["status"] == "passed"
    table.loc[3, "mid"], table.loc[5, "day"], table.loc[8, "low"] = 98, pd.Timestamp("2026-01-01"), np.nan
    finding = ebops.check(table, **rules).findings["invalid"]
    assert (finding.rows.tolist(), finding.share, finding.columns) == ([3, 5], 0.01, ("mid", "high", "day"))
    assert "mid above high in 1, day above 2025-12-31 in 1" in finding.message


def test_a_near_miss_is_invalid_and_is_not_swapped():
    table = ranges()[PAIR]
    table.loc[:14, "low"] = table["high"] + np.linspace(0.1, 0.5, len(table))
    result = ebops.repair(table, swap_columns=PAIR, ordered=PAIR)
    assert result.changes.empty
    assert result.summary["outcome"] == "partial"
    assert set(result.table["ebops_swap_status"][:15]) == {"suspect"}
    assert ebops.check(table, swap_columns=PAIR, ordered=PAIR).findings["invalid"].rows.tolist() == list(range(15))


def test_a_breach_that_a_swap_explains_is_not_invalid():
    given = scrambled(ranges()[PAIR], PAIR[::-1], slice(0, None, 2))
    assert list(ebops.check(given, swap_columns=PAIR, ordered=PAIR).findings) == ["scrambled"]


def test_bounds_turn_a_whole_batch_round():
    truth = places(np.random.default_rng(0).uniform(-170, 170, 800))
    result = ebops.unscramble(scrambled(truth, PLACE[::-1], slice(None)), swap_columns=PLACE, bounds=LATITUDES)
    assert same_rows(result.table[PLACE], truth).mean() > 0.97


def test_one_swapped_source_or_a_sentinel_does_not_turn_the_batch_round():
    rng = np.random.default_rng(0)
    truth = places(np.append(rng.normal(-10, 5, 600), rng.normal(130, 8, 200)))
    for given in (scrambled(truth, PLACE[::-1], slice(600, None)), truth.assign(lat=truth["lat"][:600]).fillna(999)):
        result = ebops.unscramble(given, swap_columns=PLACE, bounds=LATITUDES)
        assert same_rows(result.table[PLACE], truth)[:600].all()


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"ordered": ["low", "name"]}, "'name' holds none"),
        ({"ordered": ["low", "hihg"]}, "Did you mean 'high'"),
        ({"bounds": {"low": ("soon", None)}}, "neither a number nor a time"),
    ],
)
def test_rules_that_cannot_apply_are_refused(rules, message):
    with pytest.raises(ebops.InputError, match=message):
        ebops.check(ranges(50).assign(name="a"), swap_columns=PAIR, **rules)
