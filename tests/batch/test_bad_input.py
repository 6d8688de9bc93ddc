import numpy as np
import pandas as pd
import pytest

import ebops
from tests.support.tables import sensors, shuffled, sides

TABLE = sensors(30, 2)


def with_cell(value):
    table = TABLE.astype({"u1": object})
    table.loc[7, "u1"] = value
    return table


@pytest.mark.parametrize("function", [ebops.check, ebops.link, ebops.fill, ebops.repair])
@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE, {"feature_columns": ["U0 ", "u1"]}, "Did you mean 'u0'"),
        (with_cell("n/a"), {}, "'u1' holds 'n/a' in row 7"),
        (with_cell(np.inf), {}, "holds inf in row 7"),
        (TABLE.round() - 9, {"model": "poisson"}, "a count is a whole number"),
        (TABLE.round(), {"model": "geometric"}, r"label is in \[0, 1\]"),
        (TABLE, {"noise_covariance": [[1, 2], [2, 1]]}, "not a covariance"),
        (TABLE, {"noise_covariance": np.eye(3)}, "must be 2 × 2"),
        (TABLE, {"max_error_rate": 2}, "max_error_rate=2"),
        (TABLE, {"group": "u0"}, "Did you mean 'group_by'"),
        (TABLE.assign(id=1), {"id_column": "id"}, "Several rows of the table have the id 1"),
        (TABLE.assign(id=None), {"id_column": "id"}, "has no id"),
        (TABLE.assign(e=-1), {"error_columns": ["e", "e"]}, "can't be negative"),
        (TABLE.to_numpy(), {}, "must be a pandas DataFrame"),
    ],
)
def test_the_error_names_the_cause(function, table, options, message):
    with pytest.raises(ebops.InputError, match=message):
        function(table, **sides(TABLE) | options)


def test_limits_are_refused_at_once():
    wide = pd.DataFrame(np.zeros((1, 501))).add_prefix("c")
    for count in (41, 501):
        with pytest.raises(ebops.LimitError):
            ebops.unscramble(wide, swap_columns=wide.columns[:count])
    with pytest.raises(ebops.InputError, match="must name each"):
        ebops.unscramble(TABLE, swap_columns=["u0", "u1"], permutations=[("u0", "u0")])


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("method", ["auto", "paper"])
@pytest.mark.parametrize("rows", [0, 1, 2, 6, 25])
@pytest.mark.parametrize(
    "spoil", [{}, {"u0": 1.0, "v0": 1.0}, {"u1": np.nan}, {"v1": np.nan}, dict.fromkeys(TABLE, 0.0)]
)
def test_tiny_and_degenerate_tables_get_a_result_or_our_own_error(method, rows, spoil):
    table = TABLE[:rows].assign(**spoil)
    table.loc[:0, "v0"] = np.nan
    calls = [
        lambda: ebops.repair(table, **sides(table), swap_columns=["u0", "u1"], force=True, method=method),
        lambda: ebops.link(table[["u0", "u1"]], table[["v0", "v1"]], **sides(table), method=method),
        lambda: ebops.fill(table, **sides(table), method=method),
    ]
    for call in calls:
        try:
            result = call()
        except ebops.NotIdentifiedError:
            assert rows < 25 or spoil
        else:
            assert len(result.table) == rows
            assert "<h1" in result.report()


def test_times_can_be_features_and_labels():
    truth = (1e6 * sensors(200, 1, noise=0.0001)).apply(pd.to_datetime, unit="s")
    pd.testing.assert_frame_equal(ebops.link(shuffled(truth, 0.1), **sides(truth)).table[truth.columns], truth)
