"""The stretch of time that a monitor's run looks at: all that has become whole since the run before."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

import pandas as pd
from croniter import croniter

from ebops.monitor.spans import DAY, HOUR, Span
from ebops_airflow.schedule_zones import zone_of

_NEARLY_A_DAY = DAY - HOUR  # as when the clock is put forward


def period_of(context: Mapping[str, Any]) -> Span:
    """Its data interval, or else the time between the last two ticks of its schedule, or else the day before.

    It is cut to whole days in the schedule's zone, or to whole hours. So a run at 06:00 looks at yesterday.
    """
    run, zone = context["dag_run"], zone_of(context["dag"])
    start, end = (getattr(run, f"data_interval_{edge}", None) for edge in ("start", "end"))
    if start is None or start == end:
        start, end = _last_ticks(
            context["dag"].timetable, pd.Timestamp(run.logical_date or run.run_after).tz_convert(zone)
        )
    start, end = (pd.Timestamp(edge).tz_convert(zone) for edge in (start, end))
    if end - start >= _NEARLY_A_DAY:
        start, end = (_midnight(edge) for edge in (start, end))
        is_in_utc = not start.utcoffset() and not end.utcoffset() and zone == "UTC"
        return Span(*(edge.tz_localize(None) if is_in_utc else edge for edge in (start, end)))
    start, end = (edge.tz_convert(None).floor(HOUR) for edge in (start, end))
    return Span(min(start, end - HOUR), end)


def _last_ticks(timetable: Any, now: pd.Timestamp) -> tuple[datetime, datetime]:
    """A timetable's rule is public in the SDK's classes and private in the core's."""
    rules = (getattr(timetable, name, None) for name in ("expression", "_expression", "delta", "_delta"))
    rule = next(filter(None, rules), None)
    if not isinstance(rule, str):
        return now - (rule or pd.DateOffset(days=1)), now
    ticks = croniter(rule, (now + timedelta(seconds=1)).to_pydatetime(warn=False))
    end = ticks.get_prev(datetime)
    return ticks.get_prev(datetime), end


def _midnight(moment: pd.Timestamp) -> pd.Timestamp:
    return moment.floor(DAY, ambiguous=True, nonexistent="shift_forward")
