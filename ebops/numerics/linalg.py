"""Covariance matrices."""

import numpy as np
from scipy.linalg import solve_triangular

from ebops.numerics.arrays import Floats


def whitener(covariance: Floats) -> tuple[Floats, float]:
    """W with cov(x W) = I, and the log of the Gaussian density's peak."""
    root = np.linalg.cholesky(covariance)
    inverse = solve_triangular(root, np.eye(len(root)), lower=True, check_finite=False)
    return inverse.T, float(-np.log(np.diag(root)).sum() - 0.5 * len(root) * np.log(2 * np.pi))


def positive_definite(matrix: Floats, scale: Floats, least: float = 1e-9) -> Floats:
    """The nearest matrix with no eigenvalue below `least`, measured in units of each column's `scale`."""
    units = np.outer(scale, scale)
    values, vectors = np.linalg.eigh((matrix + matrix.T) / (2 * units))
    return (vectors * np.maximum(values, least)) @ vectors.T * units
