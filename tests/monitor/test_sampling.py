"""A sample of stretches, and a table that is too wide for one search."""

import numpy as np
import pandas as pd
import pytest

from ebops.monitor.sampling import Sampler
from ebops.options import Options
from ebops.storage.warehouses.sources import Source
from tests.support import shop


@pytest.mark.parametrize("total", [2001, 2399, 50_007])
@pytest.mark.parametrize("partition", [{}, {"id": {"start": 0}}])
def test_it_has_both_ends_and_misses_no_run_longer_than_it_says(duck, total, partition):
    duck.load("rows", pd.DataFrame({"id": np.random.default_rng(0).permutation(total)}))
    with duck.transaction() as session:
        rows = Source("rows", partition=partition).open(session)
        sample = Sampler.of(session, rows, rows.columns, Options.of(id_column="id"), None, 2000).read(rows.within({}))
    ids = np.sort(sample.rows["id"].to_numpy())
    assert (1000 <= len(ids) <= 2000, ids[0], ids[-1], sample.total) == (True, 0, total - 1, total)
    assert (np.diff(ids) > 1).sum() < 10
    said = int(sample.blind_spots[0].split("up to ")[1].split()[0].replace(",", ""))
    assert np.diff(ids).max() - 1 <= said <= np.diff(ids).max() + 10


@pytest.mark.parametrize("key", ["id", "created_at"])
def test_a_shift_shows_in_a_sample_with_no_reference(monitor, duck, key):
    rng, rows = np.random.default_rng(0), 40_000
    x = rng.normal(size=rows)
    table = pd.DataFrame({"x": x, "u": x + rng.normal(size=rows), "y": x + 0.1 * rng.normal(size=rows)}).round(3)
    table[key] = np.arange(rows) if key == "id" else pd.date_range("2026-03-01", periods=rows, freq="s")
    shifted = table.assign(y=table["y"].drop([30_000, 30_001]).reset_index(drop=True))
    duck.load("sound", table.sample(frac=1, random_state=0))
    duck.load("shifted", shifted.sample(frac=1, random_state=0))
    settings = {"sample_size": 4000, "time_column": None if key == "id" else key}
    assert monitor.check(0, "sound", **settings).status == "sound"
    assert monitor.check(0, "shifted", **settings).summary["check"]["shuffled"]["columns"] == ["y"]


def test_a_fault_in_any_column_of_a_very_wide_table_is_found(monitor, duck):
    orders = shop.orders(range(2), 40)
    flags = pd.DataFrame(np.zeros((len(orders), 199), int)).add_prefix("flag_")
    table = pd.concat([orders[["id", "day"]], flags, orders[["weight"]]], axis=1)
    duck.load("orders", table.assign(weight=table["weight"].mask(table["id"] >= 20_000)))
    seen = monitor.check(1)
    assert (seen.status, "weight" in seen.message, "This report is of set 2" in seen.report) == ("faulty", True, True)
    assert not monitor.check(1, ignore_columns=["flag_1*", "weight"]).is_red
