"""What a partition's times mean for a column of dates, which have neither a clock nor a zone."""

from datetime import date, time, timedelta
from typing import Any

import pandas as pd

from ebops.errors import InputError
from ebops.storage.warehouses.types import moment_of

# In UTC, midnight in Auckland's summer is also midnight in Pago Pago, a day earlier.
_AT_THE_DATE_LINE = (time(10), time(12))


def day_as_written(value: Any) -> date | None:
    """A time's date in its own zone. None for anything but a time."""
    return None if moment_of(value) is None else pd.Timestamp(value).date()


def day_of_bound(bound: Any) -> date | None:
    """The date of the midnight nearest to a range's bound, in the bound's own zone. None for anything but a time.

    Airflow writes a data interval in UTC, so a day in Tokyo starts at 15:00 on the day before, and one in New York at
    05:00 on the day itself.
    """
    if (day := day_as_written(bound)) is None:
        return None
    return day + timedelta(days=pd.Timestamp(bound).hour >= 12 and day < date.max)


def require_clear_day(bound: Any, column: str) -> None:
    if moment_of(bound) is None or (moment := pd.Timestamp(bound)).utcoffset() != timedelta():
        return
    if _AT_THE_DATE_LINE[0] <= moment.time() < _AT_THE_DATE_LINE[1]:
        raise InputError(
            f"{column!r} holds dates, and {bound} starts another day on each side of the date line. Give the range as "
            "dates, such as '{{ data_interval_start.in_timezone(dag.timezone) | ds }}'."
        )
