"""Whether dissent from a score is honest misfit, which fades as the score grows surer, or a fault, which doesn't.

A row dissents if the score prefers its repair. A scramble strikes a share ε of the rows whatever the score's
confidence g, so at the confidence rank u in (0, 1) the rate of dissent is

    ε + (1 − 2ε) h(u),  with the honest rate h(u) = max(½ exp(−c uᵏ), σ(−1.5 g)).

The likelihood is binomial, and is averaged over grids of ε, c and k. The score may be wrong by any amount, but a curve
is less probable beforehand the further it lies above the score's own forecast σ(−g).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit, logit, logsumexp, softmax

from ebops.numerics.arrays import Floats, Ints

LEVELS = 256  # of confidence, evenly spaced in log(1 + g)
_MOST_CONFIDENCE = 20.0
RULE_WEIGHT = 5.0  # what a broken rule usually adds to a confidence
_GUESSING = 1.0  # below this confidence, any rate of dissent is honest
_SURE = 12.0  # beyond this confidence, rows differ only in how far out in the tails they lie, and share one rank
_CONFIDENCES = np.expm1((np.arange(LEVELS) + 0.5) / LEVELS * np.log1p(_MOST_CONFIDENCE))
_RANK_EDGES = np.concatenate([np.geomspace(0.002, 0.1, 10)[:-1], np.linspace(0.1, 1, 19)[:-1]])
_DECAYS, _SHAPES = (
    grid.ravel() for grid in np.meshgrid(np.r_[0, 0.1, np.geomspace(0.25, 100, 34)], [0.3, 0.6, 1.0, 1.6])
)
# Near misses of a declared ordering: a few wrong cells, which break it mostly where the gap is small.
_MISS_RATES, _MISS_DECAYS = (grid.ravel() for grid in np.meshgrid(np.geomspace(0.005, 0.3, 10), [3, 4, 6, 9, 14]))
_CONSTANT_RATES = (0.99, 0.95, 0.85, 0.75, 0.62, 0)  # a score may be plain wrong about some rows, or quite right
_SHARES = 48  # points on the grid of ε
_MOST_DISSENT = 1000  # more rows than this would test the curves' exact shapes, which is not the question

_ODDS_OF_A_CLEAN_RULE = 12.0  # that nothing but a scramble breaks a declared ordering
# The log prior that a curve loses for each nat above the forecast, by the number of dissenting rows. One row that the
# score was sure of may be a quirk of its tails; several are less and less likely to be.
_EXCESS_COSTS = (1, 8), (0.7, 1.5)
_FORECAST = 1.5  # the honest rate is at least σ(−1.5 g): a score may understate what it knows, but not by more


@dataclass(frozen=True, eq=False)
class Floor:
    log_bayes: float  # for a floor against none
    share: float  # ε if there is a floor: its posterior mean, and a 95% interval
    low: float
    high: float
    evidence: Floats  # (LEVELS,): log((1 − h) / h), what a row's side is worth at each confidence


def level_of(confidence: Floats) -> Ints:
    return np.minimum(np.log1p(confidence) / np.log1p(_MOST_CONFIDENCE) * LEVELS, LEVELS - 1).astype(np.intp)


def fit_floor(tally: Floats, past: Floats | None = None, *, is_ruled: bool = False) -> Floor:
    """`tally` (2, LEVELS) counts the dissenting rows and the agreeing ones at each confidence.

    `past` counts those of a reference or of the batch that the score was fitted to. It shares the honest rate, and
    has a floor of its own. A fault `is_ruled` if it moves a column of a declared ordering.
    """
    past = np.zeros_like(tally) if past is None else past
    rows, both = tally.sum(), (tally + past).sum(axis=0) + 1e-12
    ranks = (np.cumsum(both) - both / 2) / both.sum()
    is_sure = _CONFIDENCES > _SURE
    ranks[is_sure] = 1 - both[is_sure].sum() / (2 * both.sum())
    bins = np.unique(np.digitize(ranks, _RANK_EDGES), return_inverse=True)[1]
    members = bins[:, None] == np.arange(bins.max() + 1)
    sizes = both @ members
    forecast = (both * expit(-_FORECAST * _CONFIDENCES)) @ members / sizes
    rank = (both * ranks) @ members / sizes
    curves = 0.5 * np.exp(-_DECAYS[:, None] * rank ** _SHAPES[:, None])
    if is_ruled:
        curves = np.vstack([curves, _MISS_RATES[:, None] * np.exp(-_MISS_DECAYS[:, None] * rank)])
    honest = np.maximum(np.vstack([curves, np.outer(_CONSTANT_RATES, np.ones(len(sizes)))]), forecast)  # (curves, bins)
    # A wrong cell breaks a rule as surely as a scramble does, so the rule's part of the confidence forecasts nothing.
    believed = (both * log_expit(-np.maximum(_CONFIDENCES - is_ruled * RULE_WEIGHT, 0))) @ members / sizes
    cost = np.interp(tally[0].sum(), *_EXCESS_COSTS)
    prior = -cost * np.maximum(np.log(honest) - believed, 0) @ sizes / sizes.sum()
    counted = members & (_CONFIDENCES > _GUESSING)[:, None]
    if past.any():
        _, earlier = _log_likelihoods(past @ counted, honest)
        prior += np.logaddexp(earlier[0], logsumexp(earlier[1:], axis=0) - np.log(_SHARES))
    shares, likelihoods = _log_likelihoods(tally @ counted, honest)
    joint = likelihoods + prior
    joint[1:, honest.min(axis=1) > 0.55] = -np.inf  # with a floor of 1 − ε, such a rate only mirrors another
    shares, spans = shares[1:], np.gradient(shares[1:])
    # Once scrambles are known to break a rule, they are likely all that does. That must not help to prove them.
    is_clean = np.arange(len(prior)) == len(prior) - 1
    posterior = softmax(joint[1:] + is_ruled * is_clean * np.log(_ODDS_OF_A_CLEAN_RULE * len(prior)))
    # The interval takes no side on which sizes of floor are likely: its low end has the prior that favours small
    # ones, and its high end a flat prior.
    by_share = posterior.sum(axis=1)
    low = np.interp(0.025, np.cumsum(by_share), shares)
    high = np.interp(0.975, np.cumsum(by_share * spans) / (by_share @ spans), shares + spans / 2)
    log_bayes = logsumexp(joint[1:]) - np.log(_SHARES) - logsumexp(joint[0])
    rates = np.maximum(posterior.sum(axis=0) @ honest, 1e-300)
    return Floor(float(log_bayes) * (rows > 0), float(by_share @ shares), low, min(high, 1), -logit(rates)[bins])


def _log_likelihoods(counts: Floats, honest: Floats) -> tuple[Floats, Floats]:
    """The grid of ε, with 0 first, and the log likelihood of `counts` (2, bins) for each ε and curve."""
    counts = counts * min(1, _MOST_DISSENT / (counts.sum(axis=1).min() + 1e-12))
    edge = logit(0.5 / (counts.sum() + 2))
    shares = np.append(0, expit(np.linspace(edge, -edge, _SHARES)))
    rates = shares[:, None, None] + (1 - 2 * shares[:, None, None]) * honest
    return shares, np.log(rates) @ counts[0] + np.log1p(-rates) @ counts[1]
