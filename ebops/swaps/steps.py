"""How far a series moves from one time to the next.

It stays, rises or falls, each at a rate of its own. The size of a move is log-logistic about a power of the level,

    log |Δ| = α + β log(|level| + r) + log(gap) + σ ε,

where r is the column's resolution and the gap counts usual intervals. β is near 0 for a reading and near 1 for a count
that grows. The tail is a power law, so one jump proves little, and it takes two that fit each other's place.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import log_expit

from ebops.numerics.arrays import Floats

_FEWEST_MOVES = 15
_LEAST_SPREAD = 0.3  # σ
_SHARPEST = 0.02  # of the usual move: how finely a value counts as matched


@dataclass(frozen=True, eq=False)
class StepModel:
    """For some columns, each (d,). Its methods take values before and after, and gaps, that broadcast against those."""

    log_rates: Floats  # (3, d): of a fall, no change and a rise
    resolution: Floats
    intercepts: Floats  # (2, d): for a fall and for a rise, since a total's corrections are smaller than its growth
    slope: Floats
    spread: Floats

    @classmethod
    def fit(cls, before: Floats, after: Floats) -> Self:
        """To steps (n, d) over one interval each. A column with too few moves gets NaN, and so says nothing."""
        fits = np.array([_fitted(*pair) for pair in zip(before.T, after.T, strict=True)]).T
        return cls(fits[:3], fits[3], fits[4:6], *fits[6:])

    def __getitem__(self, columns: np.ndarray) -> "StepModel":
        parts = self.log_rates, self.resolution, self.intercepts, self.slope, self.spread
        return StepModel(*(part[..., columns] for part in parts))

    def log_chance(self, before: Floats, after: Floats, gaps: Floats) -> Floats:
        """Of just this value."""
        direction, sizes, usual, errors = self._parts(before, after, gaps)
        width = np.maximum(self.resolution, _SHARPEST * usual)
        density = log_expit(errors) + log_expit(-errors) + np.log(width / (self.spread * sizes))
        return np.asarray(direction + np.where(after == before, 0 * errors, np.minimum(density, 0)))

    def surprise(self, before: Floats, after: Floats, gaps: Floats) -> Floats:
        """−log of the chance of a step this way, and at least this far."""
        direction, _, _, errors = self._parts(before, after, gaps)
        return np.asarray(-direction - np.where(after == before, 0 * errors, log_expit(-errors)))

    def _parts(self, before: Floats, after: Floats, gaps: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        fall, stay, rise = self.log_rates
        sizes = np.maximum(np.abs(after - before), self.resolution)
        intercept = np.where(after < before, *self.intercepts)
        usual = np.exp(intercept + self.slope * np.log(np.abs(before) + self.resolution)) * gaps
        # A series whose usual move is below the resolution mostly stays.
        stay = np.maximum(stay, log_expit(np.log(self.resolution / usual) / self.spread))
        direction = np.where(after < before, fall, np.where(after > before, rise, stay))
        return direction, sizes, usual, np.log(sizes / usual) / self.spread


def _fitted(before: Floats, after: Floats) -> Floats:
    steps = after - before
    moves = np.abs(steps) > 0
    if moves.sum() < _FEWEST_MOVES:
        return np.full(8, np.nan)
    counts = np.array([(steps < 0).sum(), (steps == 0).sum(), (steps > 0).sum()]) + 0.5
    resolution = np.abs(steps[moves]).min()
    levels, sizes = np.log(np.abs(before[moves]) + resolution), np.log(np.abs(steps[moves]))
    slope = np.clip(np.mean((levels - levels.mean()) * sizes) / (levels.var() + 1e-12), 0, 1)
    errors, falls = sizes - slope * levels, steps[moves] < 0
    intercepts = [np.median(errors[side] if side.sum() >= _FEWEST_MOVES else errors) for side in (falls, ~falls)]
    # Only the upper tail matters, and the logistic's 90th percentile lies log 9 scales above its median.
    spread = max(np.quantile(errors - np.where(falls, *intercepts), 0.9) / np.log(9), _LEAST_SPREAD)
    return np.array([*np.log(counts / counts.sum()), resolution, *intercepts, slope, spread])
