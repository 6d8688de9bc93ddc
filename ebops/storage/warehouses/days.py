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


def day_of_bound(bound: Any, zone: str | None = None) -> date | None:
    """The date of a range's bound in `zone`, or else that of its nearest midnight. None for anything but a time.

    Airflow writes a data interval in UTC, so a day in Tokyo starts at 15:00 on the day before, and one in New York at
    05:00 on the day itself.
    """
    if (day := day_as_written(bound)) is None:
        return None
    moment = pd.Timestamp(bound)
    if zone is None:
        return day + timedelta(days=moment.hour >= 12 and day < date.max)
    try:
        return moment.tz_convert(zone).date() if moment.tzinfo else day
    except (KeyError, TypeError, ValueError):
        raise InputError(f"A range's zone must be a name such as 'Asia/Tokyo', not {zone!r}.") from None


def is_at_the_date_line(bound: Any) -> bool:
    if moment_of(bound) is None or (moment := pd.Timestamp(bound)).utcoffset() != timedelta():
        return False
    return _AT_THE_DATE_LINE[0] <= moment.time() < _AT_THE_DATE_LINE[1]


def require_clear_day(bound: Any, column: str) -> None:
    if is_at_the_date_line(bound):
        raise InputError(
            f"{column!r} holds dates, and {bound} starts another day on each side of the date line. Give the range a "
            "'zone', such as 'UTC' or 'Pacific/Auckland'."
        )
