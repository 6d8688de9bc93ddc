"""How features arise from labels: u = H v + b + noise."""

import msgspec
import numpy as np

from ebops.numerics.arrays import Floats, observed_patterns
from ebops.numerics.linalg import invertible
from ebops.numerics.mixtures import Mixture


class Channel(msgspec.Struct, frozen=True, eq=False):
    """Gaussian models I and II of Dytso and Poor, with a noise that may have heavy tails.

    Where rows have standard errors of their own, `noise` is what comes on top of those.
    """

    matrix: Floats  # H, (features, labels)
    offset: Floats  # b, (features,)
    noise: Mixture  # centred at zero

    @classmethod
    def gaussian(cls, covariance: Floats, matrix: Floats | None = None, offset: Floats | None = None) -> "Channel":
        """One Gaussian noise K, with H = I and b = 0 unless they are given."""
        width = len(covariance)
        return cls(
            np.eye(width) if matrix is None else matrix,
            np.zeros(width) if offset is None else offset,
            Mixture(np.ones(1), np.zeros((1, width)), covariance[None]),
        )

    @property
    def covariance(self) -> Floats:
        """K, the covariance of the noise as a whole."""
        return self.noise.covariance

    def with_far_tail(self) -> "Channel":
        """With a little weight well beyond the widest noise seen. Pairs that are never found can't show their tail."""
        noise, variances = self.noise, np.diagonal(self.noise.covariances, axis1=1, axis2=2)
        widest = np.diag(variances.max(axis=0))
        weights = np.concatenate([noise.weights * 0.996, [0.003, 0.001]])
        covariances = np.concatenate([noise.covariances, [16 * widest, 400 * widest]])
        return Channel(self.matrix, self.offset, Mixture(weights, np.zeros(covariances.shape[:2]), covariances))

    def predict(self, labels: Floats) -> Floats:
        """H v + b for each row of `labels`; NaN for a feature that depends on an empty cell."""
        empty = np.isnan(labels)
        expected = np.where(empty, 0, labels) @ self.matrix.T + self.offset
        if empty.any():
            expected[(empty @ (self.matrix != 0).T) | empty.all(axis=1, keepdims=True)] = np.nan
        return expected


def log_joint_with_errors(mixture: Mixture, points: Floats, variances: Floats | None) -> Floats:
    """`Mixture.log_joint` where each point (n, d) has further, independent errors with these `variances` (n, d)."""
    if variances is None:
        return mixture.log_joint(points)
    terms = np.repeat(np.log(mixture.weights)[:, None], len(points), axis=1)
    for observed, rows in observed_patterns(points):
        values, own = points[rows][:, observed], variances[rows][:, observed, None] * np.eye(observed.sum())
        for term, mean, covariance in zip(terms, mixture.means, mixture.covariances, strict=True):
            total, apart = invertible(covariance[np.ix_(observed, observed)] + own), values - mean[observed]
            squares = np.einsum("ij,ij->i", apart, np.linalg.solve(total, apart[..., None])[..., 0])
            term[rows] -= 0.5 * (squares + np.linalg.slogdet(2 * np.pi * total)[1])
    return terms
