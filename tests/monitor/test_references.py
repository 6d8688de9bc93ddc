"""What a partition is compared with."""

import numpy as np
import pandas as pd
import pytest

from ebops.monitor.past import Past
from tests.support import shop
from tests.support.monitors import FIRST_DAY, days, label


def test_a_first_run_finds_what_only_earlier_partitions_show(monitor, duck):
    duck.load("orders", days(8, d7=shop.in_cents))
    seen = monitor.check(7)
    assert (seen.status, seen.is_red) == ("faulty", True)
    assert "weight looks to be in another unit" in seen.message


@pytest.mark.parametrize("damage", [shop.in_cents, shop.emptied, shop.with_a_surcharge])
def test_bad_days_are_left_out_and_neither_become_the_norm_nor_turn_a_good_day_red(monitor, duck, damage):
    duck.load("orders", days(9, d2=damage, d6=damage, d8=damage))
    good = monitor.check(7)
    assert good.status == "sound"
    assert [f"{label(day)} is left out" in good.report for day in range(7)] == [day in (2, 6) for day in range(7)]
    assert monitor.check(8).status == "faulty"


def test_of_two_days_that_break_each_others_rules_neither_is_believed_until_a_third_agrees(monitor, duck):
    duck.load("orders", days(4, d0=shop.in_cents))
    seen = [monitor.check(day) for day in range(4)]
    assert [(one.status, one.is_red) for one in seen[1:]] == [("untested", False), ("sound", False), ("sound", False)]
    assert "nothing says which is right" in seen[1].message


def test_a_second_day_that_only_loses_what_the_first_had_is_at_fault(monitor, duck):
    duck.load("orders", days(2, d1=shop.emptied))
    assert monitor.statuses([0, 1]) == ["sound", "faulty"]


def test_a_weekday_that_differs_every_week_is_no_fault(monitor, duck):
    duck.load("orders", days(16, d0=shop.emptied, d7=shop.emptied, d14=shop.emptied))
    assert monitor.statuses([13, 14, 15]) == ["sound"] * 3


def test_small_partitions_are_pooled_until_they_can_be_tested(monitor, duck):
    duck.load("orders", days(32, rows=8, d30=shop.in_cents))
    assert monitor.statuses([0, 1]) == ["untested"] * 2
    good, bad, after = (monitor.check(day) for day in (29, 30, 31))
    assert [good.status, bad.status, after.status] == ["sound", "faulty", "sound"]
    assert "pooled with 22 rows" in good.report


def test_earlier_partitions_are_read_only_once(monitor, duck):
    duck.load("orders", days(9, d8=shop.in_cents))
    monitor.check(7)
    duck.run(f"DELETE FROM orders WHERE day < '{label(8)}'")
    assert monitor.check(8).status == "faulty"


def test_a_mended_partition_enters_and_a_new_column_or_type_is_no_fault(monitor, duck):
    duck.load("orders", days(6, d4=shop.emptied))
    assert monitor.check(4).status == "faulty"
    duck.run("UPDATE orders SET weight = 5 + id % 97 / 10 WHERE weight IS NULL")
    assert monitor.check(4).status == "sound"
    duck.run("ALTER TABLE orders ADD note TEXT DEFAULT 'none'", "ALTER TABLE orders ALTER quantity TYPE TEXT")
    seen = monitor.check(5)
    assert (seen.status, label(4) in seen.report) == ("sound", True)


def test_a_table_with_no_time_is_compared_with_its_earlier_states(monitor, duck):
    def state(day, table):
        duck.run("DROP TABLE IF EXISTS stock")
        duck.load("stock", table.drop(columns="day"))
        return monitor.check(day, "stock")

    grown, damaged = days(3), days(4, d3=shop.in_cents)
    seen = [state(0, days(2)), state(1, grown), state(2, grown), state(3, damaged), state(4, damaged)]
    assert [one.status for one in seen] == ["sound"] * 3 + ["faulty"] * 2
    assert not seen[2].summary["warnings"]
    monitor.decide("accept", label(4), "stock")
    assert state(5, damaged).status == "sound"
    assert state(6, damaged.iloc[:0]).is_red


def test_a_table_with_no_ties_is_untested_and_still_has_its_rules_watched(monitor, duck):
    duck.load("orders", days(5, d4=shop.in_cents)[["day", "weight", "quantity"]])
    assert monitor.statuses([2, 3, 4]) == ["untested", "untested", "faulty"]
    assert len(Past.in_ledger(monitor.ledgers.read("orders"), {"day": None}, FIRST_DAY).trusted) == 2


@pytest.mark.parametrize("sample_size", [2000, 100_000])
def test_of_a_table_that_grows_only_the_new_rows_are_judged_also_if_old_ones_have_copies(monitor, duck, sample_size):
    rows = shop.orders([0], 4200).drop(columns="day")
    rows.iloc[:4000:10, 1:] = rows.iloc[5:4000:10, 1:].to_numpy()
    duck.load("stock", rows[:4000])
    monitor.check(0, "stock", sample_size=sample_size)
    duck.load("stock", rows[4000:4060])
    assert monitor.check(1, "stock", sample_size=sample_size).status == "sound"
    duck.load("stock", rows[4060:4100].assign(weight=np.nan))
    assert "40 of 40 rows have it empty" in monitor.check(2, "stock", sample_size=sample_size).message


def test_a_weekly_habit_outlasts_a_week_in_which_that_day_was_faulty(monitor, duck):
    duck.load("orders", days(22, rows=60, d0=shop.emptied, d7=shop.emptied, d14=shop.in_cents, d21=shop.emptied))
    monitor.check(7, ignore_rules=["fullness(weight)"])
    assert monitor.statuses([13, 14, 21]) == ["sound", "faulty", "sound"]


def test_an_hour_that_differs_every_night_is_no_fault(monitor, duck):
    hours = [*range(2, 50, 24), *range(46, 51)]
    rows = [(shop.emptied if hour % 24 == 2 else pd.DataFrame)(shop.orders([hour], 70)) for hour in hours]
    duck.load(
        "orders",
        pd.concat(one.assign(day=FIRST_DAY + pd.Timedelta(hours=hour)) for hour, one in zip(hours, rows, strict=True)),
    )
    assert monitor.check(50 / 24, hours=1).status == "sound"


def test_two_monitors_of_one_table_keep_their_own_references(monitor, duck):
    duck.load("orders", days(3, d2=shop.in_cents))
    for day in (0, 1):
        monitor.check(day)
        monitor.check(day, task_id="narrow", ignore_columns="weight")
    assert monitor.check(2).status == "faulty"


def test_the_new_rows_of_a_sampled_table_are_judged_also_if_old_ones_are_purged(monitor, duck):
    rows = shop.orders([0], 9300).drop(columns="day")
    duck.load("stock", rows[:9000])
    monitor.check(0, "stock", sample_size=2000)
    duck.run("DELETE FROM stock WHERE id < 10300")
    duck.load("stock", shop.in_cents(rows[9000:9060]))
    assert "60 of 60 rows break that" in monitor.check(1, "stock", sample_size=2000).message
