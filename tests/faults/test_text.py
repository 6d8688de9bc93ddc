"""Titles and descriptions as evidence, where no cell is spelt out in another and no text repeats."""

import numpy as np
import pandas as pd
import pytest

import ebops
from tests.support.products import catalogue, first_shop, unspaced

ROWS = 600


def jumbled(texts, seed=0):
    """So that their alphabetical order says nothing."""
    rng = np.random.default_rng(seed)
    return texts.map(lambda text: " ".join(rng.permutation(text.split())))


def listing(count):
    shop = first_shop(catalogue(count, family=1))
    codes = {name: [f"{name[0]}-{code}" for code in pd.factorize(shop[name])[0]] for name in ("brand", "class")}
    return shop.assign(title=jumbled(shop["title"]), **codes)[["title", "description", "brand", "class", "price"]]


def with_serials(count):
    """Two texts of common words, which share only a serial number."""
    rng = np.random.default_rng(0)
    serials = pd.Series([f" zq{number}" for number in rng.permutation(count)])
    words = (pd.DataFrame(rng.integers(200, size=(count, size))).map("w{}".format) for size in (4, 9))
    title, description = (jumbled(part.agg(" ".join, axis=1) + serials) for part in words)
    return pd.DataFrame({"title": title, "description": description})


def halves(table):
    return table[:ROWS], table[ROWS:].reset_index(drop=True)


def taken(table, names, rows):
    return table.assign(**{name: table[name].reindex(rows).to_numpy() for name in names})


def exchanged(table, one, other, rows):
    return table.assign(**{one: table[one].mask(rows, table[other]), other: table[other].mask(rows, table[one])})


def outcome(result, given, truth):
    """The share of the damaged cells that are restored, and how many cells got a wrong value."""
    after, given, truth = (
        part[list(truth)].astype(object).to_numpy(na_value="") for part in (result.table, given, truth)
    )
    return (after == truth)[given != truth].mean(), int(((after != truth) & (after != given) & (after != "")).sum())


SHOP, EARLIER = halves(listing(2 * ROWS))
SERIALS, EARLIER_SERIALS = halves(with_serials(2 * ROWS))
CHINESE, EARLIER_CHINESE = (
    part.assign(title=unspaced(part["title"]), description=unspaced(part["description"])) for part in (SHOP, EARLIER)
)
TABLES = {"shop": (SHOP, EARLIER), "serials": (SERIALS, EARLIER_SERIALS), "chinese": (CHINESE, EARLIER_CHINESE)}
DROPPED = np.append(np.delete(np.arange(ROWS), [100, 350]), [-1, -1])
SHUFFLED = np.random.default_rng(1).permutation(ROWS)
FEW = np.random.default_rng(2).random(ROWS) < 0.05


@pytest.mark.parametrize("name", ["shop", "serials", pytest.param("chinese", marks=pytest.mark.slow)])
def test_sound_texts_pass_and_are_covered(name):
    table, reference = TABLES[name]
    for result in (ebops.check(table), ebops.check(table, reference=reference)):
        assert not result.findings
        assert "title" in result.summary["tied_columns"][0]


@pytest.mark.parametrize("name", TABLES)
def test_titles_that_lost_rows_are_put_back(name):
    given = taken(table := TABLES[name][0], ["title"], DROPPED)
    restored, wrong = outcome(ebops.repair(given), given, table)
    assert restored > 0.95
    assert not wrong


def test_named_labels_in_another_order_are_put_back_by_the_title_alone():
    table = SHOP[["title", "brand", "class"]].assign(stock=SHUFFLED)
    given = taken(table, ["brand", "class"], np.argsort(SHUFFLED))
    assert outcome(ebops.link(given, label_columns=["brand", "class"]), given, table) == (1, 0)


def test_a_table_that_is_sorted_by_its_titles_still_has_their_words():
    table = SHOP[["title", "class"]].sort_values("title", ignore_index=True)
    given = taken(table, ["class"], DROPPED)
    restored, wrong = outcome(ebops.repair(given), given, table)
    assert restored > 0.9
    assert not wrong


@pytest.mark.parametrize("name", ["shop", "serials", pytest.param("chinese", marks=pytest.mark.slow)])
def test_a_reference_shows_shuffled_descriptions(name):
    table, reference = TABLES[name]
    finding = ebops.check(taken(table, ["description"], SHUFFLED), reference=reference).findings["shuffled"]
    assert finding.columns == ("description",)
    assert finding.rules[0].kind == "wording"


def test_new_brands_and_classes_in_new_words_are_no_fault():
    renamed = {
        name: SHOP[name].str[:2] + (SHOP[name].str[2:].astype(int) + 40).astype(str) for name in ("brand", "class")
    }
    translated = {name: SHOP[name].str.replace(r"(\w+)", r"\1o", regex=True) for name in ("title", "description")}
    assert not ebops.check(SHOP.assign(**renamed, **translated), reference=EARLIER).findings


def test_the_rules_name_what_words_tell_and_nothing_once_they_are_shuffled():
    assert {"title has words that tell brand", "title has words that tell class"} <= {
        rule.text for rule in ebops.rules(SHOP)
    }
    assert [rule.text for rule in ebops.rules(SERIALS) if rule.is_tie] == ["title shares words with description"]
    assert not [
        rule for rule in ebops.rules(taken(SHOP, ["title"], SHUFFLED)) if rule.is_tie and "title" in rule.columns
    ]


def test_an_ignored_wording_judges_nothing():
    given, name = taken(SERIALS, ["title"], SHUFFLED), "wording(description, title)"
    result = ebops.check(given, reference=EARLIER_SERIALS, ignore_rules=[name])
    assert not result.findings
    assert not result.summary["warnings"]


@pytest.mark.slow
def test_a_saved_model_judges_by_words(tmp_path):
    ebops.repair(EARLIER).model.save(path := tmp_path / "model.json")
    model = ebops.load_model(path)
    assert model.apply(taken(SHOP, ["title"], SHUFFLED)).summary["check"]["shuffled"]["columns"] == ["title"]
    assert model.apply(SHOP).summary["check"]["shuffled"]["status"] == "passed"
    assert EARLIER["description"][0].split(",")[0] not in path.read_text()


@pytest.mark.parametrize("cells", [None, "", "?", 7, "one two three"])
@pytest.mark.parametrize("name", ["title", "description"])
def test_a_text_column_that_has_lost_its_words_is_reported(name, cells):
    assert ebops.check(SERIALS[:60].assign(stock=range(60), **{name: cells}), reference=EARLIER_SERIALS).findings


@pytest.mark.slow
def test_mixed_up_brands_are_found_and_left_to_a_named_run():
    table, rows = pd.concat([SHOP, EARLIER], ignore_index=True), np.arange(2 * ROWS)
    rows[5::15] = np.roll(rows[5::15], 1)
    result = ebops.repair(taken(table, ["brand"], rows))
    assert result.summary["check"]["shuffled"]["columns"] == ["brand"]
    assert result.changes.empty
    assert "label_columns=['brand']" in result.summary["discovered"]["faults"][0]["call"]


@pytest.mark.parametrize("rows", [FEW, np.arange(ROWS) > 420], ids=["few", "seam"])
@pytest.mark.parametrize("options", [{}, {"swap_columns": ["title", "description"]}], ids=["unnamed", "named"])
def test_texts_of_one_form_and_length_go_back_by_their_words(rows, options):
    def alike(texts):
        return texts.str.lower().str.findall(r"[a-z]+").map(lambda words: " ".join((words * 5)[:5]))

    table = pd.DataFrame({"title": alike(SHOP["title"]), "description": alike(SHOP["description"])})
    given = exchanged(table, "title", "description", rows)
    restored, wrong = outcome(ebops.unscramble(given, **options), given, table)
    assert restored > 0.85
    assert not wrong


def test_texts_that_could_stand_in_either_column_stay():
    table = pd.DataFrame({"one": SHOP["title"], "other": EARLIER["title"]})
    assert ebops.unscramble(table, swap_columns=["one", "other"]).changes.empty


def test_a_saved_fit_reads_the_words_of_a_few_rows(tmp_path):
    names, rows = ["title", "description"], np.arange(10) == 3
    ebops.unscramble(exchanged(EARLIER_CHINESE, *names, FEW), swap_columns=names).model.save(
        path := tmp_path / "m.json"
    )
    given = exchanged(CHINESE[:10], *names, rows)
    assert outcome(ebops.load_model(path).apply(given), given, CHINESE[:10]) == (1, 0)


def test_a_title_says_which_way_round_two_numbers_belong():
    rng = np.random.default_rng(3)
    kind = rng.integers(12, size=ROWS)
    sizes = rng.lognormal(3, 0.8, (12, 2))[kind] * rng.lognormal(0, 0.06, (ROWS, 2))
    title = jumbled(SHOP["title"] + np.array([f" kind{number}" for number in range(12)])[kind])
    table = pd.DataFrame({"title": title, "width": sizes[:, 0].round(1), "height": sizes[:, 1].round(1)})
    given = exchanged(table, "width", "height", FEW)
    assert ebops.unscramble(given.drop(columns="title"), swap_columns=["width", "height"]).changes.empty
    for options in ({}, {"swap_columns": ["width", "height"]}):
        restored, wrong = outcome(ebops.unscramble(given, **options), given, table)
        assert restored > 0.6
        assert not wrong


@pytest.mark.slow
def test_a_reference_shows_which_of_two_classes_the_title_names():
    colours = np.random.default_rng(4).integers(6, size=(2, 2 * ROWS))
    body, trim = np.array(["black", "white", "grey", "red", "blue", "green"])[colours]
    shade = np.array([" onyx", " snow", " slate", " ruby", " navy", " moss"])[colours[0]]
    title = jumbled(pd.concat([SERIALS, EARLIER_SERIALS], ignore_index=True)["title"] + shade)
    table, reference = halves(pd.DataFrame({"title": title, "body": body, "trim": trim}))
    given = exchanged(table, "body", "trim", FEW)
    assert outcome(ebops.repair(given, reference=reference), given, table) == (1, 0)


@pytest.mark.parametrize("rows", [FEW, np.arange(ROWS) > 420], ids=["few", "seam"])
def test_translations_stay_where_a_column_notes_their_direction(rows):
    source = SHOP["description"]
    table = pd.DataFrame({"source": source, "target": source.str.replace(r"([a-z])\b", "q", regex=True)})
    given = exchanged(table, "source", "target", rows)
    assert len(ebops.repair(given).changes)
    assert ebops.repair(given.assign(direction=np.where(rows, "back", "forth"))).changes.empty
