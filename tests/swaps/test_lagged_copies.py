import numpy as np
import pandas as pd
import pytest

import ebops

COLUMNS = ["previous", "current"]


def prices():
    """They rise in most steps, and fall by as much in the others."""
    rng = np.random.default_rng(0)
    steps = rng.gamma(20, 0.05, 401) * rng.choice([1, -1], 401, p=[0.85, 0.15])
    series = (100 + steps.cumsum()).round(2)
    return pd.DataFrame({"previous": series[:-1], "current": series[1:]})


@pytest.mark.parametrize("named", [COLUMNS, []])
def test_a_series_that_sometimes_falls_is_left_alone(named):
    result = ebops.repair(prices(), swap_columns=named)
    assert (result.summary["outcome"], len(result.changes)) == ("clean", 0)


def test_only_the_rows_that_break_the_series_are_put_back():
    truth = prices()
    given, rows = truth.copy(), truth.index[truth["current"] > truth["previous"]][::12]
    given.loc[rows, COLUMNS] = truth.loc[rows, COLUMNS[::-1]].to_numpy()
    wrong = truth.index[ebops.unscramble(given, swap_columns=COLUMNS).table["current"] != truth["current"]]
    assert wrong.isin(rows).all()
    assert len(wrong) < 0.1 * len(rows)


def test_a_reference_still_turns_a_whole_series_round():
    series = np.random.default_rng(0).gamma(20, 0.05, 301).cumsum()
    rising = pd.DataFrame({"previous": series[:-1], "current": series[1:]})
    given = rising.set_axis(COLUMNS[::-1], axis=1)[COLUMNS]
    pd.testing.assert_frame_equal(
        ebops.unscramble(given, swap_columns=COLUMNS, reference=rising + 1).table[COLUMNS], rising
    )
