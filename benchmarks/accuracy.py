"""Accuracy on the demo's twelve months of real weather: python -m benchmarks.accuracy"""

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import ebops
from ebops_airflow.demo.weather import FEATURES, LABELS, SWAPPED, true_weather

OPTIONS = {"feature_columns": FEATURES, "label_columns": LABELS, "order_by": "observed_at"}


def assignment(given, truth, rows):
    """The best assignment among `rows`, told the true offset and noise."""
    noise = truth[FEATURES].to_numpy() - truth[LABELS].to_numpy()
    labels, metric = given[LABELS].to_numpy(copy=True), np.linalg.inv(np.cov(noise.T))
    costs = cdist(given[FEATURES].to_numpy()[rows] - noise.mean(axis=0), labels[rows], "mahalanobis", VI=metric) ** 2
    labels[rows] = labels[rows][linear_sum_assignment(costs)[1]]
    return labels


def month(truth, seed):
    rows = np.random.default_rng(seed).choice(len(truth), len(truth) // 10, replace=False)
    given = truth.copy()
    given.loc[rows, LABELS] = truth.loc[np.roll(rows, 1), LABELS].to_numpy()
    linked = ebops.link(given, **OPTIONS).table
    outputs = {
        "ebops": linked[LABELS].to_numpy(),
        "assignment of all rows": assignment(given, truth, np.arange(len(truth))),
        "assignment, told which rows": assignment(given, truth, rows),
    }
    counts = {"misplaced": len(rows)}
    for name, labels in outputs.items():
        right, moved = ((labels == table[LABELS]).all(axis=1) for table in (truth, given))
        moved = ~moved & ~np.isnan(labels).any(axis=1)
        counts |= {f"{name}: restored": right[rows].sum(), f"{name}: wrong moves": (moved & ~right).sum()}
    return counts | {
        "damaged months flagged": "shuffled" in ebops.check(given, **OPTIONS).findings,
        "clean months flagged": not ebops.check(truth, **OPTIONS, swap_columns=SWAPPED).ok,
        "cells changed in clean months": len(ebops.repair(truth, **OPTIONS, swap_columns=SWAPPED, force=True).changes),
    }


if __name__ == "__main__":
    weather = true_weather()
    months = weather.groupby(weather["observed_at"].dt.month)
    print(pd.DataFrame(month(table.reset_index(drop=True), seed) for seed, table in months).sum().to_string())
