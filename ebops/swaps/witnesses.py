"""Rows that are near copies of each other to the score, as the rows of one day are if the day sets both columns' gap.

The floor takes each row for a witness of its own. But m rows whose evidence has the intraclass correlation ρ are worth
m / (1 + (m − 1) ρ) rows, by Kish's design effect. Here ρ is the product of two: that of the side which a row takes,
and that of the score's confidence. Scattered swaps lack the first, and the swaps of one source lack the second, since
its rows are as varied as any.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.rulebook.table import Table
from ebops.swaps.floor import level_of


class Witnesses(NamedTuple):
    column: str  # whose classes hold the near copies
    rows: Ints  # as many from each class as it is worth


def fewer_witnesses(table: Table, margins: Floats, rng: np.random.Generator) -> Witnesses | None:
    """If a column decides most of the rows' `margins` against one damage, so that under half of them count."""
    found, confidence, order = [], level_of(np.abs(margins)), rng.permutation(len(table))
    for column in table.varying:
        classes = pd.factorize(column.codes)[0]
        sizes = np.bincount(classes)[classes]
        if (correlation := _of_sides(margins < 0, classes, sizes) * _of_values(confidence, classes, sizes)) > 0.5:
            worth = np.round(sizes / (1 + (sizes - 1) * correlation))[order]
            kept = order[pd.Series(order).groupby(classes[order]).cumcount().to_numpy() < worth]
            found += [Witnesses(column.name, np.sort(kept))] * (2 * len(kept) < len(table))
    return min(found, key=lambda one: len(one.rows), default=None)


def _of_sides(dissents: Bools, classes: Ints, sizes: Ints) -> float:
    """(P(another row of its class dissents | a row does) − P(a row does)) / (1 − P(a row does))."""
    if dissents.all() or not dissents.any():
        return 0.0
    fellows = (np.bincount(classes, dissents)[classes] - 1) / np.maximum(sizes - 1, 1)
    return max(float((fellows[dissents].mean() - dissents.mean()) / (1 - dissents.mean())), 0.0)


def _of_values(values: Ints, classes: Ints, sizes: Ints) -> float:
    """1 − the variance within the classes, over that of all the values."""
    if not np.ptp(values) or not (freedom := len(values) - classes.max() - 1):
        return 0.0
    within = ((values - np.bincount(classes, values)[classes] / sizes) ** 2).sum() / freedom
    return float(1 - within / values.var(ddof=1))
