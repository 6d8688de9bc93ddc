"""Which stretch of time a run looks at, and those before it."""

from datetime import datetime, timedelta
from types import SimpleNamespace

import pandas as pd
import pendulum
import pytest
from airflow.sdk import DAG
from airflow.timetables.trigger import MultipleCronTriggerTimetable

from ebops.monitor.layouts import span_on
from ebops.monitor.spans import Span
from ebops.storage.warehouses.sources import Source
from ebops_airflow.periods import period_of


def period(schedule, at, zone="UTC", interval=(None, None), asked=None):
    start, end = (edge and datetime.fromisoformat(edge) for edge in interval)
    run = SimpleNamespace(
        data_interval_start=start, data_interval_end=end, logical_date=asked, run_after=datetime.fromisoformat(at)
    )
    dag = DAG("dag", schedule=schedule, start_date=pendulum.datetime(2020, 1, 1, tz=zone))
    return period_of({"dag": dag, "dag_run": run})


@pytest.mark.parametrize(
    ("schedule", "at", "label"),
    [
        (None, "2026-03-10T15:00Z", "2026-03-09"),
        ("@daily", "2026-03-10T00:00Z", "2026-03-09"),
        ("@daily", "2026-03-10T15:00Z", "2026-03-09"),
        ("0 6 * * *", "2026-03-10T06:00Z", "2026-03-09"),
        ("0 6 * * 1-5", "2026-03-09T06:00Z", "2026-03-06 to 2026-03-09"),
        ("@monthly", "2026-03-01T00:00Z", "2026-02"),
        (timedelta(days=7), "2026-03-10T09:00Z", "2026-03-03 to 2026-03-10"),
        (
            MultipleCronTriggerTimetable("0 0 * * 1", "0 0 * * 4", timezone="UTC"),
            "2026-03-09T00:00Z",
            "2026-03-05 to 2026-03-09",
        ),
        ("0 9-17 * * 1-5", "2026-03-09T09:00Z", "2026-03-06 17:00 to 2026-03-09 09:00"),
        ("15 * * * *", "2026-03-10T06:15Z", "2026-03-10 05:00"),
    ],
)
def test_a_run_takes_what_has_become_whole_since_the_one_before(schedule, at, label):
    assert period(schedule, at).label == label


def test_an_earlier_logical_date_goes_before_the_presents_interval():
    today, asked = ("2026-03-09T00:00Z", "2026-03-10T00:00Z"), datetime.fromisoformat("2026-02-05T00:00Z")
    assert period("@daily", "2026-03-10T15:00Z", interval=today, asked=asked).label == "2026-02-04"


def test_days_are_those_of_the_schedules_zone_also_when_the_clock_is_put_forward():
    interval = ("2026-03-28T23:00Z", "2026-03-29T22:00Z")
    for day in (period("@daily", interval[1], "Europe/Berlin"), period(None, interval[1], "Europe/Berlin", interval)):
        assert (day.start, day.end) == tuple(map(pd.Timestamp, interval))
        assert [day.label, day.back(1).label, day.in_days().label] == ["2026-03-29", "2026-03-28", "2026-03-29"]
        assert day.back(1).end == day.start


def test_months_step_back_by_the_calendar_and_other_columns_stay():
    march = Span.of({"site": "a", "at": {"start": "2026-03-01", "end": "2026-04-01"}})
    assert march.back(1).partition == {"site": "a", "at": {"start": "2026-02-01", "end": "2026-03-01"}}
    assert Span.of({"batch": 7}) is None


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Tokyo"])
def test_a_day_that_is_stored_as_a_midnight_with_no_zone_lies_in_its_own_partition(duck, zone):
    duck.run("CREATE TABLE days AS SELECT TIMESTAMP '2026-03-04' AS day")
    midnight = pd.Timestamp("2026-03-05", tz=zone).isoformat()
    with duck.transaction() as session:
        span = span_on(session, rows := Source("days").open(session), "day", period("@daily", midnight, zone))
        assert (span.label, rows.count(rows.within(span.partition))) == ("2026-03-04", [1])
