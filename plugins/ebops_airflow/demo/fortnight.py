"""The tables that `make ui` watches: a simulated shop and the real flights, in two weeks when things go wrong."""

from datetime import date, timedelta

import numpy as np
import pandas as pd

from ebops_airflow.demo import flights

DAYS = 14
STORY = {
    "orders": "totals include tax for the last four days. That was intended: retire the rule, or start afresh",
    "flights": "on one day a dropna before a concat put routes on the wrong rows",
    "deliveries": "one day's load never came, and none is due on Sundays",
    "depots": "too few rows to test",
}
_HISTORY = 35  # days before the first that is checked
_TAXED_DAYS, _CARELESS_DAYS_AGO, _LOST_DAYS_AGO = 4, 4, 6
_PRICES = {"anvil": 49.9, "bolt": 0.35, "chain": 12.5, "drill": 89.99, "file": 7.25, "glue": 3.15, "hinge": 5.6}
_DEPOTS = {"Albany": 212, "Newark": 18, "Scranton": 195, "Trenton": 107}  # and their distances in kilometres


def tables(today: date) -> dict[str, pd.DataFrame]:
    """They end with yesterday."""
    days = [today - timedelta(ago) for ago in range(DAYS + _HISTORY, 0, -1)]
    working_days = [day for day in days if day.isoweekday() != 7]
    del working_days[-_LOST_DAYS_AGO]
    orders = [_orders(number, day, day in days[-_TAXED_DAYS:]) for number, day in enumerate(days)]
    return {
        "orders": _stacked(orders, "order_id"),
        "flights": _flights(today),
        "deliveries": _stacked([_deliveries(number, day) for number, day in enumerate(working_days)], "delivery_id"),
        "depots": pd.DataFrame({"depot": list(_DEPOTS), "kilometres": list(_DEPOTS.values())}),
    }


def _orders(seed: int, day: date, is_taxed: bool) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    times = _times(rng, day, 300)
    table = pd.DataFrame({"created_at": times, "product": rng.choice(list(_PRICES), len(times))})
    table = table.assign(price=table["product"].map(_PRICES), quantity=rng.integers(1, 30, len(times)))
    return table.assign(total=(table["price"] * table["quantity"] * (1.08 if is_taxed else 1)).round(2))


def _deliveries(seed: int, day: date) -> pd.DataFrame:
    rng = np.random.default_rng([seed, 1])
    times = _times(rng, day, 200)
    table = pd.DataFrame({"loaded_at": times, "depot": rng.choice(list(_DEPOTS), len(times))})
    minutes = (20 + table["depot"].map(_DEPOTS)) * rng.lognormal(0, 0.1, len(times))
    return table.assign(minutes=minutes.round(), kilograms=rng.lognormal(2, 0.4, len(times)).round(1))


def _flights(today: date) -> pd.DataFrame:
    """Ten days of 2013, moved to the last ten. In the timetable's order, cancelled flights lie among the rest."""
    timetable = flights.true_flights().drop(columns="id").sort_values("sched_dep_time", kind="stable")
    days = [rows.reset_index(drop=True) for _, rows in timetable.groupby("flight_date")]
    days[-_CARELESS_DAYS_AGO] = flights.careless_pipeline(days[-_CARELESS_DAYS_AGO])
    moved = [rows.assign(flight_date=today - timedelta(len(days) - number)) for number, rows in enumerate(days)]
    return _stacked(moved, "id")


def _times(rng: np.random.Generator, day: date, usual_count: int) -> pd.DatetimeIndex:
    return pd.Timestamp(day) + pd.to_timedelta(np.sort(rng.integers(0, 86_400, rng.poisson(usual_count))), "s")


def _stacked(days: list[pd.DataFrame], key: str) -> pd.DataFrame:
    return pd.concat(days, ignore_index=True).rename_axis(key).reset_index()
