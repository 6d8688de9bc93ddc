"""A few misplaced labels leave no floor, but they fit each other's rows, which outliers don't.

Take the k pairs that fit worst, and assign their labels anew among their rows. If label j is an outlier, the other
suspect rows suit it no better than any rows do, so with L the likelihood ratio,

    e_j = L(its new row, j) / ((k − 1) × the mean of L over decoy rows)

has a mean of at most 1. The product of such e-values exceeds 1 / α with a chance of at most α (Vovk and Wang, 2021).
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import logsumexp

from ebops.matching.likelihood import Likelihood
from ebops.numerics.arrays import Floats, Ints, sample_rows

_MOST_SUSPECTS = 16_384
_MOST_PROBES = 48  # the suspects' labels that are tried
_MOST_PAIRS = 400_000
_DECOYS = 500
_FEW_FIT = 0.2  # if no more of the pairs fit, they do so by chance, and don't show how well a sound one would
_OUTLIER_SHARE = 0.25  # of the suspects, who may be honest outliers without sinking the rest
_STRONGEST = np.log(400)  # one label's evidence, so that it takes two
_LEAST_GAIN = np.log(20)  # of the new row over the one that the label is on
_SOUND_QUANTILE = 0.01  # and the new pair must fit as well as all but this share of the standing ones
_MOST_SUSPECTED_SHARE = 0.7  # of the pairs, which leaves others to serve as decoys
_FEWEST_PROBES = 8
_TRIAL_DECAY = 1.5  # the i-th set of suspects weighs 1 / i to this power in the mean of the e-values


@dataclass(frozen=True, eq=False)
class Exchange:
    evidence: float  # the log of an e-value
    rows: Ints  # whose labels found a better row


def find_exchanges(likelihood: Likelihood, rows: Ints, own: Floats, rng: np.random.Generator) -> Exchange:
    """`own` is the log ratio of the label that stands on each of `rows`, which are all distinct pairs."""
    sides, misfits = likelihood.sides, int((own < 0).sum())
    suspects, bare = np.argsort(own, kind="stable"), np.flatnonzero(sides.usable_rows & (sides.own < 0))
    # Among more suspects than its own typical ratio, a true partner doesn't stand out.
    fitting = own[own > 0]
    typical = np.median(fitting) if len(fitting) > _FEW_FIT * len(own) else np.inf
    # Of two exchanged labels, one may fit its wrong row by luck.
    wanted = max(2 * misfits - 1, 2) if misfits else 0
    most = min(wanted, _MOST_SUSPECTED_SHARE * len(rows), _MOST_SUSPECTS, np.exp(min(typical, 20)))
    sizes = [size for size in (2, 3, 4, *(2**power for power in range(3, 15))) if size <= most]
    if not sizes:
        return Exchange(-np.inf, rows[:0])
    # A shuffle's labels are found where the suspects are about as many as they. Larger sizes only cost time.
    sizes = [size for size in sizes if size <= _MOST_PROBES or size > sizes[-1] / 4]
    bare = bare[sample_rows(len(bare), _MOST_SUSPECTS, rng)]
    count = min(sizes[-1], _MOST_PROBES, max(_FEWEST_PROBES, _MOST_PAIRS // (sizes[-1] + len(bare) + _DECOYS)))
    probes, others = suspects[:count], rows[suspects[count:]]
    takers = np.concatenate([rows[suspects[: sizes[-1]]], bare])
    decoys = np.setdiff1d(others[sample_rows(len(others), _DECOYS, rng)], takers, assume_unique=True)
    everyone, labels = np.concatenate([takers, decoys]), sides.own[rows[probes]]
    ratios = likelihood.log_ratio(np.tile(everyone, count), np.repeat(labels, len(everyone))).reshape(count, -1)
    ratios, decoy_ratios = ratios[:, : len(takers)], np.sort(ratios[:, len(takers) :], axis=1)
    ratios[np.arange(count), np.arange(count)] = -np.inf
    needed = np.maximum(own[probes] + _LEAST_GAIN, np.quantile(fitting, _SOUND_QUANTILE) if len(fitting) else 0)
    trials = [np.arange(size) for size in sizes]
    trials += [np.r_[:size, sizes[-1] : len(takers)] for size in sizes[::2] if len(bare)]
    tests = []
    for columns in trials:
        size = min(count, int((columns < sizes[-1]).sum()))
        tests.append(_e_values(ratios[:size, columns], decoy_ratios[:size], needed[:size]))
    weights = 1 / np.arange(1, len(tests) + 1) ** _TRIAL_DECAY
    best = max(tests, key=np.sum)
    total = logsumexp([test.sum() for test in tests], b=weights / weights.sum())
    return Exchange(float(total), rows[probes[: len(best)][best > 0]])


def _e_values(ratios: Floats, decoys: Floats, needed: Floats) -> Floats:
    """The log e-value of each label, given its log ratios with the suspect rows and, ascending, with the decoys."""
    labels, chosen = linear_sum_assignment(np.maximum(ratios, 0), maximize=True)
    best, rivals = ratios[labels, chosen], ratios.shape[1] - 1
    chance = np.maximum(logsumexp(decoys, axis=1) - np.log(decoys.shape[1]), 0)
    # Outliers crowd in the tails, where decoys are few. The runner-up shows how dense the suspects are near a label.
    runner_up = np.where(np.arange(ratios.shape[1]) == chosen[:, None], -np.inf, ratios).max(axis=1)
    reach = ((decoys >= runner_up[:, None]).sum(axis=1) + 0.5) / decoys.shape[1]
    crowding = np.maximum(np.log(rivals), np.minimum(-np.log(reach), np.maximum(runner_up - chance, 0)))
    gains = np.where(best >= needed, np.minimum(best - chance - crowding, _STRONGEST), -np.inf)
    return np.logaddexp(np.log(_OUTLIER_SHARE), np.log1p(-_OUTLIER_SHARE) + gains)
