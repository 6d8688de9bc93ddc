"""A row's numbers as a multivariate Student's t around a regression on the context.

    x | c ~ t_ν(Bᵀc, Σ),  with x (d,), c (p,), B (p, d) and Σ (d, d)

The fit is EM with the weights (ν + d) / (ν + δ²), for the Mahalanobis distance δ, so a wild row has little say.
"""

import math
from typing import Self

import msgspec
import numpy as np

from ebops.numerics.arrays import Floats, Ints, has_all
from ebops.numerics.threads import kernel
from ebops.swaps.coding import FOLDS
from ebops.swaps.design import cross_fit, predict

_FREEDOM = 4.0
_STEPS = 3  # in each round of the permutation EM, which starts from the last round's fit
_PENALTIES = np.array([1e-6, 0.02, 0.5])  # for each row
_LEAST_SPREAD = 0.02  # in typical gaps between a row's values: an exact identity must not make a row impossible
_FEWEST_CELLS = 3


class Student(msgspec.Struct, frozen=True, eq=False):
    slopes: Floats  # (folds, p, d)
    scatter: Floats  # Σ

    @classmethod
    def fit(cls, values: Floats, design: Floats, fold: Ints, weights: Floats, start: "Student | None") -> "Student":
        """`values` is (n, d), with NaN where a cell holds no number."""
        least, seen, complete = _least_spread(values), ~np.isnan(values), has_all(values)
        # Only complete rows keep a correlation near 1 intact, so the others are used only where they are most.
        seen &= complete[:, None] | (complete.mean() < 0.5)
        fit = start or cls.robust_start(values, design.shape[1])
        for _ in range(_STEPS if start else 2 * _STEPS):
            pulls = (_FREEDOM + seen.sum(axis=1)) / (_FREEDOM + fit.squared_distances(values, design, fold))
            fit = cls._maximised(np.where(seen, values, 0), design, fold, seen * weights[:, None], pulls, least)
        return fit

    def log_densities(self, values: Floats, design: Floats, fold: Ints, sources: Ints) -> Floats:
        """Of each row under each repair, (m, n). A cell with no number is integrated out.

        The value that a slide drops could be anything, and has Cauchy's density.
        """
        return _weigh(values, predict(design, self.slopes, fold), self._precision, sources, True)

    def squared_distances(self, values: Floats, design: Floats, fold: Ints) -> Floats:
        identity = np.arange(values.shape[1])[None]
        return _weigh(values, predict(design, self.slopes, fold), self._precision, identity, False)[0]

    @property
    def _precision(self) -> Floats:
        return np.asarray(np.linalg.inv(self.scatter), float)

    @classmethod
    def robust_start(cls, values: Floats, terms: int) -> Self:
        """Medians and median absolute deviations, which the scrambled rows can't pull together."""
        least, values = _least_spread(values), np.where(np.isnan(values).all(axis=0), 0, values)
        centre = np.nanmedian(values, axis=0)
        slopes = np.zeros((FOLDS, terms, len(centre)))
        slopes[:, 0] = centre
        return cls(slopes, np.diag(np.square(1.48 * np.nanmedian(np.abs(values - centre), axis=0) + least)))

    @classmethod
    def _maximised(
        cls, values: Floats, design: Floats, fold: Ints, weights: Floats, pulls: Floats, least: float
    ) -> Self:
        """The M-step, with the ridge penalty that leaves the smallest scatter out of fold. `weights` is (n, d)."""
        penalties = _PENALTIES[: 1 if design.shape[1] == 1 else None] * weights.sum(axis=0).max()
        pulled, sizes = weights * pulls[:, None], weights.sum(axis=0)
        if (weights == weights[:, :1]).all():
            slopes = cross_fit(design, values, pulled[:, 0], fold, penalties)
        else:
            columns = zip(values.T, pulled.T, strict=True)
            slopes = np.concatenate([cross_fit(design, y[:, None], w, fold, penalties) for y, w in columns], axis=-1)
        fits, known = [], (weights > 0).sum(axis=0) >= _FEWEST_CELLS
        for candidate in slopes * known:
            residuals = (
                (values - predict(design, candidate, fold)) * np.sqrt(pulled / np.maximum(sizes, 1e-300)) * known
            )
            scatter = residuals.T @ residuals
            # One imaginary row without correlation keeps a small sample's scatter from being flat.
            padding = np.diag(scatter) * (len(sizes) / np.maximum(sizes, 1)) ** 4 + least**2
            fits.append(cls(candidate, scatter + np.diag(padding + 1e-12 * np.diag(scatter) + ~known)))
        return min(fits, key=lambda fit: np.linalg.slogdet(fit.scatter)[1])


def _least_spread(values: Floats) -> float:
    gaps = np.diff(np.sort(values, axis=1), axis=1)
    return _LEAST_SPREAD * float(np.median(gaps[gaps > 0]) if (gaps > 0).any() else 1)


@kernel
def _weigh(values: Floats, means: Floats, precision: Floats, sources: Ints, as_density: bool) -> Floats:
    """Log densities up to a constant, or δ². A missing cell is swept out of the precision matrix."""
    count, width = values.shape
    results, residual, swept = np.empty((len(sources), count)), np.empty(width), precision.copy()
    constants = np.empty(width + 1)
    for seen in range(width + 1):
        constants[seen] = math.lgamma((_FREEDOM + seen) / 2) - seen / 2 * np.log(_FREEDOM * np.pi)
    for index in range(len(sources)):
        dropped = width * (width - 1) // 2 - 1 - sources[index].sum() if sources[index].min() < 0 else -1
        for row in range(count):
            seen, log_density, square, matrix = width, 0.0, 0.0, precision
            for column in range(width):
                source = sources[index, column]
                residual[column] = values[row, source] - means[row, column] if source >= 0 else np.nan
                if np.isnan(residual[column]):
                    if seen == width:
                        swept[:] = precision
                    seen, matrix, residual[column], pivot = seen - 1, swept, 0.0, swept[column, column]
                    log_density -= 0.5 * np.log(max(pivot, 1e-300))
                    for one in range(width):
                        if one != column:
                            factor = swept[one, column] / pivot
                            for other in range(width):
                                swept[one, other] -= factor * swept[column, other]
            for one in range(width):
                for other in range(width):
                    square += residual[one] * matrix[one, other] * residual[other]
            square = max(square, 0.0)
            log_density += constants[seen] - (_FREEDOM + seen) / 2 * np.log(1 + square / _FREEDOM)
            if dropped >= 0 and not np.isnan(values[row, dropped]):
                log_density -= np.log(np.pi * (1 + values[row, dropped] ** 2))
            results[index, row] = log_density if as_density else square
    return results
