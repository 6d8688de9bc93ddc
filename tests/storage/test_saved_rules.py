"""A model with no column names judges later batches by its rules, and a summary stays small."""

import json

import pytest

import ebops
from ebops.storage.brief_summaries import brief
from tests.support import shop
from tests.support.tables import loans, without_rows

EARLIER, LATER = shop.orders(rows=60), shop.orders([7], 60)


def names(rules):
    return [rule.name for rule in rules]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.json"
    ebops.repair(EARLIER, id_column="id").model.save(path)
    return ebops.load_model(path)


def test_a_saved_model_lists_the_tables_rules_and_hands_them_on(model):
    assert names(model.rules) == names(ebops.rules(EARLIER, id_column="id"))
    result = model.apply(LATER)
    assert result.summary["outcome"] == "clean"
    assert result.model.to_json() == model.to_json()


@pytest.mark.parametrize(("damage", "rule"), [(shop.in_cents, "form(weight)"), (shop.doubled, "key(*)")])
def test_a_saved_model_sees_what_the_batch_alone_does_not_show(model, damage, rule):
    summary = model.apply(damage(LATER)).summary
    assert (summary["outcome"], summary["check"]["inconsistent"]["rules"][0]["name"]) == ("partial", rule)


def test_a_model_keeps_the_references_rules_and_not_the_ignored_ones():
    result = ebops.repair(shop.emptied(LATER), reference=EARLIER, id_column="id", ignore_rules="form(weight)")
    saved = ebops.Model.from_json(result.model.to_json(), "here")
    assert "fullness(weight)" in names(saved.rules)
    assert saved.apply(shop.in_cents(LATER)).summary["outcome"] == "clean"


def test_a_model_learns_from_the_table_as_it_was_repaired():
    given, _ = without_rows(shop.orders([0], 300), ["link"], [20])
    assert "echo(code, link)" in names(ebops.repair(given, id_column="id").model.rules)


def test_a_model_of_named_columns_holds_nothing_of_the_others():
    model = ebops.link(loans(200), feature_columns=["amount"], label_columns=["balance"]).model
    assert model.rules == []
    assert b"note" not in model.to_json()


def test_a_brief_summary_has_few_rules_and_none_of_their_cells():
    summary = ebops.check(shop.doubled(LATER), reference=EARLIER, id_column="id").summary
    verdict = summary["check"]["inconsistent"]
    verdict["others"] = [dict(verdict)] * 100
    short = brief(summary, 2)
    seen = short["check"]["inconsistent"]
    assert [len(one["rules"]) for one in (seen, *seen["others"])] == [2] * 20 + [0] * 81
    assert (seen["rules"][0]["exceptions"], short["tied_columns"]) == (60, summary["tied_columns"])
    assert (LATER["code"][0] in json.dumps(summary), LATER["code"][0] in json.dumps(short)) == (True, False)
