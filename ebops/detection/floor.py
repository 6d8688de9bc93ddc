"""A fault leaves a flat floor, where honest misfit fades.

Give each row a rank u in (0, 1), small where it fits well, such that a damaged row's is uniform. Sound rows grow
rarer towards u = 1, and so the ranks have the density

    ε + (1 − ε) g(u),    g(u) ∝ exp(−c t(u)^k),

where ε is the damaged share and t stretches the ranks as a normal or an exponential tail would. The likelihood is
averaged over a grid of t, c and k, so that no one shape of tail is assumed.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import betaincinv, logsumexp, ndtri

from ebops.numerics.arrays import Floats

# The best-fitting rows say nothing about the floor, and outliers pile up at the very worst ranks.
EDGES = np.array([0.02, 0.04, 0.07, 0.11, 0.16, 0.22, 0.29, 0.36, 0.44, 0.52, 0.6, 0.68, 0.76, 0.84, 0.9, 0.95])
WILD_SHARE = 0.01  # a floor this low counts as wild values, not as a fault
_SHARES = np.concatenate([[0], np.geomspace(2e-5, WILD_SHARE, 22), np.geomspace(0.012, 0.99, 50)])
_DISPERSION = 0.02  # no shape is exact: a bin's count may miss it by √0.02 = 14%, however many rows there are
_TWO_POPULATIONS = 0.0025  # the prior chance that some sound rows follow a much weaker relation than the rest
_USUAL_SPIKE = 10  # times the density of the first bin, in the best ranks before it
_MOST_SPIKE_COST = 6  # in nats
_SLOW_FADE = 0.05  # a curve with this share of its rows in the last four bins has hardly faded
_TAILS = (0.05, 0.25, 0.5, 0.75, 0.9)  # where the windows start whose density bounds the floor
# The Bayes factor must exceed this over the false alarm rate. It is below 1 because the null already allows a floor of
# wild values and loose counts; `benchmarks/real_tables.py` measures the rate that results.
_EVIDENCE_SCALE = 0.03


@dataclass(frozen=True, eq=False)
class Floor:
    evidence: float  # the log Bayes factor for a floor above `WILD_SHARE`
    share: float  # ε, with its 95% interval
    low: float
    high: float  # this end rests on no shape at all
    sound: Floats  # (1 − ε) g(u) in each bin, the one below `EDGES` first

    def is_found(self, false_alarm_rate: float) -> bool:
        return self.evidence > max(np.log(_EVIDENCE_SCALE / false_alarm_rate), 1)

    def doubt(self, ranks: Floats, share: float | None = None) -> Floats:
        """The chance that a row with each rank is damaged: the floor's part of the density there."""
        share, middles = self.share if share is None else share, (EDGES + np.append(0, EDGES[:-1])) / 2
        return share / (share + np.exp(np.interp(ranks, middles, np.log(self.sound + 1e-12))))


def fit_floor(ranks: Floats, *, by_words: bool = False) -> Floor:
    """A relation `by_words` knows when a text tells it nothing, so its sound rows hardly ever rank at random."""
    counts, widths, (shapes, shape_prior) = np.histogram(ranks, EDGES)[0], np.diff(EDGES), _shapes()
    floors = len(ranks) * _SHARES[:, None, None] * widths
    sound = np.maximum(counts.sum() - floors.sum(axis=2, keepdims=True), 0.3) * shapes  # (shares, shapes, bins)
    means, size = floors + sound + 1e-9, 1 / _DISPERSION
    joint = np.log(means / (means + size)) @ counts + size * np.log(size / (means + size)).sum(axis=2) + shape_prior
    joint -= (1 + by_words) * _spike_cost((ranks < EDGES[0]).sum(), floors, sound)
    likelihood, wild = logsumexp(joint, axis=1), _SHARES <= WILD_SHARE * 1.001
    prior = np.gradient(_SHARES) / (_SHARES + 0.05)
    null_prior = np.gradient(_SHARES)[wild] + WILD_SHARE / 4 * (_SHARES[wild] == 0)
    evidence = logsumexp(likelihood[~wild], b=prior[~wild] / prior[~wild].sum())
    evidence -= logsumexp(likelihood[wild], b=null_prior / null_prior.sum())
    posterior = np.exp(likelihood - likelihood.max()) * prior
    low, share, high = np.interp([0.025, 0.5, 0.975], (posterior.cumsum() - posterior / 2) / posterior.sum(), _SHARES)
    at = np.abs(_SHARES - share).argmin()
    density = np.exp(joint[at] - likelihood[at]) @ sound[at] / widths / len(ranks)
    best = max((ranks < EDGES[0]).mean() / EDGES[0] - share, density[0])
    bound = highest_floor(ranks)
    return Floor(
        float(evidence), min(share, bound), min(low, bound), max(bound, min(high, share)), np.append(best, density)
    )


def _spike_cost(best_rows: int, floors: Floats, sound: Floats) -> Floats:
    """The log prior odds against a curve that hardly fades, where most rows fit far better than it ever would.

    Without this, a flat floor under a razor-sharp relation could pass for sound rows with no relation at all.
    """
    spike = max(best_rows, 1) / EDGES[0] / ((sound + floors)[..., 0] / (EDGES[1] - EDGES[0]) + 1)
    is_slow = sound[..., -4:].sum(axis=2) > _SLOW_FADE * sound.sum(axis=2)
    return np.clip(2 * np.log(spike / _USUAL_SPIKE), 0, _MOST_SPIKE_COST) * is_slow


def highest_floor(ranks: Floats) -> float:
    """A 95% upper bound on ε, whatever the sound rows do: no stretch of ranks can be emptier than the floor."""
    starts, level = np.array(_TAILS), 1 - 0.05 / len(_TAILS)
    counts = (ranks > starts[:, None]).sum(axis=1)
    shares = np.where(counts < len(ranks), betaincinv(counts + 1, np.maximum(len(ranks) - counts, 1), level), 1)
    return float(min(1, (shares / (1 - starts)).min()))


@cache
def _shapes() -> tuple[Floats, Floats]:
    """The shapes of g as each bin's share (shapes, bins), and their log prior."""
    points = EDGES[:-1, None] + np.diff(EDGES)[:, None] * np.array([1, 3, 5]) / 6
    normal = (ndtri(points) - ndtri(0.01)) / (ndtri(EDGES[-1]) - ndtri(0.01))
    exponential = np.log1p(-points) / np.log1p(-EDGES[-1])
    curves = [normal**k for k in (0.7, 1, 1.4, 2, 3, 4.5)] + [exponential**k for k in (0.25, 0.4, 0.6, 1, 1.6)]
    logs = -np.geomspace(0.3, 300, 22)[:, None, None, None] * np.array(curves)
    single = _normalised(np.exp(logs - logs.max(axis=(2, 3), keepdims=True)).mean(axis=3) * np.diff(EDGES))
    steep, slow = single[12::4, [1, 6]].reshape(-1, 1, len(points)), single[4:11:2, [3, 5, 10]].reshape(-1, len(points))
    mixed = np.concatenate([((1 - share) * steep + share * slow).reshape(-1, len(points)) for share in (0.4, 0.8)])
    single = single.reshape(-1, len(points))
    prior = np.repeat([(1 - _TWO_POPULATIONS) / len(single), _TWO_POPULATIONS / len(mixed)], [len(single), len(mixed)])
    return np.vstack([single, mixed]), np.log(prior)


def _normalised(masses: Floats) -> Floats:
    return masses / masses.sum(axis=-1, keepdims=True)
