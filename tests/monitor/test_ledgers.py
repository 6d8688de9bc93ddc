"""A stored ledger opens and takes new runs. Never rewrite its fixture: add one for a new version."""

import shutil
from pathlib import Path

import pytest

from ebops.errors import StorageError
from tests.support import shop
from tests.support.monitors import label

FIXTURE = Path(__file__).parents[1] / "fixtures" / "ledger-1"


@pytest.fixture
def stored(monitor):
    shutil.copytree(FIXTURE, monitor.folder)
    return monitor.ledgers.folder / "tables" / "orders.json"


def test_version_1_keeps_its_verdicts_decisions_and_samples(stored, monitor, duck):
    assert monitor.shown() == ["sound", "accepted", "accepted"]
    decided = [(one.action, one.made.who, bool(one.taken_back)) for one in monitor.ledgers.read("orders").decisions]
    assert decided == [("accept", "ada", False), ("retire", "ada", True), ("restart", "ada", False)]
    duck.load("orders", shop.orders([4], 60)[["id", "day", "product", "size", "price", "low", "weight"]])
    seen = monitor.check(4)
    assert (seen.status, f"The reference is {label(3)}." in seen.report) == ("faulty", True)


@pytest.mark.parametrize(("text", "cause"), [('{"version": 2}', "Upgrade ebops"), ('{"version": 1', "is damaged")])
def test_a_later_or_damaged_one_is_refused_and_left_as_it_is(stored, monitor, text, cause):
    stored.write_text(text)
    with pytest.raises(StorageError, match=cause):
        monitor.decide("accept", label(2))
    assert stored.read_text() == text


def test_a_table_of_the_same_name_behind_another_connection_has_its_own(stored, monitor):
    names = [monitor.ledgers.claim("orders", connection).table for connection in ("other", "warehouse", "other")]
    assert names == ["orders (other)", "orders", "orders (other)"]
