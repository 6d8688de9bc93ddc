"""How well each row's own label fits it, as a rank among the labels of other rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ebops.matching.sides import Sides
from ebops.numerics.arrays import Floats, Ints, robust_scale, sample_rows
from ebops.numerics.gaussians import completed, independent_columns
from ebops.numerics.linalg import positive_definite, whitener
from ebops.numerics.threads import map_blocks
from ebops.relations.linear.channel_fit import ChannelFit
from ebops.relations.linear.standing import StandingFit, fit_density, fit_standing_pairs, sample_pairs

_RANKED_CELLS = 200_000_000
_NEIGHBOURS = 3


@dataclass(frozen=True, eq=False)
class Fits:
    """Each row's expected and actual label, in units of the noise."""

    expected: Floats
    labels: Floats
    to_columns: Floats  # turns a residual into each label column's own, in standard deviations

    @property
    def squares(self) -> Floats:
        return np.square(self.labels - self.expected).sum(axis=1)

    def ranks(self, rows: Ints, squares: Floats, rng: np.random.Generator) -> Floats:
        """For each of `rows`, the share of labels within this squared distance of what it expects. Ties count half."""
        size = int(np.clip(_RANKED_CELLS // max(len(rows), 1), 200, 20_000))
        others = self.labels[sample_rows(len(self.labels), size, rng)]
        lengths, expected = np.square(others).sum(axis=1), self.expected[rows]
        limit = squares - np.square(expected).sum(axis=1)
        slack = 1e-9 * (1 + squares + np.abs(limit))
        edges = (limit - slack, limit + slack)

        def count(block: slice) -> Floats:
            apart = expected[block] @ (-2 * others.T)
            apart += lengths
            below, up_to = (np.count_nonzero(apart < edge[block, None], axis=1) for edge in edges)
            return np.add(below, up_to) / 2

        return np.concatenate(map_blocks(count, len(rows), max(1, 200_000 // len(others)))) / len(others)


def predict_labels(features: Floats, labels: Floats, start: ChannelFit | None, rng: np.random.Generator) -> StandingFit:
    """A robust regression of the labels on the features: the channel's fit with the two sides exchanged."""
    return fit_standing_pairs(
        sample_pairs(Sides.paired(labels, features), rng), fit_density(features, rng), None, start
    )


def fits_under(fit: ChannelFit, features: Floats, labels: Floats, *, in_order: bool) -> Fits:
    """Where rows are `in_order`, what their neighbours' residuals share is drift, and is taken off."""
    expected = fit.channel.predict(completed(features))
    informative = independent_columns(labels[:: max(1, len(labels) // 5000)])
    informative |= not informative.any()
    expected, labels = expected[:, informative], labels[:, informative]
    noise = fit.channel.noise.marginal(informative)
    whiten = whitener(noise.covariances[noise.weights.argmax()])[0]
    # Sorted labels are as smooth as any drift, so drift is allowed for only where the features explain the labels.
    if in_order and _typical_square(labels - expected, whiten) < 0.6 * _typical_square(
        labels - np.nanmedian(labels, axis=0), whiten
    ):
        residuals, local = labels - expected, _without_drift(completed(features), labels - expected)
        if _typical_square(local, whiten) < 0.9 * _typical_square(residuals, whiten):
            expected = expected + np.nan_to_num(residuals - local)
            whiten = _robust_whitener(np.nan_to_num(local), fit.floor[informative])
    centre = np.median(expected, axis=0)
    root = np.linalg.inv(whiten)
    labels = np.where(np.isnan(labels), expected, labels)
    return Fits((expected - centre) @ whiten, (labels - centre) @ whiten, root / np.linalg.norm(root, axis=0))


def _without_drift(features: Floats, residuals: Floats) -> Floats:
    """The residuals less their neighbours', and less what the features' own departure from theirs explains.

    A slope fitted to a whole drifting batch is seldom the one that holds from one row to the next.
    """
    local = residuals - _median_of_neighbours(residuals)
    if len(features) < 20 * features.shape[1]:
        return local
    departures = (features - _median_of_neighbours(features)) / robust_scale(features[:20_000])
    x, y = (values[:: max(1, len(values) // 20_000)] for values in (departures, np.nan_to_num(local)))
    slopes = np.zeros((x.shape[1], y.shape[1]))
    for _ in range(5):
        weights = 1 / (4 + np.square((y - x @ slopes) / robust_scale(y - x @ slopes)).sum(axis=1))
        slopes = np.linalg.lstsq((x.T * weights) @ x, (x.T * weights) @ y)[0]
    return local - departures @ slopes


def _median_of_neighbours(residuals: Floats) -> Floats:
    """Without the row itself, which would otherwise vouch for its own label."""
    padded = np.pad(
        pd.DataFrame(residuals).ffill().bfill().fillna(0).to_numpy(), ((_NEIGHBOURS,) * 2, (0, 0)), "reflect"
    )
    steps = [step for step in range(2 * _NEIGHBOURS + 1) if step != _NEIGHBOURS]
    return np.column_stack(
        [np.median([column[step : step + len(residuals)] for step in steps], axis=0) for column in padded.T]
    )


def _typical_square(residuals: Floats, whiten: Floats) -> float:
    return float(np.median(np.square(np.nan_to_num(residuals) @ whiten).sum(axis=1)))


def _robust_whitener(residuals: Floats, floor: Floats) -> Floats:
    residuals = residuals[:: max(1, len(residuals) // 20_000)]
    whiten, width = np.diag(1 / robust_scale(residuals)), residuals.shape[1]
    for _ in range(10):
        weights = (4 + width) / (4 + np.square(residuals @ whiten).sum(axis=1))
        whiten = whitener(positive_definite((residuals.T * weights) @ residuals / len(residuals), np.sqrt(floor), 1))[0]
    return whiten
