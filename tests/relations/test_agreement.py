import numpy as np
import pandas as pd
import pytest

import ebops
from ebops.batch.batch import Batch
from ebops.batch.sides import reference_sides, sides_of
from ebops.errors import LimitError
from ebops.formats.envelope import decode, encode
from ebops.relations.agreement import blocking, pairing
from ebops.relations.agreement.relation import Agreement
from ebops.relations.base import Task
from ebops.relations.choice import StoredRelation
from tests.support.people import COLUMNS, exports, join, people, precision_and_recall, retyped


def fitted(ours, theirs):
    batch = Batch.of("link", ebops.options.Options.of(label_columns=list(ours)), ours, theirs)
    sides, reference = sides_of(batch, batch.groups[0]), reference_sides(batch, batch.groups[0])
    return Agreement.fit(Task(sides, reference, batch.options, None, links=True)), sides


def test_people_are_joined_through_typing_errors_letter_case_and_empty_cells():
    ours, theirs = exports(people(900), shared=0.6)
    result = join(ours, theirs.assign(surname=" " + theirs["surname"].str.upper().str.replace("E", "É")))
    precision, recall = precision_and_recall(result, ours, theirs)
    assert precision > 0.99
    assert recall > 0.98
    assert result.summary["relation"] == "agreement"
    assert result.summary["overlap"] == pytest.approx(0.6, abs=0.02)


def test_probabilities_are_calibrated_where_the_columns_say_little():
    table = people(2400).assign(born=lambda table: table["born"].str[:3])[["first_name", "born", "sex"]]
    links = join(*exports(table)).table.dropna(subset="ebops_link_best")
    probability, right = links["ebops_link_probability"], (links["ebops_link_best"] == links.index).astype(float)
    assert 0.3 < right.mean() < 0.9
    assert (probability - right).groupby(probability // 0.25).sum().abs().sum() / len(links) < 0.05


def test_the_rates_of_errors_are_recovered_and_survive_storage():
    found, sides = fitted(*exports(people(1800), typos=0.2, changes=0.1, blanks=0))
    assert np.cumsum(found.comparisons[1].weights)[[1, -2]] == pytest.approx(0.9, abs=0.04)
    again, rows = decode("relation", encode("relation", found), StoredRelation, source="test"), np.arange(500)
    assert again.likelihood(sides).log_ratio(rows, rows) == pytest.approx(found.likelihood(sides).log_ratio(rows, rows))


def test_a_rare_name_weighs_more_and_explain_shows_each_column():
    table = people(600)
    table.loc[::2, "surname"] = "smith"
    result = join(*exports(table, shared=1, typos=0, changes=0, blanks=0))
    common, rare = (result.explain(line).iloc[0] for line in result.table["line"][:2])
    assert list(common.index) == ["probability", *(f"evidence_{name}" for name in COLUMNS)]
    assert common["evidence_surname"] == pytest.approx(np.log(2), abs=0.05)
    assert rare["evidence_surname"] > 4


def test_rounded_and_slightly_changed_numbers_with_a_stray_text():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"pay": rng.lognormal(11, 0.5, 900).round(), "owed": rng.lognormal(8, 1, 900).round(2)})
    table["day"] = pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(0, 300, 900), "D")
    ours, theirs = table[:750], table[150:].sample(frac=1, random_state=0)
    theirs = theirs.assign(pay=theirs["pay"].round(-3).astype(object), owed=theirs["owed"] * rng.uniform(0.97, 1, 750))
    theirs.loc[200, "pay"] = "on request"
    result = join(ours, theirs)
    assert min(precision_and_recall(result, ours, theirs)) > 0.98
    assert result.table.loc[200, "pay_label"] == "on request"


def test_words_in_another_order():
    names = people(400)
    ours = pd.DataFrame({"name": names["first_name"] + " " + names["surname"]})
    theirs = pd.DataFrame({"name": names["surname"] + ", " + names["first_name"]}).sample(frac=1, random_state=0)
    assert min(precision_and_recall(join(ours, theirs), ours, theirs)) > 0.97


def test_a_handful_of_rows():
    ours = people(8)
    assert precision_and_recall(join(ours, theirs := retyped(ours)), ours, theirs) == (1, 1)


def test_records_that_one_table_repeats_cost_the_others_nothing():
    ours, theirs = exports(people(900), shared=0.5)
    result = join(ours, pd.concat([theirs, theirs[:90].set_axis(range(1000, 1090))]))
    assert precision_and_recall(result, ours, theirs[90:])[1] > 0.97


def test_strangers_are_not_joined_even_if_their_columns_repeat_each_other():
    table = people(1200)[["first_name", "town", "sex"]].assign(county=lambda t: t["town"], code=lambda t: t["town"])
    result = join(table[:600], table[600:])
    assert result.summary["link_status"]["linked"] == 0
    assert "No relation" in result.summary["warnings"][0]


@pytest.mark.parametrize("shape", ["plain", "one name in half the rows", "long cells"])
def test_windows_find_what_comparing_every_pair_does(shape, monkeypatch):
    table = people(1500)
    if shape == "one name in half the rows":
        table.loc[::2, "surname"] = "smith"
    if shape == "long cells":
        table["town"] = table["town"].str.repeat(300)
    ours, theirs = exports(table)
    every_pair = precision_and_recall(join(ours, theirs), ours, theirs)
    monkeypatch.setattr(blocking, "_AFFORDABLE_CELLS", 0)
    assert precision_and_recall(join(ours, theirs), ours, theirs) == pytest.approx(every_pair, abs=0.015)
    assert min(every_pair) > 0.95


@pytest.mark.parametrize("share", [0, 0.1, 1])
def test_one_table_whose_labels_are_copies_of_its_features(share):
    copies = retyped(truth := people(400)).sort_index().add_suffix("_2")
    source, moved = np.arange(400), np.random.default_rng(0).permutation(400)[: round(400 * share)]
    source[moved] = np.roll(moved, 1)
    given = truth.join(copies.take(source).reset_index(drop=True))
    result = ebops.link(given, feature_columns=COLUMNS, label_columns=list(copies))
    assert (result.table[list(copies)].fillna("") != copies.fillna("")).any(axis=1).sum() <= 0.03 * len(moved)
    assert result.summary["learnt_from"] == ("links" if share == 1 else "standing pairs")


def test_small_groups_keep_their_rows_apart():
    ours, theirs = (table.assign(site=table.index // 10) for table in exports(people(600)))
    theirs.loc[205, "site"] = 30
    result = join(ours, theirs, group_by="site")
    assert min(precision_and_recall(result, ours, theirs)) > 0.98
    assert result.table.loc[205, "ebops_link_status"] != "linked"


def test_empty_and_constant_columns_change_nothing():
    ours, theirs = (t.assign(blank=" ", none=None, same="x", zero=0) for t in exports(people(300)))
    assert min(precision_and_recall(join(ours, theirs), ours, theirs)) > 0.98


def test_too_many_rows_are_refused(monkeypatch):
    monkeypatch.setattr(pairing, "MOST_ROWS", 50)
    with pytest.raises(LimitError, match="group_by"):
        join(*exports(people(100)))


def test_a_repair_says_why_unlinked_rows_stay_empty_and_fill_then_estimates_them():
    ours, theirs = exports(people(600), shared=0.6)
    ours, theirs = ours.reset_index(drop=True), theirs.add_suffix("_b").reset_index(drop=True)
    result = ebops.repair(ours, theirs, feature_columns=COLUMNS, label_columns=list(theirs), force=True)
    empty = result.table["sex_b"].isna()
    assert empty.sum() > 100
    assert any("run fill on the result" in warning for warning in result.summary["warnings"])
    assert not any("no usable feature" in warning for warning in result.summary["warnings"])
    filled = ebops.fill(result.table, feature_columns=COLUMNS, label_columns="sex_b").table
    assert (filled["sex_b"] == filled["sex"])[empty].mean() > 0.9


def test_a_date_and_its_parts_count_once():
    rng = np.random.default_rng(0)
    days = pd.Series(pd.date_range("2025-01-01", periods=365).repeat(2))
    parts = {"date": days.astype(str), "month": days.dt.month_name(), "weekday": days.dt.day_name(), "day": days.dt.day}
    table = pd.DataFrame(parts).assign(shift=["early", "late"] * 365, calls=rng.integers(0, 200, 730))
    ours, theirs = exports(table.sample(frac=1, random_state=0), shared=0.7, changes=0.15, blanks=0)
    result = join(ours, theirs)
    precision, recall = precision_and_recall(result, ours, theirs)
    assert precision > 0.98
    assert recall > 0.8
    assert result.summary["overlap"] == pytest.approx(0.7, abs=0.04)


def test_a_repair_joins_on_text_as_link_does():
    ours, theirs = (table.reset_index(drop=True) for table in exports(people(600), shared=0.6))
    theirs = theirs.add_suffix("_b")
    options = {"feature_columns": COLUMNS, "label_columns": [f"{name}_b" for name in COLUMNS]}
    linked, repaired = (run(ours, theirs, **options).summary["link_status"] for run in (ebops.link, ebops.repair))
    assert repaired["linked"] == linked["linked"] > 200
