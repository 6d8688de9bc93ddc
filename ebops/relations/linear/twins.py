"""A test, free of any fitted model, of whether two sets of points are noisy copies of each other.

In two independent samples, a point's nearest neighbour is from the other sample no more often than that sample's
share of all points. Copies make it more often.
"""

from dataclasses import dataclass

import numpy as np

from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.numerics.neighbours import Neighbours


@dataclass(frozen=True, eq=False)
class Twins:
    surprise: float  # standard deviations above chance
    excess: float  # a lower bound on the share of the smaller set that has a copy
    rows: Ints  # the clearest pairs, as many as `excess` implies
    labels: Ints


def find_twins(x: Floats, y: Floats, counted: Bools, rng: np.random.Generator) -> Twins:
    """Test rows `x` (n, d) against labels `y` (m, d). Only the `counted` rows and their nearest labels are asked."""
    none = np.empty(0, np.intp)
    if min(len(x), len(y)) < 2:
        return Twins(0.0, 0.0, none, none)
    both = np.vstack([x, y])
    # The jitter breaks ties between equal points at random.
    both += 1e-7 * (np.abs(both - both.mean(axis=0)).mean() or 1) * rng.normal(size=both.shape)
    x, y = both[: len(x)], both[len(x) :]
    asking, other = (x, y) if len(x) <= len(y) else (y, x)
    squares, nearest = Neighbours(other).nearest(asking, 1)
    across, partner = squares[:, 0], nearest[:, 0]
    within = Neighbours(asking).nearest(asking, 2)[0][:, 1]
    rows, labels = (np.arange(len(x)), partner) if asking is x else (partner, np.arange(len(y)))
    asked = counted[rows]
    if not asked.any():
        return Twins(0.0, 0.0, none, none)
    closeness = (across / np.maximum(within, 1e-300))[asked]
    # Under independence the volumes to the nearest point of each set are exponential, which makes this rank uniform.
    volume = np.exp(np.clip(0.5 * x.shape[1] * np.log(closeness + 1e-300), -300, 300)) * len(other) / (len(asking) - 1)
    rank = volume / (1 + volume)
    levels = np.array([0.5, 0.1, 0.01])
    seen = (rank < levels[:, None]).mean(axis=1)
    surprise = (_deviations(seen, levels, len(rank)) - 0.3).max()
    excess = float(((seen - levels) / (1 - levels)).max())
    clearest = np.argsort(rank)[: max(5, round(excess * len(rank)))]
    return Twins(float(surprise), excess, rows[asked][clearest], labels[asked][clearest])


def _deviations(seen: Floats, chance: Floats, count: int) -> Floats:
    """The binomial likelihood ratio as a normal deviate. Neighbours share distances, which costs a third of them."""
    seen = np.clip(seen, chance, 1 - 1e-12)
    divergence = seen * np.log(seen / chance) + (1 - seen) * np.log((1 - seen) / (1 - chance))
    return np.sqrt(np.maximum(2 * count / 1.5 * divergence, 0))
