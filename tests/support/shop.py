"""A table with rules, a day at a time, and ways to break them."""

import numpy as np
import pandas as pd

PRICES = {"anvil": 49.9, "bolt": 0.35, "chain": 12.5, "drill": 89.99, "file": 7.25, "glue": 3.15, "hinge": 5.6}
SIZES = {"small": 1, "medium": 1.5, "large": 2.25}


def orders(days=range(7), rows=150):
    return pd.concat([_day(day, rows) for day in days], ignore_index=True)


def _day(day, rows):
    rng, ids = np.random.default_rng(day), 10_000 * (day + 1) + np.arange(rows)
    product, size = pd.Series(rng.choice(list(PRICES), rows)), pd.Series(rng.choice(list(SIZES), rows))
    price, quantity = (product.map(PRICES) * size.map(SIZES)).round(2), rng.integers(1, 30, rows)
    low, code = rng.normal(20, 8, rows).round(1), [f"{rng.choice(list('ABC'))}X-{n}" for n in rng.permutation(ids)]
    return pd.DataFrame(
        {
            "id": ids,
            "day": pd.Timestamp("2026-03-01") + pd.Timedelta(days=day),
            "product": product,
            "size": size,
            "price": price,
            "quantity": quantity,
            "amount": (price * quantity).round(2),
            "low": low,
            "high": (low + rng.gamma(2, 2, rows)).round(1),
            "code": code,
            "link": [f"https://example.com/{one}" for one in code],
            "weight": rng.lognormal(2, 0.4, rows).round(2),
        }
    )


def in_cents(table):
    return table.assign(weight=(100 * table["weight"]).round())


def doubled(table):
    """Loaded twice, with new ids."""
    return pd.concat([table, table.assign(id=table["id"] + 5000)], ignore_index=True)


def with_a_surcharge(table):
    """A third of the amounts follow another formula."""
    return table.assign(amount=table["amount"].mask(table.index % 3 == 0, table["amount"] + 1000.37))


def emptied(table):
    return table.assign(weight=table["weight"].mask(table.index % 2 == 0))
