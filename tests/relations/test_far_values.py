import numpy as np
import pandas as pd
import pytest

import ebops
from ebops.numerics.wild import far_cells

ROWS = 1500


def regions(city=1000.0):
    """One region of sixty is a city."""
    rng, region = np.random.default_rng(0), np.arange(ROWS) % 60
    usual = np.append(rng.uniform(0.1, 1, 59), city)[region]
    return region, usual, usual * rng.normal(1, 0.02, ROWS), rng


def wild_rows(values, other, kind="category"):
    return np.flatnonzero(far_cells(np.column_stack([values, other]), ["number", kind]).wild[:, 0]).tolist()


@pytest.mark.parametrize("city", [20, -1000])
@pytest.mark.parametrize("witness", ["name", "code", "area"])
def test_a_far_subgroup_is_filled_like_the_other_rows(city, witness):
    region, usual, density, rng = regions(city)
    columns = {"name": [f"region {code}" for code in region], "code": region, "area": 3 * usual}
    empty = rng.random(ROWS) < 0.3
    table = pd.DataFrame({witness: columns[witness], "density": np.where(empty, np.nan, density)})
    result = ebops.fill(table, label_columns=["density"])
    errors = np.abs(result.table["density"] / density - 1)
    assert errors[empty & (region == 59)].max() < 0.1
    assert errors[empty & (region < 59)].mean() < 0.1
    assert "far from all the others" not in str(result.summary)


def test_a_code_stays_wild_even_if_one_class_has_it_all():
    region, _, density, rng = regions()
    city = np.flatnonzero(region == 59).tolist()
    for codes in ([-200], [997, 998]):
        assert wild_rows(np.where(region == 59, rng.choice(codes, ROWS), density), region) == city


def test_where_each_class_has_one_value_only_nines_are_a_code():
    region, usual, _, _ = regions()
    assert wild_rows(usual, region) == []
    assert len(wild_rows(regions(-9999)[1], region)) == ROWS // 60


def test_slips_stay_wild_inside_a_subgroup_and_as_large_as_one():
    region, _, density, _ = regions(50)
    density[[3, 59]] = 50, 5000
    assert wild_rows(density, region) == [3, 59]


def test_neither_a_time_nor_a_running_number_explains_a_stretch_of_slips():
    _, _, density, _ = regions(1)
    density[700:720] *= 1000
    assert wild_rows(density, np.arange(ROWS), "count") == list(range(700, 720))
    assert wild_rows(density, np.arange(ROWS) // 10, "time") == list(range(700, 720))


def test_a_giant_on_the_line_is_not_wild_and_a_code_in_both_columns_is():
    _, usual, density, _ = regions(1)
    usual[:2], density[:2] = (300, 9999), (310, 9999)
    assert wild_rows(density, usual, "number") == [1]


def test_scattered_slips_are_not_explained_by_chance():
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.uniform(1, 2, (ROWS, 20)), rng.integers(700, size=(ROWS, 20))])
    slipped = rng.choice(ROWS, 40, replace=False)
    values[slipped, 0] *= 100
    assert far_cells(values, ["number"] * 20 + ["category"] * 20).wild[slipped, 0].all()
