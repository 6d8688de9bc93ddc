"""Wild values: sentinels and slipped decimal points, which lie far beyond a gap and which no other column explains."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, fdtrc

from ebops.numerics.arrays import Bools, Floats, Ints

_MOST_WILD = 0.03  # at each end. More such values are a population
_PROBED_ROWS = 50_000
_GAP = 5  # times the range of all the values within
FENCED_RANGES = 2 * _GAP + 1  # how many such ranges lie between the fences
_FEWEST_FOR_A_WILD_VALUE = 20
_CHANCE = 0.01  # that some column seems to explain far values which fell on rows at random
# Far values are a code if they repeat in so much larger a share of their rows than the other values do.
_MOST_EXCESS_OF_TIES = 1 / 3
_ALIKE = 1.5  # times the range of a subgroup, from its middle
_HALF_A_SLIP = np.sqrt(10)  # the factor halfway to a slipped decimal point


class FarCells(NamedTuple):
    """The cells beyond their column's fences, as two masks. Those on a line with the other rows are in neither."""

    wild: Bools
    apart: Bools  # in a subgroup that another column marks out


def fences(values: Floats, apart: Bools | None = None) -> tuple[float, float]:
    """The limits beyond which a value is far. They take in a long tail, which has no gap, and the subgroups `apart`."""
    kept = values[:0] if apart is None else values[apart]
    values = np.sort(values[~np.isnan(values)])
    outer = int(_MOST_WILD * len(values)) + (len(values) >= _FEWEST_FOR_A_WILD_VALUE)
    if not len(values):
        return 0.0, 0.0
    low, high = values[outer], values[-1 - outer]
    if low == high:
        low, high = values[0], values[-1]
    lowest, highest = -_last_tame(-values[outer::-1], -high), _last_tame(values[-1 - outer :], low)
    low, high = kept.min(initial=min(lowest, low)), kept.max(initial=max(highest, high))
    return float(low - _GAP * (high - low)), float(high + _GAP * (high - low))


def far_cells(values: Floats, kinds: Sequence[str]) -> FarCells:
    """For `values` (n, d) whose columns have these `kinds`. Categories and text are codes, and are never far.

    Times explain nothing, since a fault often lasts for a while.
    """
    is_class = np.isin(kinds, ["category", "text"])
    sides = np.zeros(values.shape, np.int8, order="F")
    for index in np.flatnonzero(~is_class):
        column = values[:, index]
        low, high = fences(column[:: max(1, len(column) // _PROBED_ROWS)])
        sides[:, index] = (column > high).astype(np.int8) - (column < low)
    far, explained, apart = sides != 0, np.zeros(values.shape, bool), np.zeros(values.shape, bool)
    witnesses = np.flatnonzero(np.not_equal(kinds, "time"))

    @cache
    def ranks_of(index: int) -> Ints:
        return _ranks(values[:, index], far[:, index], is_class=is_class[index])

    for index in np.flatnonzero(far.any(axis=0)):
        column, side = values[:, index].copy(), sides[:, index].copy()
        rows, chance = np.flatnonzero(side), _CHANCE / max(len(witnesses) - 1, 1)
        on_line = np.zeros(len(column), bool)
        for other in witnesses[witnesses != index]:
            found = list(_subgroups(column, side, ranks_of(other), chance, is_ordered=not is_class[other]))
            if far[rows, other].any():
                found.append(_giants(column, values[:, other], side != 0, far[:, other], chance))
                on_line[found[-1]] = True
            # Where the other column is empty, as a label to be filled is, a value is judged by those like it.
            unvouched = rows[np.isnan(values[rows, other])]
            for members in filter(len, found):
                low, high = column[members].min(), column[members].max()
                is_alike = np.abs(column[unvouched] - (low + high) / 2) <= _ALIKE * (high - low)
                explained[members, index] = explained[unvouched[is_alike], index] = True
        if 2 * on_line.sum() <= explained[:, index].sum():
            apart[:, index] = explained[:, index]
    return FarCells(far & ~explained, apart)


def _ranks(values: Floats, far: Bools, *, is_class: bool) -> Ints:
    """Each value's place among the distinct ones, or −1 if it is empty or merely counts the rows."""
    distinct, ranks = np.unique(values, return_inverse=True)
    steps = np.diff(values)
    is_serial = not is_class and 2 * len(distinct) > len(values) and ((steps >= 0).all() or (steps <= 0).all())
    return np.where(np.isnan(values) | (is_serial & ~far), -1, ranks)


def _subgroups(values: Floats, side: np.ndarray, ranks: Ints, chance: float, *, is_ordered: bool) -> Iterator[Ints]:
    """The far rows of each class, or range of a number, in which most `values` are far on the same `side`.

    If m of n values are far at random, s rows hold k of them with a probability of at most C(m, k) C(s, k) / C(n, k).
    That, times the number of classes, must be under `chance`.
    """
    known = ~np.isnan(values)
    count, sizes = known.sum(), np.bincount((ranks + 1) * known)[1:]
    places = np.cumsum(sizes > 0)
    for sign in (-1, 1):
        every = np.flatnonzero(side == sign)
        rows = every[ranks[every] >= 0]
        seen, hits = np.unique(ranks[rows], return_counts=True)
        is_most = 2 * hits > sizes[seen]
        seen, hits = seen[is_most], hits[is_most]
        if not len(seen):
            continue
        starts = np.flatnonzero((np.diff(places[seen], prepend=-1) > 1) | (not is_ordered))
        held = np.add.reduceat(hits, starts)
        surprise = _log_choose(count, held) - _log_choose(np.add.reduceat(sizes[seen], starts), held)
        is_rare = surprise - _log_choose(len(every), held) > np.log(places[-1] / chance)
        if not is_rare.any():
            continue
        tame = np.flatnonzero(known & (side == 0))
        usual_ties, other_end = _usual_ties(values[tame], ranks[tame]), (sign * values[tame]).min()
        for first, last in np.column_stack([seen[starts], seen[np.append(starts[1:], len(seen)) - 1]])[is_rare]:
            members = rows[(ranks[rows] >= first) & (ranks[rows] <= last)]
            # A subgroup can have wild values of its own.
            outward = np.sort(sign * values[members])
            members = members[sign * values[members] <= _last_tame(outward[(len(outward) - 1) // 2 :], other_end)]
            ties = _ties(values[members], ranks[members])
            if ties <= usual_ties + _MOST_EXCESS_OF_TIES and not (ties == 1 and _is_nines(values[members[0]])):
                yield members


def _giants(values: Floats, other: Floats, far: Bools, other_far: Bools, chance: float) -> Ints:
    """The rows that are far in both columns and near the line of the rest, as a capital is among towns.

    The line's F statistic, (n − 2) r² / (1 − r²), must have a p-value below `chance`. Nines are taken for a code, and
    so are two values that are equal or both recur.
    """
    rows = np.flatnonzero(far & other_far)
    is_code = np.array([_is_nines(value) for value in values[rows]], bool) | (values[rows] == other[rows])
    rows = rows[~is_code]
    if len(rows):
        rows = rows[~(_recurs(values[rows], values[far]) & _recurs(other[rows], other[other_far]))]
    if not len(rows):
        return rows
    rest = ~(far | other_far | np.isnan(values + other))
    x, y = other[rest], values[rest]
    if len(x) < 3 or not np.ptp(x) or not np.ptp(y):
        return rows[:0]
    r = np.corrcoef(x, y)[0, 1]
    if fdtrc(1, len(x) - 2, (len(x) - 2) * r**2 / max(1 - r**2, 1e-12)) > chance:
        return rows[:0]
    ratio = (values[rows] - y.mean()) / (r * y.std() / x.std() * (other[rows] - x.mean()))
    return rows[(ratio > 1 / _HALF_A_SLIP) & (ratio < _HALF_A_SLIP)]


def _recurs(values: Floats, among: Floats) -> Bools:
    distinct, counts = np.unique(among, return_counts=True)
    return np.isin(values, distinct[counts > 1])


def _ties(values: Floats, ranks: Ints) -> float:
    """The share of the values that equal the one before, in the order of `ranks`."""
    return float((np.diff(values[np.argsort(ranks, kind="stable")]) == 0).sum() / max(len(values) - 1, 1))


def _usual_ties(values: Floats, ranks: Ints) -> float:
    """Without the commonest value, since a column that is mostly zero ties in any order."""
    distinct, counts = np.unique(values, return_counts=True)
    others = values != distinct[counts.argmax()]
    return _ties(values[others], ranks[others])


def _is_nines(value: float) -> bool:
    """Where a sentinel repeats no more than real values do, only its spelling tells."""
    return set(f"{abs(value):.12g}".replace(".", "")) == {"9"}


def _log_choose(n: Ints | int, k: Ints) -> Floats:
    return -np.log1p(n) - betaln(n - k + 1, k + 1)


def _last_tame(tail: Floats, other_end: float) -> float:
    """The last value of an ascending `tail` before its first wide gap."""
    gaps = np.flatnonzero(np.diff(tail) > _GAP * (tail[:-1] - other_end))
    return float(tail[gaps[0]] if len(gaps) else tail[-1])
