"""What breaks a table's rules is found and blamed on the right column, and what doesn't is left alone."""

import numpy as np
import pandas as pd
import pytest

import ebops
from tests.support import shop
from tests.support.tables import pasted

WEEK, DAY = shop.orders(), shop.orders([7], 400)
EVERY_THIRD, LATE = DAY.index % 3 == 0, DAY.index >= 300


def findings(table, reference=WEEK):
    """In an order that says nothing, if there is a reference."""
    table = table if reference is None else table.sample(frac=1, random_state=0)
    found = ebops.check(table, id_column="id", reference=reference).all_findings
    return [(one.fault, *one.columns) for one in found]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (shop.in_cents(DAY), ("inconsistent", "weight")),
        (shop.emptied(DAY), ("inconsistent", "weight")),
        (shop.doubled(DAY), ("inconsistent",)),
        (shop.with_a_surcharge(DAY), ("inconsistent", "amount")),
        (DAY.assign(amount=(DAY["amount"] * 1.19 + 0.07).round(2)), ("inconsistent", "amount")),
        (DAY.assign(quantity=DAY["quantity"].mask(EVERY_THIRD, 12 * DAY["quantity"])), ("inconsistent", "quantity")),
        (pasted(DAY, ["price"], np.random.default_rng(0).permutation(400)), ("shuffled", "price")),
        (pasted(DAY, ["quantity"], DAY["quantity"].argsort()), ("shuffled", "quantity")),
        (DAY.assign(low=DAY["high"], high=DAY["low"]), ("scrambled", "low", "high")),
    ],
    ids=["unit", "emptied", "doubled", "surcharge", "tax", "dozens", "shuffled", "sorted", "exchanged"],
)
def test_a_finding_names_the_column_at_fault_and_not_its_partners(table, expected):
    assert findings(table) == [expected]


def test_a_finding_has_its_rule_with_counts_and_examples():
    found = ebops.check(shop.with_a_surcharge(DAY), id_column="id", reference=WEEK).findings["inconsistent"]
    assert found.message.startswith("amount = price × quantity on the last 7 days. In this batch 134 of 400 rows break")
    assert (found.rules[0].exceptions, list(found.rules[0].examples)) == (134, ["80000", "80003", "80006"])
    assert list(found.rows) == DAY["id"][EVERY_THIRD].tolist()


def test_new_prices_new_classes_and_drift_are_nothing():
    price = (DAY["price"] * 1.1).round(2)
    changed = DAY.assign(price=price, amount=(price * DAY["quantity"]).round(2), weight=(DAY["weight"] * 1.8).round(2))
    assert findings(changed.replace({"product": {"glue": "paste"}})) == []


def test_a_change_in_the_number_of_rows_is_a_warning():
    result = ebops.check(DAY[:40], id_column="id", reference=WEEK)
    assert result.ok
    assert result.summary["warnings"] == ["The number of rows has changed: 40 in a batch, where the reference has 150."]


def test_against_an_earlier_state_only_the_new_rows_are_judged():
    assert findings(pd.concat([WEEK, DAY[:60]])) == []
    assert findings(pd.concat([WEEK, shop.in_cents(DAY[:60])])) == [("inconsistent", "weight")]


def test_a_pass_covers_only_the_columns_that_vouch_for_each_other():
    tied = ebops.check(DAY, id_column="id").summary["tied_columns"]
    assert tied == [["product", "size", "price", "quantity", "amount"], ["code", "link"]]


def test_with_no_reference_exceptions_are_a_finding_only_in_a_stretch():
    assert findings(shop.with_a_surcharge(DAY), None) == []
    surcharged = DAY.assign(amount=DAY["amount"].mask(LATE, DAY["amount"] + 1000.37))
    found = ebops.check(surcharged, id_column="id").findings["inconsistent"]
    assert (found.columns, found.pattern) == (("amount",), "block")
    assert "from row 80300 to row 80399" in found.message
    assert findings(shop.doubled(DAY), None) == [("inconsistent",)]
    many_of_a_few = pd.concat([DAY, DAY.iloc[np.arange(300) % 25].assign(id=np.arange(300) + 90_000)])
    assert findings(many_of_a_few, None) == []


def meters():
    total = np.random.default_rng(0).integers(3000, 5000, 300).cumsum()
    return pd.DataFrame({"date": pd.date_range("2025-06-01", periods=300), "total": total, "site": "north"})


def with_cells(table, column, rows, cells):
    return table.assign(**{column: table[column].mask(rows, cells)})


@pytest.mark.parametrize(
    ("truth", "given"),
    [
        (DAY, with_cells(DAY, "amount", DAY.index % 50 == 0, -DAY["amount"])),
        (DAY, with_cells(DAY, "amount", LATE, (DAY["amount"] * 100).round())),
        (meters(), with_cells(meters(), "date", meters()["date"] == "2026-03-04", pd.Timestamp("2026-04-03"))),
        (meters().astype({"date": str}), meters().astype({"date": str}).replace("2026-03-04", "2026-04-03")),
    ],
    ids=["sign", "cents", "day and month", "as text"],
)
def test_a_value_that_a_rule_implies_is_only_a_proposal(truth, given):
    result = ebops.repair(given)
    assert (result.summary["outcome"], len(result.changes)) == ("partial", 0)
    assert set(result.proposals["stage"]) == {"respell"}
    accepted = result.accept(result.proposals["change_group"])
    pd.testing.assert_frame_equal(accepted.table[truth.columns], truth)
    assert accepted.summary["outcome"] == "repaired"


def test_another_unit_is_a_proposal_against_a_reference():
    result = ebops.repair(shop.in_cents(DAY), id_column="id", reference=WEEK)
    assert result.changes.empty
    assert result.proposals["new_value"].tolist() == DAY["weight"].tolist()


def test_an_exception_that_any_other_value_would_mend_is_no_lost_sign():
    rng = np.random.default_rng(0)
    account = rng.integers(40, size=2000)
    side = np.where(account % 2, 1, -1) * np.where(rng.random(2000) < 0.02, -1, 1)
    assert not ebops.check(pd.DataFrame({"account": account, "side": side, "noise": rng.random(2000)})).findings
