"""One Gaussian, for rows with empty cells."""

import numpy as np

from ebops.numerics.arrays import Bools, Floats, has_all, observed_patterns, robust_scale
from ebops.numerics.linalg import invertible, positive_definite


def conditional(covariance: Floats, observed: Bools) -> tuple[Floats, Floats]:
    """B with E[x − μ | observed cells] = (x − μ)[observed] B, and the covariance that is left."""
    gain = np.linalg.solve(invertible(covariance[np.ix_(observed, observed)]), covariance[observed])
    left = covariance - covariance[:, observed] @ gain
    left[observed], left[:, observed] = 0, 0
    return np.asarray(gain, float), left


def impute(values: Floats, mean: Floats, covariance: Floats) -> Floats:
    """`values` (n, d) with each empty cell replaced by its conditional mean."""
    if not np.isnan(values).any():
        return values
    filled = values.copy()
    for observed, rows in observed_patterns(values):
        if not observed.all():
            expected = mean + (values[rows][:, observed] - mean[observed]) @ conditional(covariance, observed)[0]
            filled[rows] = np.where(observed, values[rows], expected)
    return filled


def completed(values: Floats) -> Floats:
    """`values` with empty cells imputed under a Gaussian fitted to the rest. An empty column becomes zeros."""
    observed = ~np.isnan(values)
    if observed.all():
        return values
    mean = np.nansum(values, axis=0) / np.maximum(observed.sum(axis=0), 1)
    apart, seen = np.where(observed, values - mean, 0), observed.astype(float)
    covariance = apart.T @ apart / np.maximum(seen.T @ seen, 1)
    return impute(values, mean, positive_definite(covariance, robust_scale(values), 0.01))


def independent_columns(values: Floats) -> Bools:
    """The columns that are neither constant nor a linear function of earlier ones."""
    keep = np.fmax.reduce(values, initial=-np.inf) > np.fmin.reduce(values, initial=np.inf)
    whole = values[:, keep][has_all(values[:, keep])]
    if keep.sum() > 1 and len(whole) > keep.sum() + 5:
        centred = whole - whole.mean(axis=0)
        keep[keep] = np.abs(np.diag(np.linalg.qr(centred, mode="r"))) >= 1e-6 * np.linalg.norm(centred, axis=0)
    return keep
