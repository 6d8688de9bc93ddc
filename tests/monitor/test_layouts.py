"""Which tables are watched, by which key and time, and which empty partitions are faults."""

import pandas as pd
import pytest
from airflow.providers.common.compat.sdk import AirflowFailException

from ebops_airflow.operators.monitor import ListTablesOperator
from tests.support import shop
from tests.support.monitors import FIRST_DAY, label
from tests.support.tasks import execute

ORDERS = shop.orders(range(3), 40)[["id", "day", "product", "size", "price"]]


def layout(monitor, table="orders", day=2, **settings):
    assert not monitor.check(day, table, reference_runs=1, **settings).is_red
    found = monitor.ledgers.read(table).layout
    return (found.id_column, found.time_column)


def listed(monitor, **arguments):
    task = ListTablesOperator(
        task_id="t", conn_id="warehouse", artifact_path=monitor.folder, watcher="check", **arguments
    )
    return execute(task)


def test_every_warehouse_lists_surveys_and_samples(monitor, database):
    rows = shop.orders([1, 2], 2100)[ORDERS.columns]
    database.load("orders", rows.assign(price=rows["price"].mask(rows["id"] > 31_500)))
    database.run("CREATE VIEW cheap AS SELECT * FROM orders WHERE price < 5")
    assert (listed(monitor), listed(monitor, include=["CHEAP", "ord*"])) == (["orders"], ["cheap", "orders"])
    seen = monitor.check(2, sample_size=2000)
    assert (seen.status, seen.summary["warnings"]) == ("faulty", [])
    assert f"Of 2,100 rows, {seen.summary['rows']:,} were read" in seen.report
    assert "The key is id" in seen.report
    assert monitor.check(3).is_red


def test_the_time_of_arrival_is_told_from_other_times(monitor, duck):
    day, late = ORDERS["day"], pd.Timedelta(hours=30)
    others = {
        "birth_date": day,
        "updated_at": day,
        "cancelled_on": day.where(ORDERS.index % 2 == 0),
        "renewal": day + pd.Timedelta(days=40_000),
        "founded": day - pd.Timedelta(days=900),
        "shipped": day + late,
    }
    duck.load("orders", ORDERS.drop(columns="day").assign(**others, ordered=day))
    duck.load("loads", ORDERS.assign(_loadedAt=day + pd.Timedelta(hours=1)))
    assert (layout(monitor), layout(monitor, "loads")) == ((("id",), "ordered"), (("id",), "_loadedAt"))


def test_a_declared_key_comes_first_and_a_column_that_is_distinct_by_chance_is_none(monitor, duck):
    duck.load("plain", ORDERS.rename(columns={"id": "visitors"}).assign(shop_id=ORDERS.index % 7))
    duck.run("CREATE TABLE orders (id INT, day DATE, line INT, PRIMARY KEY (day, line))")
    duck.run("INSERT INTO orders SELECT visitors, day, visitors % 1000 FROM plain")
    assert (layout(monitor), layout(monitor, "plain")) == ((("day", "line"), "day"), ((), "day"))


def test_choices_are_kept_until_the_user_or_the_table_changes_them(monitor, duck):
    duck.load("orders", ORDERS[:0])
    assert layout(monitor) == ((), None)
    duck.load("orders", ORDERS)
    assert layout(monitor, day=60) == (("id",), None)
    assert layout(monitor) == (("id",), "day")
    duck.run("ALTER TABLE orders ADD loaded_at TIMESTAMP", "UPDATE orders SET loaded_at = day")
    assert layout(monitor) == (("id",), "day")
    assert layout(monitor, id_column=None, time_column=None) == ((), None)
    assert layout(monitor) == (("id",), "loaded_at")
    duck.run("ALTER TABLE orders DROP loaded_at")
    assert layout(monitor) == (("id",), "day")


def test_a_key_that_repeats_is_a_finding_and_no_crash(monitor, duck):
    duck.load("orders", shop.orders(range(4)))
    monitor.check(2)
    duck.load("orders", shop.orders([3]))
    seen = monitor.check(3)
    assert seen.status == "faulty"
    assert "occurs twice" in seen.message


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"time_colum": "day"}, "Did you mean 'time_column'"),
        ({"id_column": "key"}, "no column 'key'"),
        *(({"time_column": name}, "must hold dates") for name in ("price", "product")),
    ],
)
def test_a_check_that_cannot_run_is_red_and_says_why(monitor, duck, settings, cause):
    duck.load("orders", ORDERS)
    seen = monitor.check(2, **settings)
    assert (seen.status, seen.is_red, cause in seen.message) == ("untested", True, True)


def test_own_and_excluded_tables_are_left_out_and_one_that_vanishes_is_red_once(monitor, duck):
    for name in ("orders", "tmp_a", "price_changes"):
        duck.load(name, ORDERS)
    duck.run("CREATE TABLE ebops_runs (a INT)", "CREATE TABLE out_changes (run_id TEXT, format_version INT)")
    assert listed(monitor, schema="main", exclude="tmp_*") == ["main.orders", "main.price_changes"]
    monitor.check(1)
    duck.run("DROP TABLE orders")
    assert "orders" in listed(monitor)
    assert monitor.check(2).is_red
    assert "orders" not in listed(monitor)
    for wrong, message in (({"schema": "mian"}, "no table in the schema 'mian'"), ({"include": "x"}, "leave none")):
        with pytest.raises(AirflowFailException, match=message):
            listed(monitor, **wrong)


WEEKDAYS = [day for day in range(30) if day % 7 not in (0, 6)]


@pytest.mark.parametrize(
    ("filled", "empty", "are_red"),
    [
        (range(3), [3], [True]),
        (WEEKDAYS, [34, 35], [False, False]),
        (WEEKDAYS, [30, 31, 32, 33, 34, 36], [True] * 4 + [False, True]),
        ([0, 2, 3, 8, 9, 11, 16, 17, 20, 23, 25, 28], [30], [False]),
        (range(5, 9), [2], [False]),
        ([1, 2, 3, 4, 5], [6, 7], [False, False]),
        ([1, 2, 4, 5, 6, 7, 8, 9, 11], [3, 10], [True, False]),
    ],
    ids=[
        "a young table",
        "a weekend",
        "an outage",
        "a sporadic table",
        "before its first rows",
        "a first weekend",
        "a day off",
    ],
)
def test_an_empty_partition_is_red_only_where_comparable_ones_had_rows(monitor, duck, filled, empty, are_red):
    duck.load("orders", shop.orders(filled, 20))
    seen = [monitor.check(day) for day in empty]
    assert [(one.status, one.is_red) for one in seen] == [("empty", is_red) for is_red in are_red]
    assert {one.incident["since"] for one in seen if one.is_red} <= {label(empty[0])}


def test_a_table_that_is_filled_anew_each_day_is_not_taken_for_empty(monitor, duck):
    for day in range(3):
        duck.run("DROP TABLE IF EXISTS orders")
        duck.load("orders", shop.orders([day]).assign(day=pd.Timestamp(FIRST_DAY) + pd.Timedelta(days=day + 1)))
        assert monitor.check(day).status == "sound"


def test_rows_that_come_with_no_time_are_a_fault_once(monitor, duck):
    duck.load("orders", shop.orders(range(4), 40))
    monitor.check(1)
    duck.run("UPDATE orders SET day = NULL WHERE id BETWEEN 30000 AND 30007")
    bad, after = monitor.check(2), monitor.check(3)
    assert (bad.is_red, "8 rows came with no day" in bad.message, after.is_red) == (True, True, False)
    assert [monitor.check(day).is_red for day in (1, 2)] == [False, True]


def test_a_table_whose_rows_arrive_late_is_checked_that_much_later(monitor, duck):
    duck.load("orders", ORDERS)
    assert monitor.check(4, lag=2).subject == f"orders, {label(2)}"
