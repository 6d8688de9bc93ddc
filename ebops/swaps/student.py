"""A row's numbers as a multivariate Student's t around a regression on the context.

    x | c ~ t_ν(Bᵀc, Σ),  with x (d,), c (p,), B (p, d) and Σ (d, d)

The fit is EM with the weights (ν + d) / (ν + δ²), for the Mahalanobis distance δ, so a wild row has little say.
"""

import math
from typing import Self

import msgspec
import numpy as np

from ebops.numerics.arrays import Floats, Ints, has_all
from ebops.numerics.em import run_em
from ebops.numerics.threads import kernel
from ebops.swaps.coding import FOLDS
from ebops.swaps.design import cross_fit, predict

_FREEDOM = 4.0
_STEPS = 3  # in each round of the permutation EM, which starts from the last round's fit
_TOLERANCE = 1e-6  # in nats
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
        shapes = _FREEDOM + seen.sum(axis=1)

        def step(fit: Student) -> tuple[Student, float]:
            spreads = _FREEDOM + fit.squared_distances(values, design, fold)
            likelihood = -weights @ (shapes * np.log(spreads) + np.linalg.slogdet(fit.scatter)[1]) / 2
            known, counts = np.where(seen, values, 0), seen * weights[:, None]
            return cls._maximised(known, design, fold, counts, shapes / spreads, least), float(likelihood)

        first, steps = (start, _STEPS) if start else (cls.robust_start(values, design.shape[1]), 2 * _STEPS)
        return run_em(step, first, tolerance=_TOLERANCE, most_steps=steps, name=None)[0]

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
    """For each repair and row, (m, n): the log density up to a constant, or else δ².

    A repair adds a sparse Δ to the residual r, so δ² = rᵀPr + 2ΔᵀPr + ΔᵀPΔ takes only the moved columns. Integrating
    out an emptied cell j then takes (P(r + Δ))ⱼ² / Pⱼⱼ off. Rows with a missing number go the long way.
    """
    (count, width), repairs = values.shape, len(sources)
    moved, sizes, emptied = np.empty_like(sources), np.zeros(repairs, np.intp), np.full(repairs, -1)
    for index in range(repairs):
        for column in range(width):
            if sources[index, column] < 0:
                emptied[index] = column
            elif sources[index, column] != column:
                moved[index, sizes[index]] = column
                sizes[index] += 1
    dropped = width * (width - 1) // 2 - 1 - sources.sum(axis=1)  # the source that a slide leaves out
    peaks = np.array([math.lgamma((_FREEDOM + k) / 2) - k / 2 * np.log(_FREEDOM * np.pi) for k in range(width + 1)])
    results, swept, pivots = np.empty((repairs, count)), precision.copy(), -0.5 * np.log(np.diag(precision))
    residual, pulled, change, strays = np.empty(width), np.empty(width), np.empty(width), np.empty(width)
    for row in range(count):
        standing = 0.0
        for one in range(width):
            pulled[one] = 0.0
            for other in range(width):
                pulled[one] += precision[one, other] * (values[row, other] - means[row, other])
            standing += pulled[one] * (values[row, one] - means[row, one])
            strays[one] = 0.0 if np.isnan(values[row, one]) else np.log(np.pi * (1 + values[row, one] ** 2))
        for index in range(repairs):
            square, seen, volume, gap = standing, width, 0.0, emptied[index]
            if np.isnan(standing):
                for column in range(width):
                    source = sources[index, column]
                    residual[column] = values[row, source] - means[row, column] if source >= 0 else np.nan
                square, seen, volume = _marginal(residual, precision, swept)
            else:
                reach = pulled[gap]
                for step in range(sizes[index]):
                    column = moved[index, step]
                    change[step] = values[row, sources[index, column]] - values[row, column]
                    slope = 2 * pulled[column] + precision[column, column] * change[step]
                    for earlier in range(step):
                        slope += 2 * precision[column, moved[index, earlier]] * change[earlier]
                    square += slope * change[step]
                    reach += precision[gap, column] * change[step]
                if gap >= 0:
                    square, seen, volume = square - reach**2 / precision[gap, gap], width - 1, pivots[gap]
            results[index, row] = max(square, 0.0)
            if as_density:
                volume += peaks[seen] - (strays[dropped[index]] if gap >= 0 else 0.0)
                results[index, row] = volume - (_FREEDOM + seen) / 2 * np.log(1 + max(square, 0.0) / _FREEDOM)
    return results


@kernel
def _marginal(residual: Floats, precision: Floats, swept: Floats) -> tuple[float, int, float]:
    """δ² over the cells that are not NaN, their number, and the change in ½ log |P| as the others are swept out."""
    width, square, volume = len(residual), 0.0, 0.0
    seen = width
    for one in range(width):
        for other in range(width):
            swept[one, other] = precision[one, other]
    for column in range(width):
        if np.isnan(residual[column]):
            seen, residual[column], pivot = seen - 1, 0.0, max(swept[column, column], 1e-300)
            volume -= 0.5 * np.log(pivot)
            for one in range(width):
                if one != column:
                    factor = swept[one, column] / pivot
                    for other in range(width):
                        swept[one, other] -= factor * swept[column, other]
    for one in range(width):
        for other in range(width):
            square += residual[one] * swept[one, other] * residual[other]
    return square, seen, volume
