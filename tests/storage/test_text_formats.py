"""The fits that read words, which version 7 adds, must always open. Never rewrite these fixtures."""

from pathlib import Path

import pandas as pd
import pytest

import ebops
from ebops.rulebook.rule import HOLDS
from ebops.rulebook.table import Table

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


def test_a_saved_wording_tells_titles_from_those_of_other_rows():
    rules, (shop,) = {rule.name: rule for rule in ebops.load_model(STORED / "rules.json")._rules}, read("shop")
    given = shop.assign(title=shop["title"].sample(frac=1, random_state=0).to_numpy())
    for name in ("wording(class, title)", "wording(description, title)"):
        sound, shuffled = ((rules[name].marks(Table.whole(t, t.columns)) == HOLDS).mean() for t in (shop, given))
        assert shuffled < 0.2 < 0.9 < sound
