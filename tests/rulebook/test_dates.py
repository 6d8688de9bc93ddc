import numpy as np
import pandas as pd
import pytest

import ebops
from ebops.rulebook.dates import clock_of
from ebops.rulebook.table import Field

DAYS = pd.date_range("2025-06-01", periods=300)


@pytest.mark.parametrize("cells", [DAYS.strftime("%Y/%m/%d"), DAYS.strftime("%Y%m%d").astype(int), DAYS])
def test_dates_that_begin_with_the_year_are_a_clock(cells):
    assert (np.diff(clock_of(Field.of("day", pd.Series(cells)))) == 86_400).all()


@pytest.mark.parametrize("cells", [20250101 + 37 * np.arange(300), DAYS.strftime("%d-%m-%Y"), [None] * 3, [0.5, 2.5]])
def test_other_cells_are_none(cells):
    assert clock_of(Field.of("day", pd.Series(cells))) is None


@pytest.mark.parametrize("spelling", ["%d-%m-%Y", "%m/%d/%Y"])
def test_two_spellings_of_one_date_must_agree(spelling):
    table = pd.DataFrame({"date": DAYS.strftime(spelling), "key": DAYS.strftime("%Y%m%d").astype(int)})[:60]
    late = table.assign(key=table["key"].mask(table.index >= 53, table["key"] + 1))
    assert not ebops.check(table, reference=table[:53]).findings
    assert "date spells key" in ebops.check(late, reference=table[:53]).findings["inconsistent"].message


def test_one_date_with_day_and_month_exchanged_is_shown_by_the_gap_that_its_total_fits():
    table = pd.DataFrame({"date": DAYS, "total": np.random.default_rng(0).integers(1, 99, 300).cumsum()})
    table["date"] = table["date"].mask(table["date"] == "2026-03-04", pd.Timestamp("2026-04-03"))
    assert "day and month exchanged" in ebops.check(table).findings["inconsistent"].message
