"""The density of sound rows: a mixture of Student's t, whose tails keep a rare row from looking impossible."""

import msgspec
import numpy as np
from scipy.special import gammaln

from ebops.numerics.arrays import Floats, observed_patterns
from ebops.numerics.linalg import positive_definite, whitener
from ebops.numerics.mixtures import Mixture, normalise
from ebops.numerics.threads import kernel

FREEDOMS = (3, 5, 10, 20)


class Density(msgspec.Struct, frozen=True, eq=False):
    parts: Mixture  # its covariances are the scale matrices
    freedom: int

    def log_density(self, points: Floats) -> Floats:
        """Empty cells are integrated out."""
        logs = np.zeros(len(points))
        for observed, rows in observed_patterns(points):
            if observed.any():
                parts = self.parts.marginal(observed)
                whitens, peaks = self._constants(parts)
                columns = np.ascontiguousarray((points if len(rows) == len(points) else points[rows]).T[observed])
                heights = np.exp(peaks - peaks.max())
                logs[rows] = peaks.max() + np.log(_sum_parts(columns, parts.means, whitens, heights, self.freedom))
        return logs

    def refitted(self, points: Floats, weights: Floats, floor: Floats, typical: Floats) -> "Density":
        """One EM step on complete points. `floor` is the least variance; one imaginary row has the `typical` one."""
        width = points.shape[1]
        whitens, peaks = self._constants(self.parts)
        squares = np.square((points - self.parts.means[:, None]) @ whitens).sum(axis=2)
        shares = normalise(peaks[:, None] - (self.freedom + width) / 2 * np.log1p(squares / self.freedom))[0] * weights
        alive = shares.sum(axis=1) >= min(width + 2, shares.sum(axis=1).max())
        sizes, pulls = shares[alive].sum(axis=1), (shares * (self.freedom + width) / (self.freedom + squares))[alive]
        means = pulls @ points / pulls.sum(axis=1)[:, None]
        apart = points - means[:, None]
        scatters = (apart * pulls[..., None]).transpose(0, 2, 1) @ apart + np.diag(typical)
        scales = [
            positive_definite(scatter / size, np.sqrt(floor), 1) for scatter, size in zip(scatters, sizes, strict=True)
        ]
        return Density(Mixture(sizes / sizes.sum(), means, np.array(scales)), self.freedom)

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        parts = self.parts
        which = rng.choice(len(parts.weights), count, p=parts.weights)
        draws = np.linalg.cholesky(parts.covariances)[which] @ rng.normal(size=(count, parts.means.shape[1], 1))
        return parts.means[which] + draws[..., 0] / np.sqrt(rng.chisquare(self.freedom, (count, 1)) / self.freedom)

    def _constants(self, parts: Mixture) -> tuple[Floats, Floats]:
        """Each part's whitening matrix, and the log of its weight times its peak."""
        half, width = self.freedom / 2, parts.means.shape[1]
        whitens, peaks = map(np.array, zip(*map(whitener, parts.covariances), strict=True))
        return whitens, np.log(parts.weights) + peaks + gammaln(half + width / 2) - gammaln(half) - width / 2 * np.log(
            half
        )


@kernel
def _sum_parts(columns: Floats, means: Floats, whitens: Floats, heights: Floats, freedom: int) -> Floats:
    """The inner loops run along the rows and use no exp or log, so that they vectorise."""
    width, count = columns.shape
    total = np.full(count, 1e-300)
    for start in range(0, count, 512):
        size = min(512, count - start)
        white, base, power = np.empty(size), np.empty(size), np.empty(size)
        for part in range(len(heights)):
            base[:] = freedom
            for axis in range(width):
                white[:] = 0
                for other in range(axis + 1):
                    column, mean, factor = columns[other, start:], means[part, other], whitens[part, other, axis]
                    for row in range(size):
                        white[row] += (column[row] - mean) * factor
                for row in range(size):
                    base[row] += white[row] * white[row]
            for row in range(size):
                base[row] = freedom / base[row]
                power[row] = heights[part] * (np.sqrt(base[row]) if (freedom + width) % 2 else 1.0)
            for _ in range((freedom + width) // 2):
                for row in range(size):
                    power[row] *= base[row]
            total[start : start + size] += power
    return total
