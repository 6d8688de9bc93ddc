"""The Poisson and geometric models of Table I in Dytso and Poor. Each count depends on its own label alone."""

import msgspec
import numpy as np
from scipy.special import betaincinv, gammaincinv, gammaln, xlog1py, xlogy

from ebops.numerics.arrays import Floats


class Poisson(msgspec.Struct, frozen=True, tag="poisson"):
    """u ~ Poisson(exposure × (a v + λ))."""

    scale: float = 1.0  # a
    background: float = 0.0  # λ

    def mean_count(self, labels: Floats) -> Floats:
        return self.scale * labels + self.background

    def label_of(self, mean_count: Floats) -> Floats:
        return np.maximum(mean_count - self.background, 0) / self.scale

    def log_likelihood(self, counts: Floats, labels: Floats, exposure: Floats) -> Floats:
        rate = exposure * self.mean_count(labels)
        return xlogy(counts, rate) - rate - gammaln(counts + 1)

    def robbins(self, counts: Floats, ratio: Floats) -> Floats:
        """E[v | u] from the ratio P(u + 1) / P(u)."""
        return ((counts + 1) * ratio - self.background) / self.scale

    def flat_quantile(self, counts: Floats, exposure: Floats, level: float) -> Floats:
        """A quantile of the label under Jeffreys' prior."""
        return self.label_of(gammaincinv(counts + 0.5, level) / exposure)

    def scaled(self, labels: Floats, factor: Floats) -> Floats:
        """The labels that give `factor` times the signal."""
        return labels * factor

    def stabilise(self, counts: Floats) -> Floats:
        """The counts on a scale where their noise is about 1."""
        return 2 * np.sqrt(counts + 0.375)


class Geometric(msgspec.Struct, frozen=True, tag="geometric"):
    """P(u | v) = (1 − v) v^u."""

    def mean_count(self, labels: Floats) -> Floats:
        return labels / np.maximum(1 - labels, 1e-15)

    def label_of(self, mean_count: Floats) -> Floats:
        return mean_count / (1 + mean_count)

    def log_likelihood(self, counts: Floats, labels: Floats, exposure: Floats) -> Floats:
        return xlogy(counts, labels) + xlog1py(1, -labels)

    def robbins(self, counts: Floats, ratio: Floats) -> Floats:
        return ratio

    def flat_quantile(self, counts: Floats, exposure: Floats, level: float) -> Floats:
        return betaincinv(counts + 0.5, 1, level)

    def scaled(self, labels: Floats, factor: Floats) -> Floats:
        return self.label_of(self.mean_count(labels) * factor)

    def stabilise(self, counts: Floats) -> Floats:
        return 2 * np.arcsinh(np.sqrt(counts + 0.375))


CountModel = Poisson | Geometric


def exposure_of(exposure: Floats | None, count: int) -> Floats:
    return np.ones(count) if exposure is None else exposure
