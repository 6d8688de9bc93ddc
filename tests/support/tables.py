"""Tables with a known truth."""

import uuid

import numpy as np
import pandas as pd


def frame(features, labels):
    return pd.concat([pd.DataFrame(features).add_prefix("u"), pd.DataFrame(labels).add_prefix("v")], axis=1)


def sides(table):
    return {
        f"{side}_columns": [name for name in table if name[0] == letter and name[1:].isdigit()]
        for side, letter in (("feature", "u"), ("label", "v"))
    }


def labels_of(table):
    return table[sides(table)["label_columns"]]


def sensors(rows=400, width=3, noise=0.03, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.gamma(4, size=(rows, width))
    return frame(labels + noise * rng.normal(size=labels.shape), labels)


def two_clusters(rows, variance=0.04, seed=0):
    """The example of Dytso and Poor."""
    rng = np.random.default_rng(seed)
    labels = rng.choice([-8.0, 8.0], (rows, 1)) + rng.normal(size=(rows, 3))
    return frame(labels + np.sqrt(variance) * rng.normal(size=labels.shape), labels)


def with_labels_from(table, source, extra=()):
    return pasted(table, [*labels_of(table), *extra], source)


def shuffled(table, share, seed=0, extra=()):
    """The table with a share of its labels moved round in one cycle."""
    rows = np.random.default_rng(seed).choice(len(table), round(share * len(table)), replace=False)
    source = np.arange(len(table))
    source[rows] = source[np.roll(rows, 1)]
    return with_labels_from(table, source, extra)


def unlabeled(table, rows):
    table = table.copy()
    table.loc[table.index[rows], labels_of(table).columns] = np.nan
    return table


def apart(table, seed=0):
    """Features and labels as two tables in different orders. A row's partner has the same index."""
    features = table[sides(table)["feature_columns"]].dropna(how="all")
    return features, labels_of(table).dropna(how="all").sample(frac=1, random_state=seed)


def unordered(table):
    """With ids `line` in no order. By their indexes, two tables `apart` are in step, which alone would link them."""
    return table.assign(line=np.random.default_rng(1).permutation(len(table)))


def ranges(rows=1000, seed=0):
    """Skewed lows, middles and highs, whose ranges overlap."""
    rng = np.random.default_rng(seed)
    low = rng.normal(10, 8, rows)
    return pd.DataFrame(
        {"low": low, "mid": (mid := low + rng.gamma(3, size=rows)), "high": mid + rng.gamma(3, size=rows)}
    ).round(1)


def scrambled(table, order, rows):
    """`rows` with column k holding the value of column `order[k]`."""
    table = table.copy()
    table.loc[table.index[rows], sorted(order, key=table.columns.get_loc)] = table[order].iloc[rows].to_numpy(copy=True)
    return table


def faulty_batch(rows=300, seed=0):
    """The truth, a copy with all three faults, and the options to repair it."""
    truth = sensors(rows, seed=seed).round(3).join(ranges(rows, seed)[["low", "high"]]).assign(id=range(rows))
    truth["high"] = (truth["high"] + 20).round(1)
    given = scrambled(unlabeled(shuffled(truth, 0.1, seed), slice(0, 20)), ["high", "low"], slice(15, 30))
    return truth, given, {**sides(truth), "swap_columns": ["low", "high"], "id_column": "id"}


def same_rows(one, other):
    return (one.to_numpy(float, na_value=np.nan) == other.to_numpy(float, na_value=np.nan)).all(axis=1)


def loans(rows=800, noise=0.02, seed=0):
    """Mixed columns, in which `balance` and `grade` depend on `amount` and `term`."""
    rng = np.random.default_rng(seed)
    amount, term = rng.lognormal(9, 0.7, rows).round(), rng.choice([12, 36, 60], rows)
    return pd.DataFrame(
        {
            "id": np.arange(1, rows + 1),
            "amount": amount,
            "term": term,
            "income": (amount * rng.lognormal(1.5, 0.4, rows)).round(2),
            "balance": (amount * rng.lognormal(0, noise, rows)).round(2),
            "grade": np.array(list("ABCD"))[term // 24 + (rng.random(rows) < 0.1)],
            "note": [f"note {code}" for code in rng.permutation(rows)],
        }
    )


def with_uuids(table):
    rng = np.random.default_rng(0)
    return table.assign(uuid=[str(uuid.UUID(bytes=rng.bytes(16), version=4)) for _ in range(len(table))])


def pasted(table, columns, order):
    """The table with these columns taken in another order, and put back by position."""
    return table.assign(**{name: table[name].take(order).set_axis(table.index) for name in columns})


def without_rows(table, columns, lost):
    """These columns lose some rows and are joined to the rest by position; and the same joined by key."""
    rest, kept = table.drop(columns=columns), table[columns].drop(lost)
    return (rest.join(part)[table.columns] for part in (kept.reset_index(drop=True), kept))


def doubtful_batch(rows=400):
    """As `faulty_batch`, but so noisy that many moves are in doubt."""
    rng = np.random.default_rng(0)
    truth = sensors(rows, 2, 0.15).round(4).assign(id=range(rows), low=rng.normal(0, 1, rows).round(3))
    truth["high"] = rng.normal(8, 1, rows).round(3)
    gaps = np.linspace(0.05, 1, 6).round(2)  # rows that could be either way round
    truth.loc[20:25, ["low", "high"]] = np.column_stack([4 + gaps, 4 - gaps])
    given = scrambled(unlabeled(shuffled(truth, 0.3), slice(0, 10)), ["high", "low"], slice(100, 400, 5))
    return truth, given, {**sides(truth), "swap_columns": ["low", "high"], "id_column": "id"}


def orders_placed(rows=900, seed=0):
    """Orders in time. A product has one `price`, and `total` follows from it, the quantity and the day's rate."""
    rng, shop = np.random.default_rng(seed), np.random.default_rng(99)
    product, quantity, day = rng.integers(60, size=rows), rng.integers(1, 9, rows), np.arange(rows) // 9
    price, rate = shop.gamma(3, 20, 60).round(2)[product], (1 + 0.3 * np.sin(day / 9)).round(3)
    return pd.DataFrame(
        {
            "id": np.arange(1, rows + 1),
            "day": day,
            "rate": rate,
            "region": np.array(["south", "west", "east", "north"])[
                np.append([0, 1, 2], rng.integers(4, size=rows - 3))
            ],
            "coupon": pd.Series(rng.integers(1000, size=rows)).mask(rng.random(rows) < 0.3),
            "product": [f"item {code}" for code in product],
            "quantity": quantity,
            "price": price,
            "total": (price * quantity * rate).round(2),
        }
    )
