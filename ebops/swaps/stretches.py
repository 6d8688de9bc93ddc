"""Two channels that were exchanged for a stretch of time.

Series that cross each other look right either way round, and only the ends of the stretch give it away. There the gap
g between them jumps to its mirror image: gₜ + gₜ₋₁ is an ordinary step, and gₜ − gₜ₋₁ is not. Steps follow Student's t
on a local scale, mixed with as many arbitrary jumps as the series shows elsewhere.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import beta, expit, stdtrit

from ebops.numerics.arrays import Floats

_FREEDOM = 4
_WINDOW = 51  # steps, for the local scale
_SETTLED = 3  # rows of one sign on each side of a switch, so that a lone swapped row is none
_FEWEST_DISTINCT = 20
_JUMP = 6.0  # in typical steps
_CROSSING = 3.0  # a gap that comes this near to its mirror image could switch unseen
_MOST_SHARE = 0.4  # with one end open, the side that is wrong must clearly be the smaller
_LEAST_LOCAL_SCALE = 0.3  # times the mean step, so that a flat spell doesn't make every step a jump


@dataclass(frozen=True)
class Stretches:
    log_bayes: float
    spans: list[tuple[int, int]]  # the first and last position of each
    probability: float  # that these are the rows at fault


def find_stretches(one: Floats, other: Floats) -> Stretches | None:
    """For two series in the order of time, with NaN for no reading."""
    # Flows in and out, one of which is always 0, change places by nature.
    seen = np.flatnonzero(np.abs(np.sign(one) * np.sign(other)) > 0)
    gaps = (one - other)[seen]
    if len(np.unique(gaps[:10_000])) < _FEWEST_DISTINCT:
        return None
    signs = sliding_window_view(np.sign(gaps), _SETTLED).sum(axis=1)
    possible = _SETTLED - 1 + np.flatnonzero(signs[:-_SETTLED] * signs[_SETTLED:] == -(_SETTLED**2))
    if not len(possible):
        return None
    stays, switches = np.abs(np.diff(gaps)), np.abs(gaps[1:] + gaps[:-1])
    steps = np.minimum(stays, switches)
    local = pd.Series(steps).rolling(_WINDOW, min_periods=1, center=True).quantile(0.75).to_numpy()
    scale = np.maximum(local, _LEAST_LOCAL_SCALE * steps.mean() + 1e-12 * np.abs(gaps).max()) / stdtrit(_FREEDOM, 0.875)
    wild = (steps > _JUMP * scale).mean()

    def log_density(sizes: Floats) -> Floats:
        ordinary = _student(sizes[possible], _FREEDOM, scale[possible])
        return np.log(ordinary + wild * _student(sizes[possible], 1, 2 * np.abs(gaps[possible])))

    odds = log_density(switches) - log_density(stays) - np.log(len(gaps))  # a switch anywhere, about once
    is_switch = (odds > 0) & (stays[possible] > _JUMP * scale[possible])
    ends = (possible[is_switch] + 1).tolist()
    if not ends:
        return None
    probability = float(np.prod(expit(np.abs(odds[odds > -np.log(len(gaps)) / 2]))))
    if is_open := len(ends) % 2:
        ends = min([0, *ends], [*ends, len(gaps)], key=lambda edges: sum(edges[1::2]) - sum(edges[::2]))
    share = (sum(ends[1::2]) - sum(ends[::2])) / len(gaps)
    # The end that wasn't seen may lie where the series cross.
    if share > (_MOST_SHARE if is_open else 0.5) or (is_open and (stays + switches < 2 * _CROSSING * scale).any()):
        probability /= 2
    spans = [(int(seen[start]), int(seen[stop - 1])) for start, stop in zip(ends[::2], ends[1::2], strict=True)]
    return Stretches(float(odds[is_switch].sum()), spans, probability)


def _student(sizes: Floats, freedom: int, scale: Floats) -> Floats:
    """The density of Student's t. scipy.stats has it, but takes longer to import than a small check takes to run."""
    return (1 + (sizes / scale) ** 2 / freedom) ** (-(freedom + 1) / 2) / (
        scale * freedom**0.5 * beta(0.5, freedom / 2)
    )
