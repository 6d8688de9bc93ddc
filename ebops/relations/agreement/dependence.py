"""Columns that repeat each other, as a date repeats its month, and a postcode its town.

Adding up the columns' log ratios takes two different things to agree on each column independently. Two rows of one
table are different things, and show how much more often than that a set S of columns agrees:

    lift(S) = P(all of S agree) / Πⱼ P(column j agrees).

A pair that agrees on just S has its likelihood ratio divided by that lift. Rows that differ in only one column may
be one thing entered twice, and are not counted.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammaincinv

from ebops.numerics.arrays import Floats, Ints, sample_rows
from ebops.relations.agreement.fields import Field

# The log lift of each set of columns that has one. Column j is bit j of a set's number.
Lifts = dict[int, float]

_MOST_COLUMNS = 12  # every set of them is counted; later columns are taken to be independent
_PROBED_ROWS = 2000
_QUANTILE = 0.05  # of a count's rate, so that a few look-alikes show little
_FEWEST_PAIRS = 3
_FEWEST_DIFFERENCES = 2


def learn_lifts(fields: Sequence[Field], rng: np.random.Generator) -> Lifts:
    fields = fields[:_MOST_COLUMNS]
    seen, expected = np.zeros((2, 2 ** len(fields)))
    are_distinct = np.array([len(fields) - each.bit_count() >= _FEWEST_DIFFERENCES for each in range(len(seen))])
    for side in ([field.rows for field in fields], [field.labels for field in fields]):
        probed = sample_rows(len(side[0]), _PROBED_ROWS, rng)
        exact = _count_agreeing([codes[probed] for codes in side])
        counts = _with_supersets(exact)
        by_chance = counts[:1]
        for bit in range(len(fields)):
            by_chance = np.append(by_chance, by_chance * counts[1 << bit] / max(counts[0], 1))
        seen, expected = seen + _with_supersets(exact * are_distinct), expected + by_chance
    sets = np.flatnonzero(seen >= _FEWEST_PAIRS)
    log_lifts = np.log(gammaincinv(seen[sets], _QUANTILE) / expected[sets]).round(3)
    return dict(zip(sets[log_lifts > 0].tolist(), log_lifts[log_lifts > 0].tolist(), strict=True))


def borne_by(columns: Ints, lifts: Lifts) -> Floats:
    """For every set, the part of its log lift that falls to these columns."""
    table, mask = np.zeros(2**_MOST_COLUMNS), sum(1 << column for column in columns.tolist())
    table[list(lifts)] = [lift * (each & mask).bit_count() / each.bit_count() for each, lift in lifts.items()]
    return table


def agreeing(fields: Sequence[Field], rows: Ints, labels: Ints) -> Ints:
    """The set of columns on which each pair agrees."""
    sets = np.zeros(len(rows), np.intp)
    for bit, field in enumerate(fields[:_MOST_COLUMNS]):
        ours = field.rows[rows]
        sets += ((ours == field.labels[labels]) & (ours >= 0)) << bit
    return sets


def _count_agreeing(columns: Sequence[Ints]) -> Floats:
    """For each set of the columns, the pairs of different rows that agree on just those."""
    count = len(columns[0])
    sets = np.zeros((count, count), np.uint16)
    for bit, codes in enumerate(columns):
        sets |= (codes[:, None] == np.where(codes < 0, -2, codes)) * np.uint16(1 << bit)
    return np.bincount(sets[np.tri(count, k=-1, dtype=bool)], minlength=2 ** len(columns)).astype(float)


def _with_supersets(exact: Floats) -> Floats:
    """Each set's count, plus those of the sets that contain it."""
    counts = exact.copy()
    for bit in range(len(counts).bit_length() - 1):
        halves = counts.reshape(-1, 2, 1 << bit)
        halves[:, 0] += halves[:, 1]
    return counts
