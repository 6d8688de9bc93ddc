"""Choose γ, the weight of the estimate from the features against that from the labels."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.stats import binomtest, ks_2samp

from ebops.bayes.estimates import Estimate
from ebops.numerics.arrays import Floats

_FEWEST_TO_CALIBRATE = 50


def gamma_by_error(from_features: Floats, from_labels: Floats, truth: Floats) -> float:
    """The γ of least squared error on held-out rows, with each column in units of its own error."""
    units = np.nanmean(np.square((from_features + from_labels) / 2 - truth), axis=0) + 1e-300
    step, needed = from_features - from_labels, truth - from_labels
    length = np.nansum(np.where(np.isnan(needed), np.nan, step) ** 2 / units)
    return float(np.clip(np.nansum(step * needed / units) / length, 0, 1)) if length > 0 else 0.5


def gamma_by_likelihood(from_features: Floats, from_labels: Floats) -> float:
    """With no pairs: the γ under which the two priors, given as log densities, best predict held-out features."""

    def loss(gamma: float) -> float:
        return -np.logaddexp(np.log(gamma) + from_features, np.log1p(-gamma) + from_labels).sum()

    return float(minimize_scalar(loss, bounds=(1e-9, 1 - 1e-9), method="bounded").x)


def interval_stretch(estimate: Estimate, truth: Floats, level: float) -> Floats:
    """For each column, the factor that makes held-out intervals cover as stated; 1 where they plausibly do."""
    middle, half = (estimate.high + estimate.low) / 2, (estimate.high - estimate.low) / 2
    factors = np.ones(truth.shape[1])
    for index, needed in enumerate((np.abs(truth - middle) / np.maximum(half, 1e-300)).T):
        needed = needed[~np.isnan(needed)]
        if (
            len(needed) >= _FEWEST_TO_CALIBRATE
            and binomtest(int((needed <= 1).sum()), len(needed), level).pvalue < 0.01
        ):
            factors[index] = np.clip(np.quantile(needed, level), 0.2, 20)
    return factors


def populations_differ(first: Floats, second: Floats) -> bool:
    """Whether any column's distribution differs, at one false alarm in a thousand and by more than a trifle."""
    for one, other in zip(first.T, second.T, strict=True):
        one, other = one[~np.isnan(one)], other[~np.isnan(other)]
        if min(len(one), len(other)) >= 5:
            test = ks_2samp(one, other, method="asymp")
            if test.pvalue < 0.001 / first.shape[1] and test.statistic > 0.05:
                return True
    return False
