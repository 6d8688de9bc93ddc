"""Estimators for the Gaussian models: the exact posterior under a mixture prior, fitted to either side."""

from collections.abc import Callable

import msgspec
import numpy as np
from scipy.linalg import block_diag

from ebops.bayes.deconvolution import NoisyPoints, deconvolve
from ebops.bayes.estimates import Estimate, Observations, interval_tails
from ebops.bayes.noise import Channel
from ebops.numerics.arrays import Floats, has_all, observed_patterns, robust_scale, rounding_step, sample_rows
from ebops.numerics.gaussians import completed
from ebops.numerics.linalg import invertible, positive_definite, whitener
from ebops.numerics.mixtures import Mixture, normalise
from ebops.numerics.quantiles import mixture_quantile
from ebops.numerics.threads import map_blocks

_SAMPLE = 50_000
_BLOCK_CELLS = 600_000
_LEAST_SIGNAL = 0.1  # a direction whose signal has less than this share of its noise's variance isn't deconvolved


class GaussianPrior(msgspec.Struct, frozen=True, eq=False, tag="gaussian_prior"):
    """A label is context × `slopes` plus a draw from `mixture`.

    Under a component N(μ, Σ) and a noise K, the label given u is Gaussian, with the mean μ + G (u − Hμ − b) and the
    covariance Σ − G H Σ, where G = Σ Hᵀ (H Σ Hᵀ + K)⁻¹. The posterior is the mixture of these over all such pairs.
    """

    channel: Channel
    mixture: Mixture
    slopes: Floats  # (context columns, labels)

    def estimate(self, rows: Observations, level: float) -> Estimate:
        def summarise(terms: Floats, means: Floats, deviations: Floats) -> Floats:
            weights = normalise(terms)[0]
            ends = [mixture_quantile(weights, means, deviations, tail) for tail in interval_tails(level)]
            return np.array([np.einsum("cn,cnd->nd", weights, means), *ends])

        return Estimate(*self._in_blocks(rows, summarise) + rows.context @ self.slopes)

    def log_density(self, rows: Observations) -> Floats:
        return self._in_blocks(rows, lambda terms, *_: normalise(terms)[1][None])[0]

    def _in_blocks(self, rows: Observations, summarise: Callable[[Floats, Floats, Floats], Floats]) -> Floats:
        width = sum(self.channel.matrix.shape)
        cells = len(self.mixture.weights) * len(self.channel.noise.weights) * width
        size = max(50, _BLOCK_CELLS // (cells if rows.variances is None else cells * width))
        return np.concatenate(map_blocks(lambda block: summarise(*self._parts(rows[block])), len(rows), size), axis=1)

    def _parts(self, rows: Observations) -> tuple[Floats, Floats, Floats]:
        """For each pair of a prior's and a noise's component: its log weight, and the label's mean and deviation."""
        channel, prior, shift = self.channel, self.mixture, rows.context @ self.slopes
        width, spread = len(prior.mean), np.diag(prior.covariance) + 1e-30
        # A label cell that is there is one more observation, with next to no noise.
        labels = np.full((len(rows), width), np.nan) if rows.labels is None else rows.labels
        seen = np.hstack([rows.features - channel.predict(shift), labels - shift])
        matrix = np.vstack([channel.matrix, np.eye(width)])
        noises = [block_diag(noise, np.diag(1e-6 * spread)) for noise in channel.noise.covariances]
        terms = np.repeat(np.log(np.outer(prior.weights, channel.noise.weights)).reshape(-1, 1), len(rows), axis=1)
        means, deviations = np.empty((2, len(terms), len(rows), width))
        for observed, members in observed_patterns(seen):
            values, loading, own = seen[members][:, observed], matrix[observed], np.zeros((1, 1, 1))
            if rows.variances is not None:
                own = np.pad(rows.variances[members], ((0, 0), (0, width)))[:, observed, None] * np.eye(observed.sum())
            for part, (index, which) in enumerate(np.ndindex(len(prior.weights), len(noises))):
                mean, cross = prior.means[index], loading @ prior.covariances[index]
                total = invertible(cross @ loading.T + noises[which][np.ix_(observed, observed)] + own)
                precision, apart = np.linalg.inv(total), values - loading @ mean
                pulled = apart @ precision[0] if len(total) == 1 else (precision @ apart[..., None])[..., 0]
                terms[part, members] -= 0.5 * (np.einsum("ij,ij->i", pulled, apart) + np.linalg.slogdet(total)[1])
                means[part, members] = mean + pulled @ cross
                left = np.diag(prior.covariances[index]) - (precision @ cross * cross).sum(axis=1)
                deviations[part, members] = np.sqrt(np.maximum(left, 1e-18 * spread))
        return terms, means, deviations


def prior_from_labels(channel: Channel, labels: Floats, context: Floats, rng: np.random.Generator) -> GaussianPrior:
    rows = sample_rows(len(labels), _SAMPLE, rng)
    labels, context = completed(labels[rows]), context[rows]
    slopes = _slopes(labels, context, np.ones(len(labels)))
    # Rounding counts as noise, or each recorded value would become a component.
    rounding = np.diag(rounding_step(labels) ** 2 / (2 * np.pi))
    mixture = deconvolve(NoisyPoints(labels - context @ slopes, np.ones(1), rounding[None, None]), rng)
    return GaussianPrior(channel, mixture, slopes)


def prior_from_features(
    channel: Channel, rows: Observations, labels: Mixture | None, rng: np.random.Generator
) -> GaussianPrior:
    """Deconvolve the features. Directions of the label that they can't see are taken from `labels`' density."""
    rows = rows[sample_rows(len(rows), _SAMPLE, rng)]
    whole = has_all(rows.features)
    rows = rows[whole] if whole.sum() >= min(200, len(rows) / 2) else rows
    features, own = completed(rows.features), np.zeros((1, 1, 1))
    if rows.variances is not None:
        own = rows.variances[..., None] * np.eye(features.shape[1])
    whiten = whitener(channel.covariance + np.median(own, axis=0))[0]
    if labels is None:
        centre, root = np.zeros(features.shape[1]), np.diag(robust_scale(features))
    else:
        spread = np.sqrt(np.diag(labels.covariance))
        centre, root = labels.mean, np.asarray(np.linalg.cholesky(positive_definite(labels.covariance, spread)), float)
    # In these coordinates the labels are standard, and the directions that the features see come first.
    left, signal, right = np.linalg.svd(whiten.T @ channel.matrix @ root)
    rank = len(signal) if labels is None else max(1, (signal**2 > _LEAST_SIGNAL).sum())
    project = whiten @ left[:, :rank] / np.maximum(signal[:rank], 1e-6)
    points = (features - channel.predict(centre[None])) @ project
    noises = project.T @ (channel.noise.covariances[:, None] + own) @ project
    blur = np.trace(np.tensordot(channel.noise.weights, noises, 1), axis1=1, axis2=2) + np.zeros(len(points))
    slopes = _slopes(points, rows.context, np.ones(len(points)))
    excess = max(np.square(points - points.mean(axis=0) - rows.context @ slopes).sum(axis=1).mean() - blur.mean(), 0)
    slopes = _slopes(points, rows.context, 1 / (blur + excess))
    mixture = deconvolve(NoisyPoints(points - rows.context @ slopes, channel.noise.weights, noises), rng)
    seen, unseen = root @ right[:rank].T, root @ right[rank:].T
    covariances = seen @ mixture.covariances @ seen.T + unseen @ unseen.T
    return GaussianPrior(
        channel, Mixture(mixture.weights, centre + mixture.means @ seen.T, covariances), slopes @ seen.T
    )


def _slopes(values: Floats, context: Floats, weights: Floats) -> Floats:
    """Weighted least squares, with the penalty of one imaginary row for each slope."""
    weights = weights / weights.mean()
    context = context - weights @ context / len(weights)
    return np.linalg.solve((context.T * weights) @ context + np.eye(context.shape[1]), (context.T * weights) @ values)
