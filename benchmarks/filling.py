"""Filling a mixed table beside LightGBM, and from titles beside a logistic regression.

python -m benchmarks.filling [CASE]...
"""

import lightgbm
import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

import ebops
from benchmarks.measuring import main, peak_gigabytes, timed
from tests.support.products import catalogue, first_shop


def orders(rows):
    """Eight numbers, three classes and a time, which give a price through curves and interactions."""
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.lognormal(size=(rows, 8))).add_prefix("x")
    codes = {name: rng.integers(levels, size=rows) for name, levels in (("plan", 4), ("region", 30), ("shop", 200))}
    effect = sum(rng.normal(size=200)[code] for code in codes.values())
    price = 20 + 3 * np.sin(numbers["x0"]) * (1 + codes["plan"]) + np.sqrt(numbers["x1"] * numbers["x2"]) + effect
    classes = {name: pd.Series(code).map(f"{name} {{}}".format) for name, code in codes.items()}
    placed = pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(3e7, size=rows), "s")
    return numbers.assign(**classes, placed=placed, price=price + rng.normal(size=rows))


def peer(table):
    inputs = table.drop(columns="price").astype({"plan": "category", "region": "category", "shop": "category"})
    inputs, known = inputs.assign(placed=inputs["placed"].astype("int64")), table["price"].notna()
    return lightgbm.LGBMRegressor(verbose=-1).fit(inputs[known], table["price"][known]).predict(inputs[~known])


def fill(rows):
    for size in (2000, rows):  # the first round pays for the imports
        truth = orders(size)
        empty = np.arange(size) % 10 < 3
        given = truth.assign(price=truth["price"].mask(empty))
        result, seconds = timed(ebops.fill, given, label_columns="price")
    memory, (guess, peer_seconds) = peak_gigabytes(), timed(peer, given)
    ours, theirs = (
        np.sqrt(np.mean((cells - truth["price"][empty]) ** 2)) for cells in (result.table["price"][empty], guess)
    )
    return f"{seconds:.1f} s, {memory:.1f} GB, RMSE {ours:.3f}; LightGBM {peer_seconds:.1f} s, RMSE {theirs:.3f}"


def peer_on_words(table):
    words, known = TfidfVectorizer().fit_transform(table["title"]), table["class"].notna().to_numpy()
    return LogisticRegression(C=30, max_iter=300).fit(words[known], table["class"][known]).predict(words[~known])


def fill_from_titles(rows, *, with_peer):
    for size in (2000, rows):
        truth = first_shop(catalogue(size))[["title", "class"]]
        empty = np.arange(size) % 10 < 3
        given = truth.assign(**{"class": truth["class"].mask(empty)})
        result, seconds = timed(ebops.fill, given, label_columns="class")
    filled, wanted = result.table[empty], truth["class"][empty]
    accuracy, stated = np.mean(filled["class"] == wanted), filled["ebops_class_probability"].mean()
    ours = f"{seconds:.1f} s, {peak_gigabytes():.1f} GB, accuracy {accuracy:.3f}, stated {stated:.3f}"
    if not with_peer:
        return ours
    guess, peer_seconds = timed(peer_on_words, given)
    return f"{ours}; logistic regression {peer_seconds:.1f} s, accuracy {np.mean(guess == wanted):.3f}"


def fill_100_000():
    return fill(100_000)


def fill_a_million():
    return fill(1_000_000)


def fill_from_20_000_titles():
    return fill_from_titles(20_000, with_peer=True)


def fill_from_200_000_titles():
    return fill_from_titles(200_000, with_peer=False)


if __name__ == "__main__":
    main(fill_100_000, fill_a_million, fill_from_20_000_titles, fill_from_200_000_titles)
