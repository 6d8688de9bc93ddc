"""One column often repeats another's value from the row before, as the previous and the current reading do.

A row in which such a series falls is the mirror image of one in which it rises, so alone it looks swapped. Its
neighbours show that it isn't.
"""

from itertools import permutations

import numpy as np

from ebops.numerics.arrays import Bools, Floats

_PROBED_ROWS = 2000
_LEAST_COPIED = 0.5  # of the rows whose two values differ, beyond the share that the exchanged columns would match


def vouched_by_neighbours(values: Floats) -> Bools:
    """For rows (n, d) in their order, the cells that match their neighbours better than they would if exchanged."""
    vouched, probe = np.zeros(values.shape, bool), values[:_PROBED_ROWS]
    for current, previous in permutations(range(values.shape[1]), 2):
        differ = np.abs(probe[:, current] - probe[:, previous]) > 0
        if _gain(probe[:, current], probe[:, previous]).sum() / 2 > _LEAST_COPIED * differ.sum():
            vouched[:, [current, previous]] |= _gain(values[:, current], values[:, previous])[:, None] > 0
    return vouched


def _gain(current: Floats, previous: Floats) -> Floats:
    """Of its two neighbours, how many more a row matches as it stands than with its values exchanged."""
    before, after = np.append(np.nan, current[:-1]), np.append(previous[1:], np.nan)
    return np.sum([previous == before, current == after], axis=0) - np.sum(
        [current == before, previous == after], axis=0
    )
