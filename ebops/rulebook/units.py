"""Numbers in another unit.

A change of unit moves a number's size and keeps its digits, where growth adds digits: 19.99 becomes 1999 in cents, and
1998.73 by inflation. So the numbers of a batch are taken for a mixture of the usual ones times powers of ten, counted
by size and by significant digits. Ten times the usual is put down to drift, and a last component takes numbers of any
size.
"""

import numpy as np

from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.rulebook.digits import MOST_DIGITS
from ebops.rulebook.table import Field

_STEPS, _DECADES = 2, 24  # sizes in a decade, and decades to either side of 1
_SIZES = 2 * _STEPS * _DECADES
_POWERS = np.array([0, 1, -1, 2, -2, 3, -3, 4, -4, 6, -6])
_NATURAL = 3  # of those
_UNSEEN = 0.01  # the chance of a count of digits that no usual number has
_ROUNDS = 30


def scales_of(column: Field) -> Floats:
    """How many of the column's numbers have each size and count of digits."""
    cells = _cells(column)
    return np.bincount(cells[cells >= 0], minlength=_SIZES * MOST_DIGITS).astype(float)


def other_unit(scales: Floats, column: Field) -> tuple[Bools, int]:
    """The cells that are likelier in the commonest other unit than in the usual one, and its power of ten."""
    cells = _cells(column)
    seen, places, counts = np.unique(cells[cells >= 0], return_inverse=True, return_counts=True)
    rescaled = np.zeros(len(cells), bool)
    if not len(seen) or not scales.any():
        return rescaled, 0
    sources = seen - _POWERS[:, None] * _STEPS * MOST_DIGITS
    density = np.where((sources >= 0) & (sources < len(scales)), scales[sources % len(scales)], 0) / scales.sum()
    digits, sizes = scales.reshape(-1, MOST_DIGITS).sum(axis=0) / scales.sum(), seen // MOST_DIGITS
    density = np.vstack([density, (digits[seen % MOST_DIGITS] + _UNSEEN) / (np.ptp(sizes) + _STEPS)])
    weights = np.full(len(density), 1 / len(density))
    for _ in range(_ROUNDS):
        shares = weights[:, None] * density
        shares /= shares.sum(axis=0) + 1e-300
        weights = shares @ counts / counts.sum()
    best = _NATURAL + int(weights[_NATURAL:-1].argmax())
    rescaled[cells >= 0] = shares[best, places] > 0.5
    return rescaled, int(_POWERS[best])


def _cells(column: Field) -> Ints:
    """−1 for an empty cell and for 0, which is the same in any unit."""
    rows = np.flatnonzero(~np.isnan(column.places))
    sizes, cells = np.log10(np.abs(column.numbers[rows])) + 1e-12, np.full(len(column.places), -1)
    digits = np.clip(np.floor(sizes) - column.places[rows], 0, MOST_DIGITS - 1)
    cells[rows] = np.clip(np.floor((sizes + _DECADES) * _STEPS), 0, _SIZES - 1) * MOST_DIGITS + digits
    return cells
