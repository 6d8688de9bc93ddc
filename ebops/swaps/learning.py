"""Fit the density of sound rows from a batch in which some are scrambled and some are plain wrong.

Only rows that are believed right as they stand shape the density. A scrambled row must land among those to be
repaired, so a cluster of them can neither hide as a component nor vouch for its own mirror image.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from msgspec.structs import replace
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from ebops.numerics.arrays import Floats, Ints, has_all, robust_scale, rounding_step
from ebops.numerics.gaussians import completed
from ebops.numerics.mixtures import Mixture, fit_mixture, normalise
from ebops.swaps.density import FREEDOMS, Density
from ebops.swaps.model import Rows, SwapModel, in_order
from ebops.swaps.posterior import class_weights, judge, log_likelihood, without_repeats
from ebops.swaps.scale import Scale

FEWEST_ROWS = 8
_SAMPLE = 8000
_ROWS_PER_COLUMN_FOR_A_MIXTURE = 30
_MOST_CONFUSION = 0.3  # the mean probability that a sound row gives to its scrambled self, at even odds
_MOST_RIVALRY = 0.7  # a scramble nearly as common as the identity leaves open which of the two is right
_LEAST_ADVANTAGE = 3  # in nats
_MOST_UNEXPLAINED = 0.05  # more unexplained rows than this are a population, not errors


@dataclass(frozen=True, eq=False)
class Setting:
    """What all groups of a batch share."""

    scrambles: Ints
    declared: list[tuple[int, int]]
    wrong_centre: float
    wrong_scale: float
    floor: Floats  # the least variance of each column
    scale: Scale

    @classmethod
    def of(cls, values: Floats, scrambles: Ints, declared: list[tuple[int, int]]) -> "Setting":
        values = values[:: max(1, len(values) // 50_000)]
        scale = Scale.of(values)
        half, middle = rounding_step(values) / 2, np.median(completed(values), axis=0) if len(values) else 0.0
        step, values = scale(middle + half) - scale(middle - half), scale(values)
        cells = np.append(values[~np.isnan(values)], 0)[:, None]
        floor = np.maximum(step**2 / (2 * np.pi), (1e-5 * robust_scale(values)) ** 2)
        return cls(scrambles, declared, float(np.median(cells)), float(robust_scale(cells)[0]), floor, scale)


def learn_model(
    rows: Rows, reference: Rows, setting: Setting, rng: np.random.Generator, spread: Floats | None = None
) -> SwapModel | None:
    """The model, or None if there are too few complete rows. `spread`, a typical group's variances, makes 3 enough."""
    fewest = FEWEST_ROWS if spread is None else 3
    batch, reference = (_training_rows(part, rng) for part in (rows, reference))
    anchored = len(reference) >= FEWEST_ROWS
    if anchored:
        trusted = _Fit(reference, setting, spread, anchored=True).run(rng)
        if not len(batch):
            return trusted
        verdicts = judge(trusted, batch, rng)
        undo = np.argsort(trusted.scrambles, axis=1)[np.where(verdicts.probability > 0.5, verdicts.best, 0)]
        batch = Rows(np.take_along_axis(batch.values, undo, axis=1), batch.context)
    elif len(batch) and in_order(batch.values, setting.declared).mean() < 0.65:
        batch, anchored = _put_in_order(batch, setting), True
    batch = batch.followed_by(reference)
    if len(batch) < fewest:
        return None
    empty_rates = (np.isnan(rows.values).sum(axis=0) + 1) / (len(rows) + 2)
    return replace(_Fit(batch, setting, spread, anchored=anchored).run(rng), empty_rates=empty_rates)


def _training_rows(rows: Rows, rng: np.random.Generator) -> Rows:
    return without_repeats(rows[has_all(rows.values)], _SAMPLE, rng)


def _put_in_order(rows: Rows, setting: Setting) -> Rows:
    """Each row under the simplest scramble that meets the declared ordering."""
    values = rows.values.copy()
    for undo in np.argsort(setting.scrambles, axis=1)[::-1]:
        sound = in_order(rows.values[:, undo], setting.declared)
        values[sound] = rows.values[sound][:, undo]
    return Rows(values, rows.context)


class _Fit:
    def __init__(self, rows: Rows, setting: Setting, spread: Floats | None, *, anchored: bool) -> None:
        self.rows, self.setting, self.anchored = rows, setting, anchored
        self.values = setting.scale(rows.values)
        width = rows.values.shape[1]
        self.learnt = [pair for pair in _orderings(rows.values) if pair[::-1] not in setting.declared]
        self.trust = np.ones(len(rows)) * in_order(rows.values, setting.declared) + 1e-9
        self.rivals = np.zeros(len(setting.scrambles), bool)
        self.slopes = np.zeros((rows.context.shape[1], width))
        self._refit_slopes(np.ones(len(rows)))
        centre = np.median(self.residuals, axis=0)
        narrow = np.square(1.48 * np.median(np.abs(self.residuals - centre), axis=0))
        narrow = np.where(narrow > 0, narrow, robust_scale(self.residuals) ** 2) + setting.floor
        self.typical = 0.01 * narrow if spread is None else spread
        self.density = Density(Mixture(np.ones(1), centre[None], np.diag(narrow + self.typical)[None]), FREEDOMS[0])

    @property
    def residuals(self) -> Floats:
        return self.values - self.rows.context @ self.slopes

    def run(self, rng: np.random.Generator) -> SwapModel:
        # The first weights come from the robust start, before any fit has seen a scrambled row.
        self._reweigh(self._model(rng, compare=False))
        self._climb(4, rng)
        self.learnt = [pair for pair in self.learnt if self._holds(pair)]
        self._climb(2, rng)
        if len(self.rows) >= _ROWS_PER_COLUMN_FOR_A_MIXTURE * self.rows.values.shape[1]:
            for _ in range(2):
                believed = self.residuals[self.trust > rng.random(len(self.rows))]
                if len(believed) >= FEWEST_ROWS:
                    self.typical = 0.01 * robust_scale(believed) ** 2
                    self.density = Density(
                        fit_mixture(believed, rng, floor=self.setting.floor, patience=2), FREEDOMS[1]
                    )
                    self._choose_tails()
                    self._climb(2, rng)
        return self._challenged(self._model(rng), rng)

    def _holds(self, ordering: tuple[int, int]) -> bool:
        """Whether scrambles explain nearly all the rows that break it."""
        return bool(self.unexplained @ ~in_order(self.rows.values, [ordering]) < 0.03 * len(self.rows) + 2)

    def _challenged(self, model: SwapModel, rng: np.random.Generator) -> SwapModel:
        """The model, unless one with no scrambles does nearly as well.

        A density that is fitted without its own far tail takes that tail for the mirror image of its body.
        """
        if self.anchored or self.setting.declared or self.scrambled.sum() < 1:
            return model
        self.trust, self.learnt = np.minimum(self.trust + self.scrambled, 1), []
        self.density = self._steps(self.density, 12)
        plain = self._model(rng)
        scores = []
        for candidate in (model, replace(plain, scrambles=plain.scrambles[:1])):
            terms = candidate.log_terms(self.rows)
            scores.append(log_likelihood(terms, class_weights(terms, len(candidate.scrambles))))
        return model if scores[0] > scores[1] + _LEAST_ADVANTAGE else plain

    def _climb(self, rounds: int, rng: np.random.Generator) -> None:
        for _ in range(rounds):
            self._refit_slopes(self.trust)
            self.density = self._steps(self.density, 3)
            self._reweigh(self._model(rng))

    def _steps(self, density: Density, count: int) -> Density:
        for _ in range(count):
            density = density.refitted(self.residuals, self.trust, self.setting.floor, self.typical)
        return density

    def _choose_tails(self) -> None:
        """The heaviest tails that the rows don't clearly reject."""
        fits = [self._steps(replace(self.density, freedom=freedom), 2) for freedom in FREEDOMS]
        scores = np.array([self.trust @ fit.log_density(self.residuals) for fit in fits])
        self.density = fits[np.argmax(scores > scores.max() - 3)]

    def _refit_slopes(self, weights: Floats) -> None:
        """Regress on the context, with Cauchy's loss."""
        design = np.column_stack([self.rows.context, np.ones(len(self.rows))])
        penalty = np.diag(np.append(np.full(len(self.slopes), 0.1), 1e-9))
        for _ in range(6 if len(self.slopes) else 0):
            apart = np.abs(self.residuals - np.median(self.residuals, axis=0))
            pull = weights / (
                1 + np.square(apart / (3 * np.median(apart, axis=0) + np.sqrt(self.setting.floor))).sum(axis=1)
            )
            self.slopes = np.linalg.solve((design.T * pull) @ design + penalty, (design.T * pull) @ self.values)[:-1]

    def _reweigh(self, model: SwapModel) -> None:
        terms, count = model.log_terms(self.rows), len(model.scrambles)
        weights = class_weights(terms, count)
        shares = normalise(terms + np.log(weights)[:, None])[0]
        unexplained = shares[count:].sum(axis=0)
        self.trust = shares[0] + 1e-9
        if unexplained.mean() > _MOST_UNEXPLAINED and unexplained.sum() >= FEWEST_ROWS:
            self.trust += (unexplained > 0.99) * in_order(self.rows.values, self.setting.declared)
        self.scrambled, self.unexplained = shares[1:count].sum(axis=0), unexplained
        for scramble in np.array(model.scrambles)[1:][weights[1:count] > _MOST_RIVALRY * weights[0]]:
            self.rivals |= (self.setting.scrambles == scramble).all(axis=1) & (not self.anchored)

    def _model(self, rng: np.random.Generator, *, compare: bool = True) -> SwapModel:
        setting, width = self.setting, self.rows.values.shape[1]
        orderings = sorted({*setting.declared, *self.learnt})
        draws = self.density.sample(2000, rng)
        draws += self.rows.context[rng.integers(len(self.rows), size=len(draws))] @ self.slopes
        beyond = min(float(1 - in_order(draws, orderings).mean()), 0.5)
        rest = (np.full(width, 0.5), setting.wrong_centre, setting.wrong_scale, setting.scale)
        model = SwapModel(setting.scrambles.tolist(), self.density, self.slopes, orderings, beyond, *rest, [])
        return self._without_alike(model) if compare else model

    def _without_alike(self, model: SwapModel) -> SwapModel:
        """Of the scrambles that differ only by columns that can't be told apart, keep the simplest."""
        scrambles, step = self.setting.scrambles, max(1, len(self.rows) // 1000)
        terms, trust = model.log_terms(self.rows[::step])[: len(scrambles)], self.trust[::step]
        moves = np.array(
            [(self.rows.values[::step] != self.rows.values[::step, order]).any(axis=1) for order in scrambles]
        )
        weights = trust * moves
        confusion = (weights * expit(terms - np.maximum(terms[0], -1e300))).sum(axis=1) / (weights.sum(axis=1) + 1e-300)
        joined = np.eye(scrambles.shape[1], dtype=bool)
        for scramble in scrambles[(confusion > _MOST_CONFUSION) | self.rivals | ~moves.any(axis=1)]:
            joined[np.arange(len(scramble)), scramble] = True
        count, kind = connected_components(joined, directed=False)
        simplest = np.sort(np.unique(kind[scrambles], axis=0, return_index=True)[1])
        alike = [np.flatnonzero(kind == index).tolist() for index in range(count) if (kind == index).sum() > 1]
        return replace(model, scrambles=scrambles[simplest].tolist(), alike=alike)


def _orderings(values: Floats) -> list[tuple[int, int]]:
    """The pairs (low, high) whose gap has an edge at zero.

    Where a gap is merely positive as a rule, the smallest gaps go both ways about evenly. Under an ordering, they go
    the wrong way no more often than the large ones do.
    """
    found = []
    for one, other in combinations(range(values.shape[1]), 2):
        gaps = values[:, other] - values[:, one]
        pair, gaps = (
            ((one, other), gaps[gaps != 0])
            if (gaps > 0).sum() >= (gaps < 0).sum()
            else ((other, one), -gaps[gaps != 0])
        )
        if len(gaps) >= 60:
            size = max(30, len(gaps) // 50)
            overall, smallest = (
                (gaps < 0).mean(),
                (gaps[np.abs(gaps) <= np.partition(np.abs(gaps), size)[size]] < 0).mean(),
            )
            if overall < 0.36 and smallest < min(0.4, overall + 0.03 + 2 * np.sqrt(overall / size)):
                found.append(pair)
    return found
