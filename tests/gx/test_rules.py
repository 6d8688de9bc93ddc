"""Learnt rules as expectations."""

import great_expectations as gx
import numpy as np
import pytest

import ebops
from ebops_airflow.demo import flights
from ebops_gx import (
    ExpectTableRowsToBeConsistent,
    ExpectTableRowsToKeepRule,
    build_suite,
    load_suite,
    suite_from_rules,
)
from tests.support import products, shop
from tests.support.gx_batches import pandas_batch
from tests.support.tables import pasted


def orders(days, rows):
    table = shop.orders(days, rows)
    place = table["id"] % 10_000
    return table.assign(aisle=place // 10, shelf=place % 10 + 10 * (table["id"] // 10_000), packed=table["quantity"])


EARLIER, LATER = orders(range(7), 100), orders([7], 100)
RULES = {rule.name: rule for rule in ebops.rules(EARLIER, id_column="id")}
BUILT_IN = {
    "fullness(weight)": "expect_column_values_to_not_be_null",
    "key(code)": "expect_column_values_to_be_unique",
    "key(aisle, shelf)": "expect_compound_columns_to_be_unique",
    "order(low <= high)": "expect_column_pair_values_a_to_be_greater_than_b",
    "sum(packed, quantity)": "expect_column_pair_values_to_be_equal",
    "form(link)": "expect_column_values_to_match_regex",
    "form(aisle)": "expect_column_values_to_be_between",
}
OWN = ["lookup(product, size -> price)", "echo(code, link)", "form(weight)"]


def failed(batch, suite):
    results = batch.validate(suite).results
    assert "'raised_exception': True" not in str([result.exception_info for result in results])
    return {(one.expectation_config.meta or {}).get("ebops_rule") for one in results if not one.success}


def test_a_rule_gets_one_of_gxs_own_expectations_where_one_fits():
    types = {one.meta["ebops_rule"]: one.expectation_type for one in suite_from_rules(RULES.values()).expectations[:-1]}
    assert types.items() >= (BUILT_IN | dict.fromkeys(OWN, "expect_table_rows_to_keep_rule")).items()
    assert RULES.keys() - types.keys() == {"classes(product)", "classes(size)"}


def test_each_expectation_passes_a_sound_batch_and_fails_a_broken_one(batch_of):
    suite = suite_from_rules(RULES[name] for name in (*BUILT_IN, *OWN))
    order = np.random.default_rng(0).permutation(len(LATER))
    broken = pasted(shop.emptied(shop.in_cents(LATER)), ["high", "packed", "price"], order)
    assert failed(batch_of(LATER), suite) == set()
    assert failed(batch_of(broken.assign(code="AX-1", link=LATER["code"], aisle=-1)), suite) == {*BUILT_IN, *OWN}


@pytest.mark.slow
def test_the_whole_suite_passes_its_own_table_new_classes_and_drift(batch_of):
    drifted = LATER.assign(low=LATER["low"] + 40, high=LATER["high"] + 40, weight=(2 * LATER["weight"]).round(2))
    for table in (EARLIER, drifted.replace({"product": {"glue": "paste"}})):
        assert failed(batch_of(table), suite_from_rules(RULES.values())) == set()


@pytest.mark.slow
def test_real_days_pass_the_rules_of_those_before_them_until_a_column_slips(batch_of):
    table = flights.true_flights()
    table = table.astype(object).where(table.notna(), None).infer_objects()
    days = [rows.reset_index(drop=True) for _, rows in table.groupby("flight_date")]
    suite = suite_from_rules(ebops.rules(table[: sum(map(len, days[:7]))], id_column="id"))
    assert [failed(batch_of(day), suite) for day in days[7:]] == [set()] * 3
    assert failed(batch_of(pasted(days[7], ["distance"], np.roll(days[7].index, 1))), suite)


def test_a_wording_is_an_expectation_too():
    table = products.first_shop(products.catalogue(900, family=1))[["description", "class"]]
    suite = suite_from_rules(rule for rule in ebops.rules(table[:600]) if rule.kind == "wording")
    later = table[600:].reset_index(drop=True)
    assert failed(pandas_batch(later), suite) == set()
    assert failed(pandas_batch(pasted(later, ["class"], np.roll(later.index, 1))), suite) == {
        "wording(class, description)"
    }


def test_rules_of_a_reference_fail_the_table_that_they_were_counted_in():
    table = LATER.assign(weight=np.nan)
    rules = [rule for rule in ebops.rules(table, EARLIER, id_column="id") if "weight" in rule.columns]
    assert failed(pandas_batch(table), suite_from_rules(rules)) == {"fullness(weight)"}


def test_numbers_that_are_stored_as_text_are_compared_by_ebops():
    texts = EARLIER[["low", "high"]].astype(str)
    strays = texts.mask(np.arange(texts.size).reshape(texts.shape) % 101 == 0, "?")
    assert failed(pandas_batch(strays), suite_from_rules(ebops.rules(strays))) == set()
    assert failed(pandas_batch(texts), suite_from_rules(ebops.rules(texts), built_in=False)) == set()


def test_one_rule_lists_its_rows_and_refuses_what_it_cannot_test():
    expectation = ExpectTableRowsToKeepRule(rule=RULES["echo(code, link)"], id_column="id")
    broken = LATER.assign(link=LATER["link"].mask(LATER.index < 20, "none"))
    result = pandas_batch(broken).validate(expectation, result_format="COMPLETE")
    assert (result.success, result.result["unexpected_index_list"]) == (False, LATER["id"][:20].tolist())
    assert result.result["observed_value"] == "20 of 100 rows break it, which is more than the rule allows."
    assert pandas_batch(LATER[:0]).validate(expectation).result["details"]["status"] == "untested"
    assert "'link'" in str(pandas_batch(LATER.drop(columns="link")).validate(expectation).exception_info)


@pytest.mark.parametrize(("rules", "message"), [([], "no rule"), (EARLIER, "what ebops.rules returns")])
def test_a_suite_needs_rules(rules, message):
    with pytest.raises(ebops.InputError, match=message):
        suite_from_rules(rules)


@pytest.mark.slow
def test_a_suite_comes_back_from_a_file_context_and_reads_well_in_data_docs(tmp_path):
    earlier, later = (rows.rename(columns={"weight": "<b>kg</b>"}) for rows in (EARLIER, shop.in_cents(LATER)))
    gx.get_context(mode="file", project_root_dir=tmp_path).suites.add(suite_from_rules(ebops.rules(earlier), "mine"))
    context = gx.get_context(mode="file", project_root_dir=tmp_path)
    for suite in (context.suites.get("mine"), load_suite(tmp_path / "gx/expectations/mine.json")):
        assert failed(pandas_batch(later), suite) == {"form(<b>kg</b>)"}
    context.build_data_docs()
    [page] = (tmp_path / "gx/uncommitted/data_docs/local_site/expectations").rglob("*.html")
    assert "product and size decide price" in page.read_text()
    assert "&lt;b&gt;kg&lt;/b&gt; has 2 decimals" in page.read_text()


def test_the_fault_has_an_expectation_and_fails_the_suite_for_the_whole_table(batch_of, tmp_path):
    shop.orders(rows=60).to_parquet(path := tmp_path / "reference.parquet")
    batch, settings = batch_of(shop.in_cents(shop.orders([7], 60))), {"id_column": "id", "reference_path": str(path)}
    details = batch.validate(ExpectTableRowsToBeConsistent(**settings)).result["details"]
    assert (details["status"], details["rules"][0]["name"]) == ("found", "form(weight)")
    assert ["code", "link"] in details["tied_columns"]
    suites = (build_suite(**settings, ignore_rules=names) for names in ([], ["form(weight)"]))
    assert [batch.validate(suite).success for suite in suites] == [False, True]
