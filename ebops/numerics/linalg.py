"""Covariance matrices."""

import numpy as np
from scipy.linalg import solve_triangular

from ebops.numerics.arrays import Floats

_LEAST_EIGENVALUE = 1e-12  # of a correlation matrix; rounding errors are a thousandth of it


def cholesky(covariance: Floats) -> Floats:
    """The lower factor L, with L Lᵀ = `covariance`.

    Columns that rise and fall together over many orders of magnitude have a covariance that rounding leaves singular,
    or just indefinite. Its least eigenvalues are then raised, which changes no digit that it had right.
    """
    try:
        return np.asarray(np.linalg.cholesky(covariance), float)
    except np.linalg.LinAlgError:
        scale = np.sqrt(np.maximum(np.diag(covariance), 1e-300))
        raised = positive_definite(covariance, scale, _LEAST_EIGENVALUE * len(scale))
        return np.asarray(np.linalg.cholesky(raised), float)


def invertible(covariances: Floats) -> Floats:
    """The covariances (…, d, d) with each variance raised by the share that outweighs rounding in any direction."""
    return covariances * (1 + _LEAST_EIGENVALUE * np.eye(covariances.shape[-1]))


def whitener(covariance: Floats) -> tuple[Floats, float]:
    """W with cov(x W) = I, and the log of the Gaussian density's peak."""
    root = cholesky(covariance)
    inverse = solve_triangular(root, np.eye(len(root)), lower=True, check_finite=False)
    return inverse.T, float(-np.log(np.diag(root)).sum() - 0.5 * len(root) * np.log(2 * np.pi))


def positive_definite(matrix: Floats, scale: Floats, least: float = 1e-9) -> Floats:
    """The nearest matrix with no eigenvalue below `least`, measured in units of each column's `scale`."""
    units = np.outer(scale, scale)
    values, vectors = np.linalg.eigh((matrix + matrix.T) / (2 * units))
    return (vectors * np.maximum(values, least)) @ vectors.T * units
