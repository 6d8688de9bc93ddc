"""The evidence that a label belongs to a row: the likelihood ratio p(u | v) / f(u)."""

from functools import cached_property

import numpy as np

from ebops.bayes.noise import Channel, log_joint_with_errors
from ebops.matching.candidates import find_candidates
from ebops.matching.likelihood import Candidates, Space
from ebops.matching.sides import Sides
from ebops.numerics.arrays import Bools, Floats, Ints, has_any, observed_patterns
from ebops.numerics.gaussians import conditional, impute, independent_columns
from ebops.numerics.linalg import whitener
from ebops.numerics.mixtures import Mixture, normalise
from ebops.numerics.threads import map_blocks

_BLOCK_CELLS = 150_000
_COMMON_PATTERNS = 4
_LONE_ERROR_RATE = 0.001  # too rare for a fit to give it a component
_MOST_LONE_COLUMNS = 6


class GaussianLikelihood:
    """Models I and II, given the labels' density `prior` and perhaps the features' own `density`.

    `columns` limits the evidence to some features; by default, to those that add any.

    With noise density g, a pair's log ratio is log g(u − H v − b) − log f(u), for u (d,) and v (e,). Empty cells of
    either are integrated out.
    """

    def __init__(
        self, channel: Channel, prior: Mixture, density: Mixture | None, sides: Sides, columns: Bools | None = None
    ) -> None:
        if columns is None:
            columns = informative_columns(sides)
        if len(channel.noise.weights) > 1 and not len(sides.standing):
            channel = _with_lone_errors(channel).with_far_tail()
        self.sides, self._prior = sides, prior
        self._channel = Channel(channel.matrix[columns], channel.offset[columns], channel.noise.marginal(columns))
        self._density = None if density is None else density.marginal(columns)
        self._features = np.ascontiguousarray(sides.features[:, columns])
        self._variances = None if sides.variances is None else sides.variances[:, columns]
        self._expected = self._channel.predict(impute(sides.labels, self._prior.mean, self._prior.covariance))
        self._label_patterns = list(observed_patterns(sides.labels))
        self._pattern_of_label = np.zeros(len(sides.labels), np.intp)
        for index, (_, members) in enumerate(self._label_patterns):
            self._pattern_of_label[members] = index
        self._noises = [self._noise_given(observed) for observed, _ in self._label_patterns]

    def log_ratio(self, rows: Ints, labels: Ints) -> Floats:
        ratios, chance = np.empty(len(rows)), self._log_chance

        def evaluate(block: slice) -> None:
            these, those = rows[block], labels[block]
            residuals = self._features.take(these, axis=0) - self._expected.take(those, axis=0)
            if len(self._noises) == 1:
                ratios[block] = self._log_density(self._noises[0], residuals, these)
            else:
                patterns = self._pattern_of_label[those]
                for pattern in np.unique(patterns):
                    part = patterns == pattern
                    ratios[block][part] = self._log_density(self._noises[pattern], residuals[part], these[part])
            ratios[block] -= chance[these]

        map_blocks(evaluate, len(rows), self._block_size)
        return ratios

    def candidates(self, looseness: Floats | None = None) -> Candidates:
        return find_candidates(self, looseness)

    def kinds(self) -> tuple[list[Ints], list[Ints]]:
        return _common(list(observed_patterns(self._features))), _common(self._label_patterns)

    def space(self, rows: Ints, labels: Ints) -> Space:
        features = self._features.take(rows, axis=0)
        observed = has_any(features.T)
        if not observed.any():
            return Space(np.zeros((len(rows), 1)), np.zeros((len(labels), 1)), lambda rows, _: np.ones(len(rows)))
        noise = self._noises[np.bincount(self._pattern_of_label[labels]).argmax()].marginal(observed)
        covariance, stretch = noise.covariance, np.ones(len(rows))
        rng = np.random.default_rng(0)
        draws = noise.sample(4000, rng)
        if self._variances is not None:
            variances = self._variances[rows][:, observed]
            typical = np.median(variances, axis=0)
            stretch = ((np.diag(covariance) + variances) / (np.diag(covariance) + typical)).mean(axis=1)
            covariance, draws = covariance + np.diag(typical), draws + rng.normal(size=draws.shape) * np.sqrt(typical)
        whiten = whitener(covariance)[0]
        # Directions that no label reaches add the same distance to every candidate.
        projection = whiten @ np.linalg.svd(whiten.T @ self._channel.matrix[observed], full_matrices=False)[0]
        reach = np.sort(np.square(draws @ projection).sum(axis=1))
        tail = np.linspace(1, 0, len(reach))
        features = impute(features, self._implied.mean, self._implied.covariance)
        return Space(
            features[:, observed] @ projection,
            self._expected.take(labels, axis=0)[:, observed] @ projection,
            lambda rows, squares: np.interp(squares / stretch[rows], reach, tail),
        )

    @cached_property
    def _implied(self) -> Mixture:
        """The features' density as the labels' density and the channel imply it."""
        matrix, noise, prior = self._channel.matrix, self._channel.noise, self._prior
        covariances = (matrix @ prior.covariances @ matrix.T)[:, None] + noise.covariances
        return Mixture(
            np.outer(prior.weights, noise.weights).ravel(),
            np.repeat(self._channel.predict(prior.means), len(noise.weights), axis=0),
            covariances.reshape(-1, *covariances.shape[2:]),
        )

    @cached_property
    def _log_chance(self) -> Floats:
        """log f(u). The implied density makes the ratio exactly 1 where labels say nothing about features.

        Rows without a label may come from another population, so for them the features' own density counts too.
        """
        chance, everyone = np.empty(len(self._features)), np.arange(len(self._features))

        def evaluate(block: slice) -> None:
            chance[block] = self._log_density(self._implied, self._features[block], everyone[block])
            bare = everyone[block][self.sides.own[block] < 0]
            if self._density is not None and len(bare):
                chance[bare] = np.maximum(chance[bare], self._density.log_density(self._features[bare]))

        map_blocks(evaluate, len(chance), self._block_size)
        return chance

    @property
    def _block_size(self) -> int:
        width = max(1, self._features.shape[1])
        return max(2000, _BLOCK_CELLS // width) if self._variances is None else max(20, _BLOCK_CELLS // width**2)

    def _log_density(self, mixture: Mixture, points: Floats, rows: Ints) -> Floats:
        terms = log_joint_with_errors(mixture, points, None if self._variances is None else self._variances[rows])
        return terms[0] if len(terms) == 1 else normalise(terms)[1]

    def _noise_given(self, observed: Bools) -> Mixture:
        """The noise, widened by what a label's empty cells leave open."""
        noise, matrix = self._channel.noise, self._channel.matrix
        if observed.all():
            return noise
        unknown = matrix @ conditional(self._prior.covariance, observed)[1] @ matrix.T
        return Mixture(noise.weights, noise.means, noise.covariances + unknown)


def _with_lone_errors(channel: Channel) -> Channel:
    """The channel with a rare component for each column, in which that alone is as far off as any error gets."""
    noise, width = channel.noise, len(channel.offset)
    if not 1 < width <= _MOST_LONE_COLUMNS:
        return channel
    widest = np.diagonal(noise.covariances, axis1=1, axis2=2).max(axis=0)
    lone = noise.covariances[noise.weights.argmax()] + np.array([np.diag(row) for row in np.diag(widest)])
    weights = np.append(noise.weights * (1 - width * _LONE_ERROR_RATE), [_LONE_ERROR_RATE] * width)
    mixture = Mixture(weights, np.zeros((len(weights), width)), np.concatenate([noise.covariances, lone]))
    return Channel(channel.matrix, channel.offset, mixture)


def informative_columns(sides: Sides) -> Bools:
    """A constant or repeated feature is no further evidence, though a density would count it as such."""
    columns = independent_columns(sides.features[:: max(1, len(sides.features) // 5000)])
    return columns if columns.any() else ~columns


def _common(patterns: list[tuple[Bools, Ints]]) -> list[Ints]:
    """The members of each common pattern of empty cells, with those of the rare ones as one more set."""
    sets = sorted((members for _, members in patterns), key=len, reverse=True)
    rare = sets[_COMMON_PATTERNS:]
    return sets[:_COMMON_PATTERNS] + ([np.sort(np.concatenate(rare))] if rare else [])
