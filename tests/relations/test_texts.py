import numpy as np
import pandas as pd
import pytest

import ebops
from ebops.batch.batch import Batch
from ebops.batch.counters import is_counter
from ebops.batch.sides import sides_of
from ebops.relations.texts import search
from ebops.relations.texts.deciding import deciding_words
from ebops.relations.texts.likeness import Likeness
from ebops.relations.texts.records import Records
from tests.support.people import exports, people, precision_and_recall, retyped
from tests.support.products import catalogue, first_shop, second_shop, shops, unspaced
from tests.support.tables import unordered


def join(ours, theirs, **options):
    return ebops.link(unordered(ours), theirs, id_column="line", **options)


def records_of(ours, theirs):
    batch = Batch.of("link", ebops.options.Options.of(), ours, theirs)
    return Records.of(sides_of(batch, batch.groups[0]), range(ours.shape[1]), range(theirs.shape[1]))


def calibration_error(result):
    links = result.table.dropna(subset="ebops_link_best")
    probability, right = links["ebops_link_probability"], (links["ebops_link_best"] == links.index).astype(float)
    return (probability - right).groupby(probability // 0.25).sum().abs().sum() / right.sum()


@pytest.fixture(scope="module")
def joined():
    ours, theirs = shops(catalogue(900))
    return join(ours, theirs), ours, theirs


def test_two_shops_are_joined_with_no_column_named(joined):
    precision, recall = precision_and_recall(*joined)
    assert precision > 0.985
    assert recall > 0.9
    assert joined[0].summary["relation"] == "words"
    assert joined[0].summary["overlap"] == pytest.approx(0.8, abs=0.05)
    assert calibration_error(joined[0]) < 0.04


def test_explain_shows_a_model_number_that_is_in_another_column(joined):
    result, ours, theirs = joined
    hidden = theirs[theirs["details"].str.startswith("Model") & ~theirs["name"].str.contains(r"-\d")]
    product = hidden.index.intersection(ours.index)[0]
    told = result.explain(result.table.loc[product, "line"])
    model = ours.loc[product, "title"].split()[-1].lower()
    assert told.index[0] == product
    assert model in told["shared_words"].iloc[0].split()[:2]
    assert told["evidence_title"].iloc[0] > told["evidence_description"].iloc[0]
    assert "finished" not in told["shared_words"].iloc[0]
    assert all(told["only_in_row"].str.len() > 0)


def test_a_saved_model_joins_other_lists(joined, tmp_path):
    joined[0].model.save(tmp_path / "model.json")
    ours, theirs = shops(catalogue(600, seed=5))
    result = ebops.load_model(tmp_path / "model.json").apply(unordered(ours), theirs)
    assert min(precision_and_recall(result, ours, theirs)) > 0.9


@pytest.mark.parametrize("overlap", [0, 0.2])
def test_variants_are_not_taken_for_partners_where_most_rows_have_none(overlap):
    ours, theirs = shops(catalogue(1800, family=2), overlap)
    result = join(ours, theirs)
    links = result.table.query("ebops_link_status == 'linked'")["ebops_link_best"]
    assert (links != links.index).sum() <= 0.02 * len(links)
    if overlap:
        assert len(links) > 50
        assert calibration_error(result) < 0.15


def test_a_repeated_product_shares_its_chance_and_costs_the_others_nothing():
    ours, theirs = shops(catalogue(900), 0.6)
    twice = theirs[theirs.index.isin(ours.index)][:60]
    copies = twice.assign(name=twice["name"].str.lower() + "!").set_axis(twice.index + 1000)
    result = join(ours, pd.concat([theirs, copies]))
    assert result.table.loc[twice.index, "ebops_link_probability"].max() < 0.6
    assert precision_and_recall(result, ours, theirs.drop(twice.index))[1] > 0.65


def test_a_script_with_no_spaces():
    ours, theirs = shops(catalogue(700))
    ours, theirs = ours[["title", "description"]].apply(unspaced), theirs[["details", "name"]].apply(unspaced)
    result = join(ours, theirs)
    precision, recall = precision_and_recall(result, ours, theirs)
    assert precision > 0.985
    assert recall > 0.45
    assert (result.table["ebops_link_best"] == result.table.index).sum() > 0.85 * 466


def test_a_handful_of_products():
    products = catalogue(12, family=1)
    ours, theirs = first_shop(products)[["title", "description"]], second_shop(products)[::-1]
    precision, recall = precision_and_recall(join(ours, theirs), ours, theirs)
    assert (precision, recall > 0.8) == (1, True)


def test_a_search_on_a_small_budget_finds_what_a_full_one_does(monkeypatch):
    ours, theirs = shops(catalogue(1500), 1)
    records, every = records_of(ours[["title", "description"]], theirs[["name", "details"]]), np.arange(1500)

    def reached():
        nearest = search.Nearest.of(records, every, every)
        return (nearest.rows == nearest.labels).sum()

    full = reached()
    monkeypatch.setattr(search, "_AFFORDABLE_POSTINGS", 0)
    monkeypatch.setattr(search, "_FEWEST_POSTINGS", 30)
    assert 0.96 * full <= reached() < full
    assert full > 1480


def test_the_measures_are_those_of_sparse_products():
    ours, theirs = shops(catalogue(120), 1)
    records = records_of(ours[["title", "description"]], theirs[["name"]])
    rows, labels = np.random.default_rng(0).integers(120, size=(2, 300))
    held, weights = records.held.toarray() > 0, records.weights**2
    covers = (held @ (records.grams.toarray() > 0)) @ records.grams.toarray().T
    ends = (rows, labels + 120), (labels + 120, rows)
    missed = sum(np.log1p(3 * (held[one] * (1 - covers[other] ** 2)) @ weights) for one, other in ends)
    in_title = (records.held.toarray()[rows] & 1) * weights
    likeness = Likeness.of(records, rows, labels)
    assert likeness.measures[:, 1] == pytest.approx(missed, abs=1e-4)
    assert likeness.columns[:, 0] == pytest.approx(
        (in_title * covers[labels + 120] ** 2).sum(1) / in_title.sum(1), abs=1e-4
    )


def test_model_numbers_conflict_unless_one_holds_the_other():
    ours = pd.DataFrame({"title": ["amp RX-V663"] * 3})
    theirs = pd.DataFrame({"name": ["amp rxv663bk", "amp rxv863", "amp"]})
    assert Likeness.of(records_of(ours, theirs), np.arange(3), np.arange(3)).conflict.round(1).tolist() == [0, 1, 0]


def test_descriptions_on_the_wrong_rows_of_one_table_go_back():
    products = catalogue(500, family=1)
    truth = pd.DataFrame({"title": first_shop(products)["title"], "listing": second_shop(products)["name"]})
    source, moved = np.arange(500), np.random.default_rng(0).permutation(500)[:60]
    source[moved] = np.roll(moved, 1)
    given = truth.assign(listing=truth["listing"].to_numpy()[source])
    result = ebops.link(given, label_columns="listing")
    assert (result.table["listing"] != truth["listing"]).sum() <= 6
    assert (result.table["listing"] == truth["listing"]).drop(moved).all()
    assert not ebops.check(truth, label_columns="listing").findings


def test_texts_that_share_no_word_by_nature_raise_no_alarm_and_do_not_pass():
    products, others = catalogue(500, family=1), catalogue(500, seed=1)
    listing = second_shop(products)["name"].mask(products.index % 4 == 0, second_shop(others)["name"])
    result = ebops.check(first_shop(products)[["title"]].assign(listing=listing), label_columns="listing")
    assert not result.findings
    assert "words don't bear out" in result.untested["shuffled"]


def test_lists_with_no_word_in_common_are_not_joined():
    words = np.random.default_rng(0).integers(2, 9, (2, 25, 4))
    ours, theirs = (
        pd.DataFrame({"title": [" ".join(letter * length for length in row) for row in side]})
        for letter, side in zip("xy", words, strict=True)
    )
    assert join(ours, theirs).summary["link_status"]["linked"] == 0


def test_a_text_about_another_row_stays_where_it_is():
    names = people(400).pipe(lambda table: table["first_name"] + " " + table["surname"])
    table = pd.DataFrame({"name": names, "note": "mentored by " + names.sample(frac=1, random_state=0).to_numpy()})
    assert ebops.repair(table, label_columns="note").changes.empty


def test_many_rows_find_a_few_labels():
    products = catalogue(2000, family=1)
    ours, theirs = first_shop(products)[["title", "description"]], second_shop(products[::25])
    assert min(precision_and_recall(join(ours, theirs), ours, theirs)) > 0.9


def test_people_with_addresses_are_still_compared_column_by_column():
    table = people(1500)
    ours, theirs = exports(table.assign(town="12 " + people(1500, seed=1)["surname"] + " road " + table["town"]), 0.1)
    result = join(ours, theirs)
    assert result.summary["relation"] == "agreement"
    assert min(precision_and_recall(result, ours, theirs)) > 0.95


def test_deciding_words_of_a_script_with_no_spaces_are_whole():
    records = records_of(pd.DataFrame({"title": ["黒の電気ケトル"]}), pd.DataFrame({"name": ["電気ケトル 新品"]}))
    assert deciding_words(records, 0, np.array([0])) == {
        "shared_words": ["電気ケトル"],
        "only_in_row": ["黒の電"],
        "only_in_label": ["新品"],
    }


def test_columns_in_another_order_and_number_are_paired_by_their_values():
    ours, theirs = exports(people(600))
    theirs = theirs[["town", "born", "surname", "first_name"]].set_axis(list("abcd"), axis=1)
    result = join(ours, theirs.assign(balance=np.random.default_rng(0).normal(size=len(theirs))))
    assert min(precision_and_recall(result, ours, theirs)) > 0.97
    told = result.explain(result.table["line"].iloc[-1]).iloc[0]
    assert told["evidence_surname"] > 2


def test_a_name_in_one_cell_meets_its_parts():
    ours, theirs = exports(people(600))
    theirs = pd.DataFrame({"customer": theirs["surname"] + ", " + theirs["first_name"], "place": theirs["town"]})
    precision, recall = precision_and_recall(join(ours, theirs), ours, theirs)
    assert precision > 0.985
    assert recall > 0.7


@pytest.mark.parametrize("is_restyled", [False, True])
def test_couples_are_not_taken_for_one_person(is_restyled):
    homes, rng = people(500), np.random.default_rng(0)
    address = rng.integers(1, 9999, 500).astype(str) + " " + homes["first_name"] + " road, " + homes["town"]
    both = pd.concat([homes[["surname"]].assign(address=address)] * 2, ignore_index=True)
    both = retyped(both.assign(first_name=people(1000, seed=1)["first_name"]), typos=0, changes=0, blanks=0)
    ours, theirs = both[:500], both[500:]
    if is_restyled:
        theirs = pd.DataFrame(
            {"to": "Dear " + theirs["first_name"] + " " + theirs["surname"] + " at " + theirs["address"]}
        )
    assert join(ours, theirs).summary["link_status"]["linked"] == 0


@pytest.mark.parametrize(
    "spelt",
    [
        lambda number: number,
        "INV-2024-{:05}".format,
        "https://shop.example/{}.html".format,
        lambda day: np.datetime64("2020-01-01") + day,
    ],
)
def test_serial_numbers_join_nothing_unless_they_are_named(spelt):
    ours, theirs = (people(300, seed)[["surname"]].assign(key=[*map(spelt, range(300))]) for seed in (0, 1))
    theirs = theirs.sample(frac=1, random_state=0)
    assert join(ours, theirs).summary["link_status"]["linked"] == 0
    assert join(ours, theirs, label_columns="key").summary["link_status"]["linked"] > 290
    with pytest.raises(ebops.InputError, match="no column to join on"):
        join(ours, theirs[["key"]])


def test_numbers_that_differ_by_chance_are_no_counter():
    rng = np.random.default_rng(0)
    assert is_counter(pd.Series(rng.choice(5000, 500, replace=False)))
    assert not is_counter(pd.Series(rng.choice(10**9, 500, replace=False)))
    assert not is_counter(pd.Series(rng.choice(5000, 500)))
