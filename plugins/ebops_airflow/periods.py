"""The stretch of time that a monitor's run looks at: all that has become whole since the run before."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

import pandas as pd
from croniter import croniter

from ebops.monitor.spans import DAY, HOUR, Span
from ebops_airflow.schedule_zones import attribute_of, inner_timetables, zone_of

_NEARLY_A_DAY = DAY - HOUR  # as when the clock is put forward


def period_of(context: Mapping[str, Any]) -> Span:
    """Its data interval, or else the time between the last two ticks of its schedule, or else the day before.

    Between two ticks at one time of day it is cut to whole days in the schedule's zone, and else to whole hours.
    So a run at 06:00 looks at yesterday.
    """
    run, zone = context["dag_run"], zone_of(context["dag"])
    start, end = (getattr(run, f"data_interval_{edge}", None) for edge in ("start", "end"))
    # The command line gives a run the present's interval, whatever logical date is asked for.
    if start is None or start == end or (run.logical_date and run.logical_date < start):
        start, end = _last_ticks(
            context["dag"].timetable, pd.Timestamp(run.logical_date or run.run_after).tz_convert(zone)
        )
    start, end = (pd.Timestamp(edge).tz_convert(zone) for edge in (start, end))
    if end - start >= _NEARLY_A_DAY and start.time() == end.time():
        start, end = (_midnight(edge) for edge in (start, end))
        return Span(*(edge.tz_localize(None) if zone == "UTC" else edge for edge in (start, end)))
    start, end = (edge.tz_convert(None).floor(HOUR) for edge in (start, end))
    return Span(min(start, end - HOUR), end)


def _last_ticks(timetable: Any, now: pd.Timestamp) -> tuple[datetime, datetime]:
    if not (rules := _cron_rules(timetable)):
        return now - (attribute_of(timetable, "delta") or pd.DateOffset(days=1)), now
    clocks = [croniter(rule, (now + timedelta(seconds=1)).to_pydatetime(warn=False)) for rule in rules]
    *_, start, end = sorted({clock.get_prev(datetime) for clock in clocks for _ in range(2)})
    return start, end


def _cron_rules(timetable: Any) -> list[str]:
    own = attribute_of(timetable, "expression")
    return [own] if own else [rule for inner in inner_timetables(timetable) for rule in _cron_rules(inner)]


def _midnight(moment: pd.Timestamp) -> pd.Timestamp:
    return moment.floor(DAY, ambiguous=True, nonexistent="shift_forward")
