"""One label column's log likelihood ratio for any pair of a row and a value, from its out-of-fold model."""

from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np
import pandas as pd
from scipy.special import chdtr

from ebops.numerics.arrays import Floats, Ints

_KNOTS = np.array([0.004, 0.015, 0.04, 0.08, 0.14, 0.22, 0.31, 0.4, 0.47])  # quantiles, mirrored about the median
_ROWS_PER_KNOT = 8
_TAIL_POWER = 3.5  # beyond the outermost knots, a density falls as this power of the distance
_LEAST_IMPLIED = 0.1  # of the labels' own density, or labels that no row predicts would seem to fit every row
_AVERAGED_ROWS = 2000
_NEIGHBOURS = 3  # on either side in time, whose errors predict the drift
_MOST_DEPARTURE = 4  # from their median, in median departures
_BALANCED = 1e-3  # the chance that outliers would balance so well


class Curve(msgspec.Struct, frozen=True, eq=False):
    """A log density, linear between the `points` on the scale asinh((x − middle) / width).

    On the plain scale, a line to the middle of one very wide bin of outliers would hold far more than that bin's mass.
    """

    middle: float
    width: float
    points: Floats
    logs: Floats

    @classmethod
    def of(cls, edges: Floats, masses: Floats) -> "Curve":
        middle = float(np.median(edges))
        width = float(np.quantile(np.abs(edges - middle), 0.4)) or float(np.ptp(edges))
        scaled = np.arcsinh((edges - middle) / width)
        return cls(middle, width, (scaled[1:] + scaled[:-1]) / 2, np.log(np.maximum(masses, 1e-6) / np.diff(scaled)))

    def __call__(self, values: Floats) -> Floats:
        scaled = np.arcsinh((values - self.middle) / self.width)
        beyond = np.maximum(np.maximum(self.points[0] - scaled, scaled - self.points[-1]), 0)
        stretch = np.log(np.hypot(values - self.middle, self.width))
        return np.interp(scaled, self.points, self.logs) - (_TAIL_POWER - 1) * beyond - stretch


class Noise(msgspec.Struct, frozen=True, eq=False):
    """For a numeric label, log ratio = log g(z) − log spread − log f(y), where z = (y − centre) / spread.

    g is a histogram of the held-out z. f is the mean of p(y | x) over the rows, so that the ratio averages 1.
    """

    errors: list[Curve]  # g, for each fold from the others
    marginal: Curve  # f
    drifts: bool  # whether neighbouring rows in time share their errors

    @classmethod
    def fit(cls, located: Floats, values: Floats, weights: Floats, folds: Ints, *, drifts: bool) -> "Noise":
        """`located` (n, 2) is each row's centre and spread. `values` must have no ties."""
        (centre, spread), errors = located.T, []
        z, some = (values - centre) / spread, slice(None, None, max(1, len(values) // _AVERAGED_ROWS))
        for fold in range(folds.max() + 1):
            edges, levels = _quantiles(z[folds != fold], weights[folds != fold])
            errors.append(Curve.of(edges, np.diff(levels)))
        edges, seen = _quantiles(values, np.ones(len(values)))
        below = np.interp((edges[:, None] - centre[some]) / spread[some], *_quantiles(z, weights)).mean(axis=1)
        return cls(errors, Curve.of(edges, np.maximum(np.diff(below), _LEAST_IMPLIED * np.diff(seen))), drifts)


@dataclass(frozen=True, eq=False)
class NumberEvidence:
    centre: Floats  # of each row
    spread: Floats
    values: Floats  # of each label; NaN if it is empty or wild
    noise: Noise
    folds: Ints

    def describe(self, rows: Ints, labels: Ints) -> list[Floats]:
        """The pairs' log ratio, and then what else tells a real pair from a random one."""
        centre, spread, values = self.centre[rows], self.spread[rows], self.values[labels]
        z = (values - centre) / spread
        ratio, folds = -np.log(spread) - self.noise.marginal(values), self.folds[rows]
        for fold, errors in enumerate(self.noise.errors):
            ratio[folds == fold] += errors(z[folds == fold])
        middle, width = self.noise.marginal.middle, self.noise.marginal.width
        return [np.nan_to_num(ratio), z, (centre - middle) / width, (values - middle) / width]

    def coordinates(self) -> tuple[Floats, Floats]:
        """On a scale that stretches where the noise is small, so that near means probable."""
        order = np.argsort(self.centre)
        centres = self.centre[order]
        smooth = pd.Series(self.spread[order]).rolling(max(len(order) // 20, 1), min_periods=1, center=True).median()
        places = np.concatenate([[0], np.cumsum(np.diff(centres) / smooth.to_numpy()[1:])])
        values = np.where(np.isnan(self.values), np.median(centres), self.values)
        beyond = (values - np.clip(values, centres[0], centres[-1])) / np.median(self.spread)
        return np.interp(self.centre, centres, places)[:, None], (np.interp(values, centres, places) + beyond)[:, None]


@dataclass(frozen=True, eq=False)
class ClassEvidence:
    log_probabilities: Floats  # (rows, classes)
    shares: Floats
    codes: Floats  # of each label; NaN if it is empty
    reads_words: bool = False

    def describe(self, rows: Ints, labels: Ints) -> list[Floats]:
        codes = self.codes[labels]
        known = codes < len(self.shares)
        classes = np.where(known, codes, 0).astype(np.intp)
        own = self.log_probabilities[rows, classes]
        described = [np.where(known, own - np.log(self.shares)[classes], 0), np.where(known, own, np.nan), codes]
        if not self.reads_words:
            return described
        # Margins leave the unlikely classes in no order, so honest exceptions would pass for random labels. From the
        # favourite, the critic learns which classes are taken for which.
        favourite = self._favourite[rows]
        return [*described, favourite.astype(float), self.log_probabilities[rows, favourite]]

    @cached_property
    def _favourite(self) -> Ints:
        return self.log_probabilities.argmax(axis=1)

    def coordinates(self) -> tuple[Floats, Floats]:
        """Classes lie far apart on a line, and a row lies at its likeliest."""
        return 10 * self._favourite[:, None].astype(float), 10 * np.nan_to_num(self.codes)[:, None]

    def odd_share(self, rows: Ints, labels: Ints) -> float:
        """Of these misfits, about how many are outliers, or 1 if chance could have it so.

        Misplaced labels leave each class held as often as it is wanted. Outliers make Σ (held − wanted)² / (held +
        wanted) a χ² with a degree of freedom for each class but one, and a share of them makes it that share of it.
        """
        codes, count = self.codes[labels], len(self.shares)
        held = np.bincount(codes[codes < count].astype(np.intp), minlength=count)
        wanted = np.bincount(self._favourite[rows[codes < count]], minlength=count)
        freedom, imbalance = (
            np.count_nonzero(held + wanted) - 1,
            (held - wanted) ** 2 @ (1 / np.maximum(held + wanted, 1)),
        )
        return float(imbalance / freedom) if freedom > 0 and chdtr(freedom, imbalance + 1) < _BALANCED else 1.0


def drift_of(errors: Floats, time: Floats) -> Floats:
    """For each row, the error that its neighbours in time predict. Its own is left out, or it would vouch for itself.

    The prediction is their median, plus Σ_k w_k (their departures from it, k steps away), with w by least squares as
    in kriging. Departures are clipped, so that a misplaced neighbour counts for little.
    """
    known = np.flatnonzero(~np.isnan(errors + time))
    known = known[np.argsort(time[known])]
    if len(known) <= 2 * _NEIGHBOURS:
        return np.zeros(len(errors))
    padded, steps = np.pad(errors[known], _NEIGHBOURS, "reflect"), np.arange(_NEIGHBOURS)
    before, after = (np.searchsorted(time[known], time, side) for side in ("left", "right"))
    around = np.hstack([before[:, None] + steps, after[:, None] + _NEIGHBOURS + steps])
    median = np.median(padded[around], axis=1)
    reach = _MOST_DEPARTURE * np.median(np.abs(errors - median)[known])
    departures = np.clip(padded[around] - median[:, None], -reach, reach)
    by_distance = departures[:, _NEIGHBOURS - 1 :: -1] + departures[:, _NEIGHBOURS:]
    weights = np.linalg.lstsq(by_distance[known], np.clip(errors - median, -reach, reach)[known])[0]
    return np.where(np.isnan(time), 0, median + by_distance @ weights)


def _quantiles(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Distinct quantiles from the least value to the greatest, and their levels."""
    kept = [0.0]
    for level in _KNOTS:
        kept += [level] * bool(min(level - kept[-1], 1 - 2 * level) * weights.sum() >= _ROWS_PER_KNOT)
    inner = np.array(kept[1:])
    outer = min(0.5 / weights.sum(), 0.002)
    levels = np.concatenate([[outer], inner, [0.5] * (not len(inner)), 1 - inner[::-1], [1 - outer]])
    edges, first = np.unique(np.quantile(values, levels, weights=weights, method="inverted_cdf"), return_index=True)
    return (edges, levels[first]) if len(edges) > 1 else (edges[0] + np.array([-1, 1]), np.array([0.0, 1]))
