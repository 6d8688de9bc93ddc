"""Choose γ, the weight of the estimate from the features against that from the labels."""

import numpy as np
import scipy  # scipy.stats loads on first use, which spares most commands half a second
from scipy.optimize import minimize_scalar

from ebops.bayes.estimates import Estimate
from ebops.numerics.arrays import Floats

_FEWEST_TO_CALIBRATE = 50
_COVERAGE_LEVEL = 0.01  # of the binomial test that intervals miss their stated coverage
_LEAST_STRETCH, _MOST_STRETCH = 0.2, 20
_FEWEST_TO_COMPARE = 5
_DIFFERENCE_LEVEL = 0.001  # of the Kolmogorov–Smirnov tests, shared among the columns
_LEAST_DIFFERENCE = 0.05  # between two distribution functions: with many rows, even a negligible one is significant


def gamma_by_error(from_features: Floats, from_labels: Floats, truth: Floats) -> float:
    """The γ of least squared error on held-out rows (n, d), with each column in units of its own error.

    For estimates f and l of the truth t, γ = Σ (f − l)(t − l) / Σ (f − l)², clipped to [0, 1].
    """
    units = np.nanmean(np.square((from_features + from_labels) / 2 - truth), axis=0) + 1e-300
    step, needed = from_features - from_labels, truth - from_labels
    length = np.nansum(np.where(np.isnan(needed), np.nan, step) ** 2 / units)
    return float(np.clip(np.nansum(step * needed / units) / length, 0, 1)) if length > 0 else 0.5


def gamma_by_likelihood(from_features: Floats, from_labels: Floats) -> float:
    """With no pairs: the γ under which the two priors, given as log densities, best predict held-out features.

    Noisy features hardly tell two priors apart, so a Beta(2, 2) prior keeps γ from being sent to an end by chance.
    """

    def loss(gamma: float) -> float:
        logs = np.log(gamma), np.log1p(-gamma)
        return -np.logaddexp(logs[0] + from_features, logs[1] + from_labels).sum() - sum(logs)

    return float(minimize_scalar(loss, bounds=(1e-9, 1 - 1e-9), method="bounded").x)


def interval_stretch(estimate: Estimate, truth: Floats, level: float) -> Floats:
    """For each column, the factor that makes held-out intervals cover as stated; 1 where they plausibly do."""
    middle, half = (estimate.high + estimate.low) / 2, (estimate.high - estimate.low) / 2
    factors = np.ones(truth.shape[1])
    for index, needed in enumerate((np.abs(truth - middle) / np.maximum(half, 1e-300)).T):
        needed = needed[~np.isnan(needed)]
        if (
            len(needed) >= _FEWEST_TO_CALIBRATE
            and scipy.stats.binomtest(int((needed <= 1).sum()), len(needed), level).pvalue < _COVERAGE_LEVEL
        ):
            factors[index] = np.clip(np.quantile(needed, level), _LEAST_STRETCH, _MOST_STRETCH)
    return factors


def populations_differ(first: Floats, second: Floats) -> bool:
    """Whether any column's distribution differs, both significantly and by enough to matter."""
    for one, other in zip(first.T, second.T, strict=True):
        one, other = one[~np.isnan(one)], other[~np.isnan(other)]
        if min(len(one), len(other)) >= _FEWEST_TO_COMPARE:
            test = scipy.stats.ks_2samp(one, other, method="asymp")
            if test.pvalue < _DIFFERENCE_LEVEL / first.shape[1] and test.statistic > _LEAST_DIFFERENCE:
                return True
    return False
