"""The Gaussian estimators of Dytso and Poor, as published."""

import msgspec
import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtri

from ebops.bayes.estimates import Estimate, Observations
from ebops.bayes.noise import Channel
from ebops.errors import LimitError
from ebops.numerics.arrays import Floats, observed_patterns, robust_scale
from ebops.numerics.kernel_sums import kernel_means
from ebops.numerics.linalg import positive_definite, whitener

MOST_PAPER_ROWS = 100_000


def require_paper_size(rows: int) -> None:
    if rows > MOST_PAPER_ROWS:
        raise LimitError(f"method='paper' takes at most {MOST_PAPER_ROWS:,} rows in a group. Use method='auto'.")


class KernelScore(msgspec.Struct, frozen=True, eq=False, tag="kernel_score"):
    """From the features alone: Table I with the score of a kernel density, equations 12, 13 and 23."""

    channel: Channel
    features: Floats

    def estimate(self, rows: Observations, level: float) -> Estimate:
        mean = np.empty((len(rows), self.channel.matrix.shape[1]))
        for observed, members in observed_patterns(rows.features):
            u, sample = rows.features[members][:, observed], self.features[:, observed]
            noise, matrix = self.channel.covariance[np.ix_(observed, observed)], self.channel.matrix[observed]
            # Model I is stated in the features' own units, and model II in those of the noise.
            is_model_one = np.array_equal(self.channel.matrix, np.eye(len(observed)))
            whiten = np.eye(len(noise)) if is_model_one else whitener(noise)[0]
            denoised = u + kernel_score(u @ whiten, sample @ whiten) @ whiten.T @ noise
            solve = np.linalg.pinv(whiten.T @ matrix) @ whiten.T
            centre = self.features.mean(axis=0) @ np.linalg.pinv(self.channel.matrix).T
            middle = centre - self.channel.offset @ np.linalg.pinv(self.channel.matrix).T
            mean[members] = middle + (denoised - self.channel.offset[observed] - matrix @ middle) @ solve.T
        return _with_flat_interval(mean, self.channel, level)


class EmpiricalScore(msgspec.Struct, frozen=True, eq=False, tag="empirical_score"):
    """From the labels alone: equation 22 with its sign corrected, which is a likelihood-weighted mean of the labels."""

    channel: Channel
    labels: Floats

    def estimate(self, rows: Observations, level: float) -> Estimate:
        mean, centre = np.empty((len(rows), self.labels.shape[1])), self.labels.mean(axis=0)
        for observed, members in observed_patterns(rows.features):
            whiten = whitener(self.channel.covariance[np.ix_(observed, observed)])[0]
            u, expected = rows.features[members][:, observed], self.channel.predict(self.labels)[:, observed]
            # The labels ride along as coordinates too small to affect a distance.
            tiny = 1e-30 / robust_scale(self.labels)
            queries = np.hstack([u @ whiten, np.zeros((len(u), len(tiny)))])
            means = kernel_means(queries, np.hstack([expected @ whiten, (self.labels - centre) * tiny]))[0]
            mean[members] = centre + means[:, len(whiten) :] / tiny
        return _with_flat_interval(mean, self.channel, level)


def bandwidth(sample: Floats) -> float:
    """The variance a of the kernel."""
    return float(len(sample) ** (-1 / (sample.shape[1] + 6)))


def kernel_score(queries: Floats, sample: Floats) -> Floats:
    """∇f / f at each query, for the kernel density f of `sample`."""
    width = np.sqrt(bandwidth(sample))
    return (kernel_means(queries / width, sample / width)[0] * width - queries) / width**2


def paper_covariance(features: Floats, labels: Floats) -> Floats:
    """Equation 14: the mix of cov(U) − cov(V) and the Gaussian nearest the density of U, made positive definite."""
    weight = len(features) / (len(features) + len(labels))
    difference = np.atleast_2d(np.cov(features.T) - np.cov(labels.T))
    estimate = (1 - weight) * difference + weight * nearest_gaussian(features)
    return positive_definite(estimate, robust_scale(features), 1e-6)


def nearest_gaussian(features: Floats) -> Floats:
    """Equation 20, on centred features. The search starts from their covariance."""
    count, width = features.shape
    centred, variance = features - features.mean(axis=0), bandwidth(features)
    points = centred[:: max(1, count // 2000)]
    log_kernel = kernel_means(points / np.sqrt(variance), centred / np.sqrt(variance))[1]
    log_kernel -= np.log(count) + 0.5 * width * np.log(2 * np.pi * variance)
    whiten, peak = whitener(positive_definite(np.atleast_2d(np.cov(features.T)), robust_scale(features), 1e-6))
    points, top = points @ whiten, log_kernel.max()
    target = np.exp(log_kernel - top)

    def misfit(flat: Floats) -> tuple[float, Floats]:
        root = flat.reshape(width, width)
        white = points @ root
        fitted = np.exp(np.minimum(peak - top + np.linalg.slogdet(root)[1] - 0.5 * (white**2).sum(axis=1), 50))
        pull = 2 * (fitted - target) * fitted
        gradient = pull.sum() * np.linalg.pinv(root).T - (points.T * pull) @ white
        return float(((fitted - target) ** 2).sum()), gradient.ravel()

    root = whiten @ minimize(misfit, np.eye(width).ravel(), jac=True, method="L-BFGS-B").x.reshape(width, width)
    return np.linalg.pinv(root @ root.T)


def _with_flat_interval(mean: Floats, channel: Channel, level: float) -> Estimate:
    """The paper has no intervals. These are as wide as the noise alone makes them."""
    spread = np.linalg.norm(np.linalg.pinv(whitener(channel.covariance)[0].T @ channel.matrix), axis=1)
    half = ndtri((1 + level) / 2) * spread
    return Estimate(mean, mean - half, mean + half)
