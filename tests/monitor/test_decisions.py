"""Incidents, and the three ways to say that something is expected."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from airflow.providers.common.compat.sdk import AirflowFailException

from ebops.monitor import kept_samples
from ebops_airflow import MarkExpectedOperator, when_new
from ebops_airflow.incidents import with_incident
from tests.support import shop
from tests.support.monitors import days, label
from tests.support.tasks import execute


def in_cents_and_surcharged(table):
    return shop.with_a_surcharge(shop.in_cents(table))


@pytest.fixture
def changed(monitor, duck):
    """Weights come in cents from day 4 on. Day 7 has another fault as well, and day 8 is in the old unit again."""
    duck.load("orders", days(9, d7=in_cents_and_surcharged, **dict.fromkeys(["d4", "d5", "d6"], shop.in_cents)))
    return [monitor.check(day) for day in (3, 4, 5)]


def test_one_fault_on_several_days_is_one_incident(changed, monitor):
    incidents = [one.incident for one in (*changed, monitor.check(7))]
    assert incidents == [
        None,
        {"is_new": True, "since": label(4), "partitions": 1},
        {"is_new": False, "since": label(4), "partitions": 2},
        {"is_new": True, "since": label(7), "partitions": 1},
    ]
    told = []
    for error in (*(with_incident(RuntimeError(), "", one) for one in incidents[1:]), OSError()):
        when_new(lambda context: told.append(context["exception"]))({"exception": error})
    assert [getattr(error, "incident", None) for error in told] == [incidents[1], incidents[3], None]


def test_an_accepted_batch_passes_and_does_not_become_the_norm(changed, monitor, duck):
    monitor.decide("accept", label(5))
    assert monitor.shown() == ["sound", "faulty", "accepted"]
    again, following = monitor.check(5), monitor.check(6)
    assert (again.status, again.is_red, following.is_red) == ("accepted", False, True)
    assert "ada accepted" in again.message
    assert "start the history afresh" in following.message
    duck.run(f"UPDATE orders SET product = NULL WHERE day = '{label(5)}'")
    assert monitor.check(5).is_red


def test_after_a_fresh_start_the_change_is_the_norm_and_real_faults_stay_red(changed, monitor):
    monitor.decide("restart", label(4))
    assert monitor.statuses([6, 7, 8]) == ["sound", "faulty", "faulty"]
    assert monitor.shown() == ["sound", "accepted", "accepted", "sound", "faulty", "faulty"]
    monitor.take_back("restart", label(4))
    assert monitor.shown()[:4] == ["sound", "faulty", "faulty", "untested"]
    assert monitor.statuses([6, 8]) == ["faulty", "sound"]


def test_a_retired_rule_judges_nothing_and_the_others_still_do(changed, monitor):
    monitor.decide("retire", "form(weight)")
    assert monitor.statuses([6, 7]) == ["sound", "faulty"]
    assert monitor.shown() == ["sound", "accepted", "accepted", "sound", "faulty"]
    monitor.take_back("retire", "form(weight)")
    assert monitor.check(6).is_red


def test_the_operator_records_who_when_and_why(changed, monitor):
    def mark(user="grace", **arguments):
        given = {"task_id": "mark", "artifact_path": monitor.folder, "table": "orders", "why": "In grams now."}
        return execute(MarkExpectedOperator(**given | arguments), dag_run=SimpleNamespace(triggering_user_name=user))

    first = mark(restart=label(4))
    assert (first["made"]["who"], first["made"]["why"]) == ("grace", "In grams now.")
    assert mark(restart=label(4))["id"] == first["id"]
    assert mark(restart=label(4), take_back="True", who="ada")["taken_back"]["who"] == "ada"
    for wrong, message in (
        ({"accept": label(3)}, "no fault to accept"),
        ({"accept": "April"}, "No partition 'April'"),
        ({"retire": "form(wieght)"}, "Did you mean 'form.weight.'"),
        ({"accept": label(4), "table": "other"}, "no table 'other'"),
        ({"accept": label(4), "why": " "}, "Say why"),
        ({"accept": label(4), "user": None}, "give who"),
        ({"accept": label(4), "take_back": True}, "no decision"),
        ({"accept": label(4), "restart": label(4)}, "one of"),
    ):
        with pytest.raises(AirflowFailException, match=message):
            mark(**wrong)
    assert len(monitor.ledgers.read("orders").decisions) == 1


def test_decisions_made_at_once_are_all_kept(changed, monitor):
    wishes = [(action, label(day)) for action in ("accept", "restart") for day in (4, 5)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda wish: monitor.decide(*wish), wishes))
    assert {(one.action, one.subject) for one in monitor.ledgers.read("orders").decisions} == set(wishes)


def test_a_decision_covers_no_other_fault_of_the_same_column(monitor, duck):
    duck.load("orders", days(5, d3=shop.in_cents, d4=shop.emptied))
    assert [monitor.check(day).incident["is_new"] for day in (3, 4)] == [True, True]
    monitor.decide("restart", label(3))
    assert monitor.shown() == ["accepted", "faulty"]
    monitor.check(2, id_column="typo")
    monitor.decide("accept", label(2))
    assert [monitor.check(2, id_column=name).is_red for name in ("typo", "other")] == [False, True]


def test_an_error_on_a_rerun_hides_no_fault_and_lands_on_its_own_partition(monitor, duck):
    duck.load("orders", days(4, d3=shop.in_cents))
    monitor.check(4, lag=1)
    assert [monitor.check(day, lag=1, id_column="typo").subject[-10:] for day in (3, 4)] == [label(2), label(3)]
    assert monitor.shown() == ["untested", "faulty"]


def test_taking_back_a_whole_tables_acceptance_makes_it_red_again_long_after(monitor, duck, monkeypatch):
    monkeypatch.setattr(kept_samples, "_SPARE", 1)
    duck.load("stock", days(1).drop(columns="day"))
    monitor.statuses([0, 1], "stock")
    duck.run("UPDATE stock SET weight = round(100 * weight)")
    monitor.check(2, "stock")
    monitor.decide("accept", label(2), "stock")
    assert monitor.statuses([3, 4, 5], "stock") == ["sound"] * 3
    monitor.take_back("accept", label(2), "stock")
    assert (monitor.shown("stock")[2:], monitor.check(6, "stock").status) == (["faulty", *["untested"] * 3], "faulty")


def test_a_partition_that_each_hour_checks_again_is_new_only_once(monitor, duck):
    duck.load("orders", days(3, d2=shop.in_cents))
    duck.run("ALTER TABLE orders ALTER day TYPE DATE")
    assert [monitor.check(3 + hour / 24, hours=1).incident["is_new"] for hour in (3, 6)] == [True, False]
