"""The evidence that a label belongs to a row of counts."""

import numpy as np
from scipy.special import chdtrc

from ebops.bayes.counts import CountModel, exposure_of
from ebops.matching.candidates import find_candidates
from ebops.matching.likelihood import Candidates, Space
from ebops.matching.sides import Sides
from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.numerics.gaussians import completed
from ebops.numerics.mixtures import Mixture, fit_mixture, normalise
from ebops.numerics.threads import map_blocks

_EXACT_CELLS = 30_000_000
_BLOCK_CELLS = 300_000
_LEAST_LOG_LIKELIHOOD = -200.0  # of one cell, so that an impossible count stays finite


class CountLikelihood:
    """Σⱼ log p(uⱼ | vⱼ) − log f(u), for counts u (n, d) and rates v (m, d): Dytso and Poor's count models.

    Candidates are the nearest labels on the scale that makes a count's variance 1. `columns` limits the evidence to
    some features.
    """

    def __init__(self, model: CountModel, sides: Sides, columns: Bools | None = None) -> None:
        chosen = slice(None) if columns is None else columns
        self.sides, self._model = sides, model
        self._counts, self._labels = sides.features[:, chosen], sides.labels[:, chosen]
        self._exposure = exposure_of(sides.exposure, len(sides.features))[:, None]
        self._typical = np.median(self._exposure)
        self._points = model.stabilise(self._counts * self._typical / self._exposure)
        self._log_chance = self._averaged() if self._counts.size * len(self._labels) <= _EXACT_CELLS else self._fitted()

    def log_ratio(self, rows: Ints, labels: Ints) -> Floats:
        blocks = map_blocks(lambda part: self._log_likelihood(rows[part], labels[part]), len(rows), _BLOCK_CELLS)
        return np.concatenate([np.empty(0), *blocks]) - self._log_chance[rows]

    def candidates(self, looseness: Floats | None = None) -> Candidates:
        return find_candidates(self, looseness)

    def kinds(self) -> tuple[list[Ints], list[Ints]]:
        return [np.arange(len(self._counts))], [np.arange(len(self._labels))]

    def space(self, rows: Ints, labels: Ints) -> Space:
        expected = self._model.stabilise(self._typical * self._model.mean_count(completed(self._labels)[labels]))
        precision = (self._exposure[rows, 0] / self._typical, self._points.shape[1])
        return Space(
            completed(self._points)[rows],
            expected,
            lambda at, squares: chdtrc(precision[1], squares * precision[0][at]),
        )

    def _log_likelihood(self, rows: Ints, labels: Ints) -> Floats:
        counts, values = self._counts[rows], self._labels[labels]
        terms = self._model.log_likelihood(counts, values, self._exposure[rows])
        # An empty label cell says nothing, which is as if the count's own level were a coarse guess at it.
        unknown = np.isnan(values) & ~np.isnan(counts)
        return np.nansum(np.maximum(np.where(unknown, -np.log(2 * counts + 2), terms), _LEAST_LOG_LIKELIHOOD), axis=-1)

    def _averaged(self) -> Floats:
        """log f(u) as the mean likelihood over all labels."""
        rows, labels = np.arange(len(self._counts)), np.arange(len(self._labels))[:, None]
        size = max(1, _BLOCK_CELLS // self._labels.size)
        blocks = map_blocks(lambda part: normalise(self._log_likelihood(rows[part], labels))[1], len(rows), size)
        return np.concatenate(blocks) - np.log(len(labels))

    def _fitted(self) -> Floats:
        """log f(u) from a density on the stabilised scale, times the width that one count has there."""
        density: Mixture = fit_mixture(completed(self._points), np.random.default_rng(0), floor=0.5)
        step = self._typical / self._exposure
        width = self._model.stabilise((self._counts + 1) * step) - self._points
        return density.log_density(self._points) + np.nansum(np.log(width), axis=1)
