"""Titles as evidence for named labels, and as the labels themselves."""

import uuid

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge

import ebops
from ebops.columns.kinds import describe
from ebops.detection.floor import fit_floor
from ebops.relations.learned.copies import Copies
from ebops.relations.learned.evidence import ClassEvidence
from ebops.relations.learned.margins import fit_margins
from tests.support.products import catalogue, first_shop, unspaced


@pytest.fixture(scope="module")
def shop():
    return first_shop(catalogue(1200))


def filled(table, label, empty=None):
    """The filled rows, whether each is right, and the result."""
    empty = np.arange(len(table)) % 10 < 3 if empty is None else empty
    result = ebops.fill(table.assign(**{label: table[label].mask(empty)}), label_columns=label)
    return result.table[empty], result.table[label][empty] == table[label][empty], result


def moved(table, columns, count):
    rows, source = np.random.default_rng(0).choice(len(table), count, replace=False), np.arange(len(table))
    source[rows] = np.roll(rows, 1)
    return table.assign(**{name: table[name].to_numpy()[source] for name in columns})


def test_a_class_is_filled_as_well_as_by_a_logistic_regression_and_says_how_well(shop):
    table = shop[["class"]].assign(description=shop["description"].str.split().str[:2].str.join(" "))
    rows, right, _ = filled(table, "class")
    words, known = TfidfVectorizer().fit_transform(table["description"]), ~table.index.isin(rows.index)
    peer = (
        LogisticRegression(C=30).fit(words[known], table["class"][known]).score(words[~known], table["class"][~known])
    )
    assert 0.5 < peer < 0.95
    assert right.mean() > peer - 0.01
    assert rows["ebops_class_probability"].mean() == pytest.approx(right.mean(), abs=0.08)


def test_a_script_with_no_spaces_serves_too(shop):
    assert filled(shop[["brand"]].assign(title=unspaced(shop["title"])), "brand")[1].mean() > 0.9


def test_a_price_is_filled_as_well_as_by_a_ridge_regression(shop):
    rows, _, _ = filled(shop[["title", "price"]], "price")
    words, known = TfidfVectorizer().fit_transform(shop["title"]), ~shop.index.isin(rows.index)
    truth, peer = shop["price"][~known], Ridge().fit(words[known], shop["price"][known]).predict(words[~known])
    assert np.mean((rows["price"] - truth) ** 2) < np.mean((peer - truth) ** 2)
    assert 0.85 < truth.between(rows["ebops_price_low"], rows["ebops_price_high"]).mean() < 0.97


def test_hundreds_of_rare_classes_are_filled_though_they_pass_for_text():
    makers = pd.Series(np.random.default_rng(0).integers(300, size=900)).map("maker{}".format)
    table = pd.DataFrame({"maker": makers, "title": makers + " " + catalogue(900)["colour"] + " kettle"})
    assert describe("maker", table).kind == "text"
    rows, right, result = filled(table, "maker")
    assert right[table["maker"][rows.index].isin(table["maker"].drop(rows.index))].mean() > 0.95
    assert rows["ebops_maker_probability"].mean() == pytest.approx(right.mean(), abs=0.06)
    assert not any("free text" in warning for warning in result.summary["warnings"])


def test_copies_of_labelled_texts_do_not_vouch_for_texts_that_are_new():
    products = first_shop(catalogue(200, family=1))[["title", "class"]]
    lines = products.sample(2000, replace=True, random_state=0)
    rows, right, _ = filled(lines.reset_index(drop=True), "class", lines.index % 3 == 0)
    assert 0.6 < right.mean() < 0.95
    assert rows["ebops_class_probability"].mean() == pytest.approx(right.mean(), abs=0.08)


def test_near_copies_share_a_fold_and_a_pattern_is_spread_over_all():
    near = ["Red kettle A1", "red kettle, B2", "Blue toaster", "Blue toaster"]
    others = [f"{words} {number}" for number in range(6) for words in ["red toaster", "blue kettle"]]
    table = pd.DataFrame({"title": near + [f"{text}x{at}" for at, text in enumerate(others)]})
    kind, folds = describe("title", table), np.arange(len(table)) % 5
    codes = kind.encode(table)
    found = Copies.of(codes, kind, folds, 1, np.random.default_rng(0)).folds_for(codes, kind, folds)
    assert (found[0], found[2]) == (found[1], found[3])
    assert found[4:].tolist() == folds[4:].tolist()


def test_ids_and_urls_change_nothing_and_are_not_stored(tmp_path):
    rng = np.random.default_rng(0)
    ids = [str(uuid.UUID(bytes=rng.bytes(16))) for _ in range(600)]
    table = pd.DataFrame({"size": rng.normal(size=600), "key": ids})
    table["url"] = [f"https://example.com/{rng.choice(['en', 'de', 'fr'])}/{key}" for key in ids]
    table["kind"] = np.where(table["size"] + rng.normal(size=600) > 0, "large", "small")
    rows, _, result = filled(table, "kind")
    without = filled(table.assign(key=range(600), url=range(600)).astype(dict.fromkeys(["key", "url"], str)), "kind")
    assert (rows["kind"] == without[0]["kind"]).mean() > 0.9
    result.model.save(tmp_path / "model.json")
    assert ids[5][:8] not in (tmp_path / "model.json").read_text()


def test_a_saved_model_fills_a_later_batch_whatever_its_titles_hold(shop, tmp_path):
    table, path = shop[["title", "brand", "price"]], tmp_path / "model.json"
    labels, later = ["brand", "price"], table[1000:].assign(brand=None, price=np.nan)
    model = ebops.fill(pd.concat([table[:1000], later]), label_columns=labels)
    model.model.save(path)
    again = ebops.load_model(path).apply(later).table
    pd.testing.assert_frame_equal(again[labels], model.table[1000:][labels], check_dtype=False)
    assert (again["brand"] == table["brand"][1000:]).mean() > 0.9
    for titles in (7, "unheard of"):
        assert ebops.load_model(path).apply(later.assign(title=titles)).table["ebops_brand_probability"].max() < 0.9


@pytest.mark.parametrize(("labels", "relation"), [(["brand", "class", "price"], "learned"), (["title"], "inverse")])
def test_misplaced_rows_are_restored_from_either_side_and_sound_ones_stay(shop, tmp_path, labels, relation):
    table = shop.drop(columns="description")
    given = moved(table, labels, 40)
    result = ebops.link(given, label_columns=labels)
    is_right = (result.table[labels] == table[labels]).all(axis=1)
    is_changed = (result.table[labels] != given[labels]).any(axis=1) & result.table[labels].notna().all(axis=1)
    assert result.summary["relation"] == relation
    assert (is_changed & is_right).sum() >= 20
    assert (is_changed & ~is_right).sum() <= 2
    result.model.save(tmp_path / "model.json")
    assert ebops.load_model(tmp_path / "model.json").apply(table).changes.empty


def test_a_large_floor_under_words_that_never_err_is_found():
    rng = np.random.default_rng(0)
    ranks = np.append(0.004 * rng.random(1800), rng.random(1200) ** 1.05)
    assert fit_floor(ranks, by_words=True).is_found(0.001)
    assert not fit_floor(ranks).is_found(0.001)


def test_misfits_count_as_moved_only_if_their_classes_balance():
    rng, each = np.random.default_rng(0), np.arange(60)
    wanted = rng.integers(30, size=60)

    def odd_share(held):
        return ClassEvidence(np.eye(30)[wanted], np.full(30, 1 / 30), held.astype(float)).odd_share(each, each)

    assert odd_share(np.roll(wanted, 1)) == 0
    assert odd_share(rng.integers(30, size=60)) == 1


def test_margins_reach_the_minimum_of_their_loss():
    rng = np.random.default_rng(0)
    terms = (rng.random((80, 30)) < 0.15) * 0.5
    costs = 0.5 * (np.eye(70)[rng.integers(70, size=80)] + np.eye(70)[rng.integers(70, size=80)] * (np.c_[:80] < 20))
    weights = fit_margins(sparse.csr_array(terms), sparse.csr_array(costs), 10_000).toarray()
    targets = costs / (totals := costs.sum(axis=1, keepdims=True))
    errors = np.clip(targets - terms @ weights, np.where(targets == 1, 0, -np.inf), np.where(targets == 0, 0, np.inf))
    assert weights == pytest.approx(2 * terms.T @ (totals * errors), abs=0.02)
    assert fit_margins(sparse.csr_array(terms), sparse.csr_array(costs), 50).nnz <= 50


def test_variants_of_labelled_products_do_not_vouch_for_new_products():
    rng, product = np.random.default_rng(0), np.append(np.arange(450) // 5, 100 + np.arange(150))
    names = np.array([" ".join(f"w{word}" for word in words) for words in rng.integers(600, size=(250, 4))])
    title = pd.Series(names[product]) + " size " + (np.arange(600) % 5).astype(str)
    truth, is_new = rng.lognormal(3, 0.8, 250)[product], product >= 100
    table = pd.DataFrame({"title": title, "price": np.where(is_new, np.nan, truth)})
    filled = ebops.fill(table, label_columns="price").table
    assert ((filled["ebops_price_low"] <= truth) & (truth <= filled["ebops_price_high"]))[is_new].mean() > 0.75
