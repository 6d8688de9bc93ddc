"""The fits that read words, which version 7 adds, must always open. Never rewrite these fixtures."""

from pathlib import Path

import pandas as pd
import pytest

import ebops

STORED = Path(__file__).parents[1] / "fixtures" / "format-7"


def read(*names):
    return [pd.read_parquet(STORED / f"{name}.parquet") for name in names]


def emptied():
    (shop,) = read("shop")
    return [shop.assign(**{name: shop[name].mask(shop.index % 4 == 0) for name in ("class", "price")})]


def swapped():
    (shop,) = read("shop")
    shop.loc[::25, ["title", "description"]] = shop.loc[::25, ["description", "title"]].to_numpy()
    return [shop]


def misplaced():
    (shop,) = read("shop")
    return [shop.assign(title=[*shop["title"][:30][::-1], *shop["title"][30:]])]


CASES = {
    "words": (lambda: read("shop", "listings"), "ebops_link_best"),
    "agreement": (lambda: read("people", "others"), "ebops_link_best"),
    "learned": (emptied, "class"),
    "inverse": (misplaced, "ebops_link_status"),
    "swaps": (swapped, "title"),
}


def applied(name):
    given, column = CASES[name]
    return ebops.load_model(STORED / f"{name}.json").apply(*given()).table[column].astype(object).map(str)


@pytest.mark.parametrize("name", CASES)
def test_a_saved_model_gives_what_it_gave(name):
    assert (applied(name) == read("expected")[0][name].dropna()).mean() >= 0.97


def test_a_saved_wording_tells_descriptions_from_those_of_other_rows():
    model, (shop,) = ebops.load_model(STORED / "rules.json"), read("shop")
    given = shop.assign(description=shop["description"].sample(frac=1, random_state=0).to_numpy())
    assert model.apply(shop).summary["outcome"] == "clean"
    assert "wording" in {rule["kind"] for rule in model.apply(given).summary["check"]["shuffled"]["rules"]}
