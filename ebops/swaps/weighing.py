"""From one score's margins to the evidence for a fault, the damaged share, and each repair's probability."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit, logsumexp, softmax

from ebops.numerics.arrays import Floats, Ints
from ebops.numerics.em import run_em
from ebops.swaps.comparing import Pairs, Tally
from ebops.swaps.floor import Floor, fit_floor, level_of
from ebops.swaps.permutations import is_exchange, is_slide, moved_by
from ebops.swaps.rules import Orderings
from ebops.swaps.shares import prior_counts

_BREADTHS = np.array([0.1, 3.0, 100.0])  # how many faults a damaged batch may have: one, a few, or all there are
_LEAST_LOG_BAYES = 1.0  # for one fault to count among those of a batch that is known to be damaged
_UNDERSTATED_FROM = 3.0  # in nats: heavy tails and smoothed counts hold larger margins down, so those count double
_FEW_FAULTS = 60  # up to so many, a fault is tallied even where no row has it, for the sake of later batches
# Copies that dissent together may be a kind of row, which no score can rule out, and a mistake costs them all. So their
# evidence is limited, and falls with each e-fold of their number. Both are in nats.
_MOST_FOR_REPEATS, _REPEAT_COST = 13.0, 2.0
_BORROWED_ROWS = 20  # imaginary rows that lend a group the whole batch's share of damage


@dataclass(frozen=True, eq=False)
class Weighed:
    log_bayes: float  # for any fault against none
    candidates: Pairs
    controls: Pairs
    scrambled: Floats  # each candidate's chance of needing its repair, if the batch has a fault
    counts: tuple[float, float, float]  # of the damaged rows, with the ends of a 95% interval
    least_unseen: float  # the share of damage that would be seen, in the pair of columns where that is least
    tallies: dict[int, Floats]  # by fault


def weigh(
    candidates: Pairs,
    controls: Pairs,
    sources: Ints,
    names: np.ndarray,
    group: Ints,
    past: Mapping[int, Floats],
    declared: Orderings,
) -> Weighed:
    """Fit a floor for each fault. `names` and `group` are for each row of the batch, and `past` holds tallies."""
    own, against = (pd.Series(pairs.fault).groupby(pairs.fault).indices for pairs in (candidates, controls))
    faults, none = sorted({*own, *against}), np.empty(0, np.intp)
    # These show what could go unseen, so they get a floor even where no row dissents.
    exchanges = is_exchange(sources)
    probed = exchanges if exchanges.any() else ~is_slide(sources)
    is_ruled = moved_by(sources)[:, np.array(declared, np.intp).ravel()].sum(axis=1) > 0
    tallies = {
        fault: Tally.of(candidates[own.get(fault, none)], controls[against.get(fault, none)], names)
        for fault in faults
        if fault in own or probed[fault // 2] or len(faults) <= _FEW_FAULTS
    }
    floors = {
        fault: fit_floor(tally.counts, past.get(fault), is_ruled=bool(is_ruled[fault // 2]))
        for fault, tally in tallies.items()
        if tally.counts[0].any() or probed[fault // 2]
    }
    log_bayes, chances = _any_fault(
        np.array([floors[fault].log_bayes if fault in floors else -np.inf for fault in faults]),
        prior_counts(sources)[np.array(faults, np.intp) // 2],
    )
    scrambled, counts, unseen = np.zeros(len(candidates.row)), [], [1.0]
    for fault, chance in zip(faults, chances, strict=True):
        if floor := floors.get(fault):
            members, exposed = candidates[own.get(fault, none)], controls[against.get(fault, none)]
            scrambled[own.get(fault, none)] = chance * _needs_repair(members, exposed, group, floor, tallies[fault])
            is_there = chance > 0.5 and floor.log_bayes > _LEAST_LOG_BAYES
            unseen.append(0.0 if is_there else floor.high)
            if is_there or probed[fault // 2]:
                thinning = tallies[fault].thinning
                shares = [
                    floor.share * is_there,
                    floor.low * is_there * min(thinning, 1),
                    floor.high * max(thinning, 1),
                ]
                counts.append(max(exposed.weight.sum(), (members.margin > 0).sum()) * np.minimum(shares, 1))
    kept = {fault: tally.counts for fault, tally in tallies.items()}
    return Weighed(log_bayes, candidates, controls, scrambled, _total(np.reshape(counts, (-1, 3))), min(unseen), kept)


def _needs_repair(candidates: Pairs, controls: Pairs, group: Ints, floor: Floor, tally: Tally) -> Floats:
    """A move must pass twice: by the score's own odds, and by the odds that equally confident rows have earned."""
    confidence = np.abs(candidates.margin)
    forecast = np.maximum(confidence, 2 * confidence - _UNDERSTATED_FROM)
    evidence = np.sign(candidates.margin) * np.minimum(forecast, floor.evidence[level_of(confidence)])
    repeated = np.minimum(evidence, _MOST_FOR_REPEATS) - _REPEAT_COST * np.log(tally.repeats)
    evidence = np.where(tally.repeats > 1, repeated, evidence)
    shares = _shares_by_group(evidence, group[candidates.row], group[controls.row], controls.weight, floor.share)
    return expit(evidence + logit(shares))


def _any_fault(log_bayes: Floats, prior: Floats) -> tuple[float, Floats]:
    """The log Bayes factor for at least one of the faults, and each one's chance of being there if any is.

    Fault f is there with the probability q = min(½, b × its share of `prior`), for a breadth b. The factor is
    (Π (1 − q + q Bf) − Π (1 − q)) / (1 − Π (1 − q)), averaged over b, so it pays for all that were tried.
    """
    if not np.isfinite(log_bayes).any():
        return -np.inf, np.zeros(len(prior))
    chances = np.minimum(np.outer(_BREADTHS, prior / prior.sum()), 0.5)
    odds = np.maximum(logit(chances) + log_bayes, -500)
    gains, none = np.logaddexp(0, odds).sum(axis=1), np.log1p(-chances).sum(axis=1)
    some = -np.expm1(-gains)
    factors = none + gains + np.log(some) - np.log(-np.expm1(none))
    return float(logsumexp(factors) - np.log(len(factors))), softmax(factors) @ (expit(odds) / some[:, None])


def _shares_by_group(evidence: Floats, group: Ints, exposed: Ints, weights: Floats, usual: float) -> Floats:
    """For each candidate, the share of its group's rows that have the fault, by EM from the batch's `usual` share."""
    count = max(group.max(initial=0), exposed.max(initial=0)) + 1
    if count == 1:
        return np.full(len(group), usual)
    sizes = np.maximum(np.bincount(exposed, weights, count), np.bincount(group, minlength=count))

    def step(shares: Floats) -> tuple[Floats, float]:
        damaged = np.bincount(group, expit(evidence + logit(shares[group])), count)
        likelihood = np.logaddexp(np.log1p(-shares[group]), np.log(shares[group]) + evidence).sum()
        return (damaged + _BORROWED_ROWS * usual) / (sizes + _BORROWED_ROWS), float(likelihood)

    return run_em(step, np.full(count, usual), tolerance=0.01, most_steps=30)[0][group]


def _total(counts: Floats) -> tuple[float, float, float]:
    """The sum of independent estimates, each with the ends of its interval, (faults, 3)."""
    total = counts[:, 0].sum()
    below, above = np.linalg.norm(counts[:, 1:] - counts[:, :1], axis=0)
    return float(total), float(total - below), float(total + above)
