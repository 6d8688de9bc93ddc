"""Wild values: sentinels and slipped decimal points, which lie far beyond a gap."""

import numpy as np

from ebops.numerics.arrays import Bools, Floats

_MOST_WILD = 0.03  # at each end. More such values are a population
_PROBED_ROWS = 50_000
_GAP = 5  # times the range of all the values within
FENCED_RANGES = 2 * _GAP + 1  # how many such ranges lie between the fences
_FEWEST_FOR_A_WILD_VALUE = 20


def fences(values: Floats) -> tuple[float, float]:
    """The limits beyond which a value is wild. A long tail has no gap, and so stays within them."""
    values = np.sort(values[~np.isnan(values)])
    outer = int(_MOST_WILD * len(values)) + (len(values) >= _FEWEST_FOR_A_WILD_VALUE)
    if not len(values):
        return 0.0, 0.0
    low, high = values[outer], values[-1 - outer]
    if low == high:
        low, high = values[0], values[-1]
    lowest, highest = -_last_tame(-values[outer::-1], -high), _last_tame(values[-1 - outer :], low)
    reach = _GAP * (max(highest, high) - min(lowest, low))
    return float(min(lowest, low) - reach), float(max(highest, high) + reach)


def wild_cells(values: Floats) -> Bools:
    """Which cells of `values` (n, d) lie beyond their column's fences."""
    limits = np.array([fences(column[:: max(1, len(column) // _PROBED_ROWS)]) for column in values.T]).reshape(-1, 2)
    return (values < limits[:, 0]) | (values > limits[:, 1])


def _last_tame(tail: Floats, other_end: float) -> float:
    """The last value of an ascending `tail` before its first wide gap."""
    gaps = np.flatnonzero(np.diff(tail) > _GAP * (tail[:-1] - other_end))
    return float(tail[gaps[0]] if len(gaps) else tail[-1])
