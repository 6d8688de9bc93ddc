"""Where a run begins and ends.

With log odds L that each row is right, the run from s to e has the likelihood exp(−Σ L) over its rows. Its prior puts
half of each end at the table's own end, since rows are mostly appended, and spreads the rest evenly.
"""

from typing import NamedTuple

import numpy as np

from ebops.numerics.arrays import Floats, Ints
from ebops.swaps.runs.leanings import leanings, log_odds
from ebops.swaps.runs.looks import Looks
from ebops.swaps.runs.screen import SHORTEST_RUN
from ebops.swaps.runs.seams import Seams

_ROUNDS = 2
_MARGIN = 8  # rows beside a run that teach nothing, since they may belong to it
_FEWEST_TAUGHT = 15


class Extent(NamedTuple):
    seams: Seams
    chances: Floats  # that each row lies in the run
    leaning: Floats


def extent_of(looks: Looks, source: Ints, start: int, stop: int) -> Extent | None:
    """Starting from a guess. None if no run is left."""
    rows = np.arange(len(looks))
    # The guess may be only a part of the run, so at first the shorter side teaches nothing.
    start, stop = (start, len(rows)) if start >= len(rows) - stop else (0, stop)
    for _ in range(_ROUNDS):
        is_taught = (rows < start - _MARGIN) | (rows >= stop + _MARGIN)
        if is_taught.sum() < _FEWEST_TAUGHT:
            return None
        leaning = leanings(looks, source, is_taught)
        chances, guess = _chances(log_odds(leaning, is_taught)), start + stop
        if len(inside := np.flatnonzero(chances > 0.5)) < SHORTEST_RUN:
            return None
        start, stop = int(inside[0]), int(inside[-1]) + 1
        if abs(start + stop - guess) <= _MARGIN:
            break
    return Extent(Seams(start, stop, len(rows)), chances, leaning) if stop - start < len(rows) else None


def _chances(odds: Floats) -> Floats:
    sums = np.append(0, np.cumsum(odds))
    starts, stops = sums[:-1].copy(), -sums[1:]
    starts[0] += np.log(len(odds))
    stops[-1] += np.log(len(odds))
    begun, ended = np.logaddexp.accumulate(starts), np.logaddexp.accumulate(stops[::-1])[::-1]
    return np.asarray(np.minimum(np.exp(begun + ended - np.logaddexp.reduce(begun + stops)), 1))
