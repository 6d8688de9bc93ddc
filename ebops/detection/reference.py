"""With a reference, the null is that the batch's pairs are like its pairs.

Both are ranked under a relation fitted to the reference, whose own rows are ranked out of fold. If the batch is like
the reference, the two sets of ranks are exchangeable, and a permutation test is exact. A shuffle changes no column's
distribution, so drift can be tested apart from it. A batch that has drifted may have a weaker relation by nature, and
counts as shuffled only if none is left.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import kolmogorov, ndtr, ndtri

from ebops.detection.floor import EDGES, fit_floor
from ebops.numerics.arrays import Floats

_DRIFT_LEVEL = 0.15  # calling a batch drifted by mistake costs only power
_COMPARED_ROWS = 20_000
_DRAWS = 20_000
_SOUGHT_SHARE = 0.1  # the shuffle that the first statistic is most powerful against
_LEAST_LOSS = 0.02  # of the relation's strength, below which a difference is no fault however sure it is
_WHOLE_LOSS = 0.4  # a smaller loss in the best ranks alone is what more noise would give
_KEPT_UNDER_DRIFT = 0.5  # of the relation's strength
_Z_95 = 1.96  # the normal quantile of a 95% interval
_USUAL_FLOOR_EVIDENCE = 1  # the log Bayes factor above which the reference counts as having a floor


@dataclass(frozen=True, eq=False)
class Comparison:
    p_value: float
    share: float  # of the relation's strength that the batch has lost, with its 95% interval
    low: float
    high: float
    has_power: bool  # whether a whole shuffle would have shown
    drifted: bool
    usual_floor: float  # the floor that the reference has too, and that is therefore normal


def compare_ranks(
    ranks: Floats, trusted: Floats, rate: float, rng: np.random.Generator, *, drifted: bool, related: bool
) -> Comparison:
    """`related` tells whether the batch shows a relation of its own, under any fit.

    A shuffle of a share ε takes the mean rank's distance from ½ down to 1 − ε times what it was.
    """
    strength, usual = 0.5 - ranks.mean(), 0.5 - trusted.mean()
    variance, usual_variance = (max(part.var(), 1 / 12 / len(part)) / len(part) for part in (ranks, trusted))
    share = 1 - strength / usual
    margin = _Z_95 * np.sqrt(variance + (1 - share) ** 2 * usual_variance) / usual
    kept = _KEPT_UNDER_DRIFT if drifted else 1
    noise = np.sqrt(1 / 12 / len(ranks) + kept**2 * usual_variance)
    if drifted:
        p_value = 1.0 if related else float(ndtr((strength - kept * usual) / noise))
    else:
        p_value = _permutation_p(ranks, trusted, rng, wholly=share > _WHOLE_LOSS) if share > _LEAST_LOSS else 1.0
    low, share, high = np.clip([share - margin, share, share + margin], 0, 1)
    floor, has_power = fit_floor(trusted), bool(kept * usual / noise > -ndtri(rate))
    return Comparison(
        p_value, share, low, high, has_power, drifted, floor.share if floor.evidence > _USUAL_FLOOR_EVIDENCE else 0.0
    )


def has_drifted(batch: Floats, reference: Floats) -> bool:
    """Whether any column's distribution differs, by Kolmogorov and Smirnov's test. Empty cells count as one value."""
    p_values = []
    for columns in zip(batch.T, reference.T, strict=True):
        one, other = (np.sort(np.nan_to_num(c[:: max(1, len(c) // _COMPARED_ROWS)], nan=np.inf)) for c in columns)
        both = np.concatenate([one, other])
        gap = np.abs(
            np.searchsorted(one, both, "right") / len(one) - np.searchsorted(other, both, "right") / len(other)
        )
        p_values.append(kolmogorov(gap.max() * np.sqrt(len(one) * len(other) / len(both))))
    return min(p_values) * len(p_values) < _DRIFT_LEVEL


def _permutation_p(ranks: Floats, trusted: Floats, rng: np.random.Generator, *, wholly: bool) -> float:
    """Of the summed doubt, which weighs the worst ranks. If the batch may be `wholly` shuffled, all ranks count."""
    edges, both = np.concatenate([[0], EDGES, [1]]), np.concatenate([ranks, trusted])
    middles, floor = (edges[1:] + edges[:-1]) / 2, fit_floor(both)
    doubt = floor.doubt(middles, _SOUGHT_SHARE)
    scores = np.column_stack([doubt, np.log(doubt)][: 1 + wholly])
    seen, pooled = np.histogram(ranks, edges)[0], np.histogram(both, edges)[0]
    draws = rng.multivariate_hypergeometric(pooled, len(ranks), _DRAWS) @ scores
    centre, spread = draws.mean(axis=0), draws.std(axis=0) + 1e-12
    null, statistic = ((draws - centre) / spread).max(axis=1), ((seen @ scores - centre) / spread).max()
    beyond = int((null >= statistic - 1e-9).sum())
    # Past the last draw, the normal tail carries on from it.
    return (beyond + 1) / (_DRAWS + 1) * (1.0 if beyond else float(ndtr(-statistic) / ndtr(-null.max())))
