"""Screens for columns that add up, on a few rows. Values and their margins are (columns, rows), with NaN for empty.

A nominee adds up in more rows than it does with any one of its columns read a row off. The total comes first.
"""

from collections.abc import Iterator

import numpy as np

from ebops.numerics.arrays import Floats
from ebops.numerics.threads import kernel

_FEWEST_HITS = 4
_LEAST_SHARE = 0.1  # of the rows
_KEPT = 3  # nominees for each total
_LONGEST_RUN = 40


def constant_gaps(values: Floats, margins: Floats) -> Iterator[tuple[int, ...]]:
    """Pairs whose difference is the same from row to row."""
    steps, errors = values - np.roll(values, 1, axis=1), margins + np.roll(margins, 1, axis=1)
    for total in range(1, len(values)):
        hits, chance = (
            (np.abs(np.roll(steps[total], by) - steps[:total]) <= np.roll(errors[total], by) + errors[:total]).sum(1)
            for by in (0, 2)
        )
        scores = np.where(hits - chance >= _FEWEST_HITS, hits - 2 * chance, 0)
        yield from ((total, int(term)) for term in np.argsort(-scores, kind="stable")[:_KEPT] if scores[term] > 0)


def sums_of_two(values: Floats, margins: Floats) -> list[tuple[int, ...]]:
    scores, terms = _best_pairs(np.ascontiguousarray(values), np.ascontiguousarray(margins))
    found = sorted(np.argwhere(scores > 0).tolist(), key=lambda place: -scores[tuple(place)])
    return [(total, *terms[total, rank].tolist()) for total, rank in found]


def sums_of_runs(values: Floats, margins: Floats) -> Iterator[tuple[int, ...]]:
    """Three or more neighbouring columns, and one outside them: for each total, the shortest run that does best."""
    width, count = values.shape
    sums, errors = (np.cumsum(np.nan_to_num(np.vstack([0 * part[0], part])), axis=0) for part in (values, margins))
    lengths = range(3, min(width, _LONGEST_RUN))
    runs = np.array([(start, start + length) for length in lengths for start in range(width - length + 1)], np.intp)
    for total in range(width * bool(len(runs))):
        start, stop = runs[(runs[:, 1] == total) | (runs[:, 0] == total + 1) | (width <= _LONGEST_RUN)].T
        hits, chance = (
            (np.abs(sums[stop] - sums[start] - np.roll(values[total], by)) <= errors[stop] - errors[start] + 1e-9).sum(
                1
            )
            for by in (0, 1)
        )
        scores = np.where((start > total) | (stop <= total), hits, 0) * (hits - chance > count / 4)
        if scores.max(initial=0) > count / 2:
            yield total, *range(start[scores.argmax()], stop[scores.argmax()])


@kernel
def _hits(total: Floats, one: Floats, other: Floats, margin: Floats, first: Floats, second: Floats) -> int:
    hits = 0
    for row in range(len(total)):
        hits += abs(total[row] - one[row] - other[row]) <= margin[row] + first[row] + second[row]
    return hits


@kernel
def _best_pairs(values: Floats, margins: Floats) -> tuple[np.ndarray, np.ndarray]:
    width, count = values.shape
    off, off_margins = np.empty_like(values), np.empty_like(values)
    for column in range(width):
        for row in range(count):
            off[column, row], off_margins[column, row] = values[column, row - 2], margins[column, row - 2]
    scores, terms = np.zeros((width, _KEPT), np.intp), np.zeros((width, _KEPT, 2), np.intp)
    fewest = max(_FEWEST_HITS, int(_LEAST_SHARE * count))
    for total in range(width):
        c, mc, weakest = values[total], margins[total], 0
        for one in range(width):
            a, ma = values[one], margins[one]
            for other in range(one + 1, width if one != total else 0):
                hits = 0
                for row in range(count):
                    hits += abs(c[row] - a[row] - values[other, row]) <= mc[row] + ma[row] + margins[other, row]
                if hits < fewest or hits <= scores[total, weakest] or other == total:
                    continue
                b, mb = values[other], margins[other]
                chance = max(
                    _hits(off[total], a, b, off_margins[total], ma, mb),
                    _hits(c, off[one], b, mc, off_margins[one], mb),
                    _hits(c, a, off[other], mc, ma, off_margins[other]),
                )
                if hits - chance >= max(fewest, scores[total, weakest] + 1):
                    scores[total, weakest] = hits - chance
                    terms[total, weakest, 0], terms[total, weakest, 1] = one, other
                    weakest = scores[total].argmin()
    return scores, terms
