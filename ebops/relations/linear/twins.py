"""Whether two sets of points are noisy copies of each other, by the test of `matching.twins`."""

import numpy as np

from ebops.matching.twins import Twins, count_twins
from ebops.numerics.arrays import Floats
from ebops.numerics.neighbours import Neighbours

_JITTER = 1e-7  # of the points' spread; it breaks ties at random, and lets a tree split equal points


def find_twins(rows: Floats, labels: Floats, rng: np.random.Generator) -> Twins:
    """Test `rows` (n, d) against `labels` (m, d). A pair is the more isolated, the farther off the next point is."""
    order = rng.permutation(len(rows) + len(labels))  # so that no tie is broken by the side
    nearest, isolation = np.full(len(order), -1), np.zeros(len(order))
    if len(order) > 2:
        pool = np.vstack([rows, labels])[order]
        spread = np.median(np.abs(pool - np.median(pool, axis=0)).sum(axis=1)) or 1
        pool += _JITTER * spread * rng.normal(size=pool.shape)
        squares, found = Neighbours(pool).nearest(pool, 3)
        other = np.where(found[:, 0] == np.arange(len(pool)), found[:, 1], found[:, 0])
        nearest[order], isolation[order] = order[other], squares[:, 2] / np.maximum(squares[:, 1], 1e-300)
    return count_twins(nearest, isolation, len(rows))
