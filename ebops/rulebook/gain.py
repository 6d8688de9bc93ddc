"""How much one column tells of another, with each row judged by the others.

For a row in classes x and y, among n rows, L = (n_xy − 1)(n − 1) / ((n_x − 1)(n_y − 1)) estimates p(x, y) / p(x) p(y)
with the row left out. Its mean is 1 for shuffled columns. The gain is Σ log(w L + 1 − w) at the best of a few weights
w: near n log(classes) for a lookup, and below 0 for unrelated columns. A row whose x or y has no peer says nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ebops.numerics.arrays import Floats, Ints
from ebops.numerics.threads import kernel
from ebops.rulebook.groups import by_code
from ebops.rulebook.table import Field

EXACT = 0
BINS = (8, 40, 200)
_ROWS_IN_A_BIN = 5
_WEIGHTS = (0.3, 0.7, 0.98)


class View(NamedTuple):
    """A column as classes: its exact values, or so many `bins` of its ranks."""

    column: str
    bins: int
    codes: Ints
    size: int

    @classmethod
    def of(cls, column: Field, bins: int) -> "View":
        if bins == EXACT:
            return cls(column.name, bins, column.codes, column.size)
        return cls(column.name, bins, binned(column.numbers, edges_of(column, bins)), bins)


def views_of(column: Field) -> list[View]:
    """The coarsest first."""
    count = column.counts.sum()
    bins = [
        size for size in BINS if column.is_numeric and 2 * size <= column.distinct and _ROWS_IN_A_BIN * size <= count
    ]
    has_peers = not bins or 2 * column.counts[column.counts > 1].sum() > count
    return [View.of(column, size) for size in bins + [EXACT] * bool(has_peers)]


def edges_of(column: Field, bins: int) -> Floats:
    ordered = column.ordered
    return np.unique(ordered[np.arange(1, bins) * len(ordered) // bins]) if len(ordered) else ordered


def binned(numbers: Floats, edges: Floats) -> Ints:
    return np.where(np.isnan(numbers), -1, np.searchsorted(edges, numbers))


def gains(views: Sequence[View], pairs: Ints, rows: int | None = None) -> tuple[Floats, Floats]:
    """For each pair of views, in the first `rows`: the gain, and the most that the classes' sizes would allow."""
    codes = np.array([view.codes[:rows] for view in views])
    return _gains(codes, np.array([view.size for view in views]), pairs)


@kernel
def _gains(codes: Ints, sizes: Ints, pairs: Ints) -> tuple[Floats, Floats]:
    best, ceilings, totals = np.zeros(len(pairs)), np.zeros(len(pairs)), np.zeros(len(_WEIGHTS))
    logs = np.log(np.arange(1.0, codes.shape[1] + 2))
    of_y, joint = np.zeros(sizes.max(), np.intp), np.zeros(sizes.max(), np.intp)
    order, starts = by_code(codes[0], sizes[0])
    for index in range(len(pairs)):
        x, y = pairs[index, 0], codes[pairs[index, 1]]
        if index == 0 or x != pairs[index - 1, 0]:
            order, starts = by_code(codes[x], sizes[x])
        count, alone = 0, 0
        of_y[: sizes[pairs[index, 1]]] = 0
        totals[:] = 0
        for row in order:
            if y[row] >= 0:
                of_y[y[row]] += 1
                count += 1
        for code in range(sizes[x]):
            of_x = 0
            for place in range(starts[code], starts[code + 1]):
                if y[order[place]] >= 0:
                    joint[y[order[place]]] += 1
                    of_x += 1
            for place in range(starts[code], starts[code + 1]):
                value = y[order[place]]
                if value < 0 or joint[value] == 0:
                    continue
                both, joint[value] = joint[value], 0
                if of_x > 1 and of_y[value] > 1:
                    ceilings[index] += both * (logs[count - 2] - logs[max(of_x, of_y[value]) - 2])
                    alone += both == 1
                    ratio = (both - 1) * (count - 1) / ((of_x - 1) * (of_y[value] - 1))
                    for k in range(len(_WEIGHTS) if both > 1 else 0):
                        totals[k] += both * np.log(_WEIGHTS[k] * ratio + 1 - _WEIGHTS[k])
        for k in range(len(_WEIGHTS)):
            best[index] = max(best[index], totals[k] + alone * np.log(1 - _WEIGHTS[k]))
    return best, ceilings
