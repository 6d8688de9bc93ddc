"""One-to-one probabilities for the candidates, under rates of damage that are learnt along the way.

Leaving a row or a label single weighs 1. By counting the matchings of each size, a pair then weighs its likelihood
ratio × pairs / (single rows × single labels), with those three counts at their expected values.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from ebops.matching.decoys import share_genuine
from ebops.matching.likelihood import Candidates, Exact, Likelihood
from ebops.matching.sides import Sides
from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.numerics.assignment import Graph
from ebops.numerics.em import run_em
from ebops.numerics.sampling import marginals

_ODD_SHARE = 0.3  # of the labels that misfit, EM starts by taking so many for outliers, and two thirds as many for lost
_ROUGH_SWEEPS = 32
_FEWEST = 0.02  # the count that stands for "none seen"
_FEWEST_ROUNDS = 3  # of EM for the rates; each samples the posterior roughly
_LOGIT_TOLERANCE = 0.03
_COUNT_TOLERANCE = 0.01  # for the log of the number of moves
_AFFORDABLE_VISITS = 2_000_000  # to rows by the sampler, and to pairs by the rounds of EM
_LARGE_TABLE = 20_000  # above so many rows, a label with less doubt than `_SETTLED` stays, and no other is sought
_SETTLED = 1e-4
_PROBED_PAIRS = 20_000
_WIDEST_LOG_ODDS = 25.0
_HIGHEST_FIRST_OVERLAP = 0.99
_MOST_ROUNDS = 20
_FEWEST_SWEEPS, _MOST_SWEEPS = 120, 4000


@dataclass(frozen=True, eq=False)
class Posterior:
    """Pairs, and what else may be the case with each row."""

    rows: Ints
    labels: Ints
    probability: Floats
    odd: Floats  # the row's label is its own, but is an outlier
    unseen: Floats  # the row's label is somewhere among those too far off to be candidates

    def matched(self) -> Floats:
        return np.bincount(self.rows, self.probability, len(self.odd)).astype(float)

    def with_part(self, part: "Posterior", rows: Ints, labels: Ints) -> "Posterior":
        """This posterior joined with one for other `rows` and `labels`, which numbers them by their place there."""
        odd, unseen = self.odd.copy(), self.unseen.copy()
        odd[rows], unseen[rows] = part.odd, part.unseen
        possible = part.probability > 0
        return Posterior(
            np.concatenate([self.rows, rows[part.rows[possible]]]),
            np.concatenate([self.labels, labels[part.labels[possible]]]),
            np.concatenate([self.probability, part.probability[possible]]),
            odd,
            unseen,
        )


def join_tables(
    likelihood: Likelihood, overlap: float, rng: np.random.Generator, *, learn: bool, decoys: bool
) -> tuple[Posterior, float]:
    """The posterior for two tables, and their overlap: the one given, or with `learn` an estimate.

    `decoys` is for a relation that was learnt from these tables' own links, and so has learnt `overlap` already.
    """
    candidates, label_count = likelihood.candidates(), len(likelihood.sides.labels)
    smaller, rounds = min(len(candidates.missed), label_count), _affordable_rounds(candidates) * learn
    if learn and not decoys:
        overlap, rounds = _overlap_row_by_row(candidates, label_count), max(rounds, _FEWEST_ROUNDS)

    def step(overlap: float) -> tuple[float, float]:
        rough = weigh_two_tables(candidates, label_count, overlap, rng)
        overlap = next_overlap(overlap, (rough.matched() + rough.unseen).sum() / smaller, smaller)
        return overlap, _logit(overlap)

    overlap = run_em(step, overlap, tolerance=_LOGIT_TOLERANCE, most_steps=rounds)[0]
    posterior = weigh_two_tables(candidates, label_count, overlap, rng, _sweeps(candidates))
    return _checked_by_decoys(posterior, candidates, likelihood.sides) if decoys else posterior, overlap


def _overlap_row_by_row(candidates: Candidates, label_count: int) -> float:
    """The likeliest overlap if rows didn't compete: a row's ratio for having a partner is its mean over all labels."""
    count = len(candidates.missed)
    ratios = np.bincount(candidates.rows, np.exp(np.minimum(candidates.log_ratio, 300)), count) / label_count
    partnered = 1 - misfit_probability(np.log(ratios + candidates.missed + 1e-300))
    return float(min(partnered.sum() / min(count, label_count), _HIGHEST_FIRST_OVERLAP))


def weigh_two_tables(
    candidates: Candidates, label_count: int, overlap: float, rng: np.random.Generator, sweeps: int = _ROUGH_SWEEPS
) -> Posterior:
    """The posterior when the share `overlap` of the smaller table has a partner."""
    count = len(candidates.missed)
    pairs = max(overlap * min(count, label_count), _FEWEST)
    far = pairs * candidates.missed
    single_rows, single_labels = max(count - pairs, 0) + 0.1 + far, max(label_count - pairs, 0) + 0.1 + far.mean()
    log_weights = candidates.log_ratio + np.log(pairs / (single_rows * single_labels))[candidates.rows]
    probability = marginals(Graph(candidates.starts, candidates.labels, log_weights, label_count), sweeps, rng)
    single = 1 - np.bincount(candidates.rows, probability, count)
    return Posterior(candidates.rows, candidates.labels, probability, np.zeros(count), single * far / single_rows)


def next_overlap(overlap: float, seen: float, smaller: int) -> float:
    """An EM step from `overlap` towards the share `seen`, half as long again because EM creeps near 0 and 1."""
    limit = np.log(2 * smaller + 1)
    start, end = (np.clip(_logit(share), -limit, limit) for share in (overlap, seen))
    return float(1 / (1 + np.exp(-np.clip(end + 0.5 * np.clip(end - start, -1, 1), -limit, limit))))


@dataclass(frozen=True)
class _Counts:
    """The expected numbers of rows of each kind in one table."""

    odd: float  # labelled rows whose own label is an outlier
    moved: float  # labelled rows whose label stands on another row
    strayed: float  # unlabeled rows whose label stands on another row
    lost: float  # labelled rows whose label is not in the table


class _Table(NamedTuple):
    candidates: Candidates
    own: Ints
    own_ratio: Floats
    label_count: int
    settled: int  # further rows, whose labels are surely their own


def reorder_table(likelihood: Likelihood, rng: np.random.Generator, *, decoys: bool) -> tuple[Posterior, Bools]:
    """The posterior for one table, where the standing pairing is the prior, and the rows whose own label fits."""
    sides = likelihood.sides
    labelled, count = np.flatnonzero(sides.own >= 0), len(sides.own)
    own_ratio, looseness = np.zeros(count), np.ones(len(sides.labels))
    own_ratio[labelled] = likelihood.log_ratio(labelled, sides.own[labelled])
    doubt = misfit_probability(own_ratio[labelled])
    settled = (doubt < _SETTLED) & (count > _LARGE_TABLE)
    looseness[sides.own[labelled]] = np.where(settled, 0, np.maximum(doubt, 1e-12))
    candidates, fits = likelihood.candidates(looseness), (sides.own >= 0) & (looseness[sides.own] < 0.5)

    # Only the rows and labels that are in some candidate pair are weighed.
    rows, labels = np.flatnonzero(np.append(looseness, 1)[sides.own]), np.flatnonzero(looseness)
    rows = np.union1d(rows, candidates.rows) if len(rows) < count else rows
    labels = np.union1d(labels, candidates.labels) if len(labels) < len(looseness) else labels
    rest = np.setdiff1d(labelled, rows, assume_unique=True)
    whole = Posterior(rest, sides.own[rest], np.ones(len(rest)), np.zeros(count), np.zeros(count))
    if not len(rows) or not len(labels):
        return whole, fits
    part = rows.searchsorted(candidates.rows), labels.searchsorted(candidates.labels)
    candidates, sides = Candidates(*part, candidates.log_ratio, candidates.missed[rows]), sides.select(rows, labels)
    table = _Table(candidates, sides.own, own_ratio[rows], len(labels), len(rest))

    def step(counts: _Counts) -> tuple[_Counts, float]:
        counts = _weigh_one_table(table, counts, rng, _ROUGH_SWEEPS)[1]
        return counts, float(np.log(max(counts.moved + counts.strayed, 0) + 5))

    misfits, odd = doubt.sum(), min(likelihood.odd_share, _ODD_SHARE) if isinstance(likelihood, Exact) else _ODD_SHARE
    strayed = min(0.1 * misfits + len(looseness) - len(labelled), 0.5 * (count - len(labelled)))
    counts, rounds = (
        _Counts(odd * misfits, (1 - 5 / 3 * odd) * misfits, strayed, 2 / 3 * odd * misfits),
        _affordable_rounds(candidates),
    )
    counts = run_em(step, counts, tolerance=_COUNT_TOLERANCE, most_steps=max(_FEWEST_ROUNDS, rounds))[0]
    posterior = _weigh_one_table(table, counts, rng, _sweeps(candidates))[0]
    return whole.with_part(
        _checked_by_decoys(posterior, candidates, sides) if decoys else posterior, rows, labels
    ), fits


def _checked_by_decoys(posterior: Posterior, candidates: Candidates, sides: Sides) -> Posterior:
    """What the decoys take from a move is left in doubt: the row's label may be anywhere."""
    genuine = share_genuine(candidates, posterior.probability, len(sides.labels))
    taken = np.where(posterior.labels == sides.own[posterior.rows], 0, posterior.probability * (1 - genuine))
    unseen = posterior.unseen + np.bincount(posterior.rows, taken, len(posterior.unseen))
    return replace(posterior, probability=posterior.probability - taken, unseen=unseen)


def misfit_probability(log_ratio: Floats) -> Floats:
    """For standing pairs with these ratios, the chance that each label says nothing about its row.

    That is ε / (ε + (1 − ε) L), for the share ε that maximises Σ log(ε + (1 − ε) L),
    with one imaginary sound pair and half an unsound one.
    """
    ratio = np.exp(np.clip(log_ratio, -300, 300))
    probes = ratio[:: max(1, len(ratio) // _PROBED_PAIRS)]
    # The misfits are all counted, since a sample could miss a few. Each probe that fits stands for several.
    misfits, fitting = ratio[ratio < 1], probes[probes >= 1]
    weights = np.append(
        np.ones(len(misfits)), np.full(len(fitting), (len(ratio) - len(misfits)) / max(len(fitting), 1))
    )
    ratios = np.append(misfits, fitting)

    def slope(log_odds: float) -> float:
        share = expit(log_odds)
        return float(
            weights @ ((1 - ratios) / (share + (1 - share) * ratios)) * share * (1 - share) + 0.5 - 1.5 * share
        )

    share = expit(brentq(slope, -_WIDEST_LOG_ODDS, _WIDEST_LOG_ODDS, xtol=1e-6))
    return share / (share + (1 - share) * ratio)


def _weigh_one_table(
    table: _Table, counts: _Counts, rng: np.random.Generator, sweeps: int
) -> tuple[Posterior, _Counts]:
    """The posterior under these `counts`, and the counts that it implies in turn."""
    candidates, own, own_ratio, label_count, settled = table
    has_label = own >= 0
    labelled, bare = int(has_label.sum()), int((~has_label).sum())
    odd, moved, strayed, lost = (max(count, _FEWEST) for count in vars(counts).values())
    loose, sound = moved + lost, max(labelled + settled - odd - moved - lost, _FEWEST)
    far = np.where(has_label, moved, strayed) * candidates.missed
    single_rows = np.where(has_label, lost, max(bare - strayed, 0.5)) + far
    far_share = candidates.missed.mean()
    single_labels = max(lost - strayed + label_count - labelled, _FEWEST) + (moved + strayed) * far_share
    # A label that stays must outweigh its row and itself both going single.
    staying = np.logaddexp(np.log(sound) + own_ratio, np.log(odd))
    moving = np.log(np.where(has_label, moved, strayed) / (single_rows * single_labels))
    rows, labels = candidates.rows, candidates.labels
    stays = labels == own[rows]
    log_weights = candidates.log_ratio + moving[rows]
    log_weights[stays] = (staying + np.log(loose / (single_rows * single_labels)))[rows[stays]]
    probability = marginals(Graph(candidates.starts, labels, log_weights, label_count), sweeps, rng)

    kept = np.bincount(rows[stays], probability[stays], len(own))
    elsewhere = np.bincount(rows, probability, len(own)) - kept
    single = np.maximum(1 - kept - elsewhere, 0)
    outliers, unseen = kept * np.exp(np.log(odd) - staying), single * far / single_rows
    away = elsewhere + unseen
    # Half a row comes off each count of moves, so that one chance fit can't establish its own kind of damage.
    seen = _Counts(
        outliers.sum() + 0.5,
        away[has_label].sum() - 0.5,
        away[~has_label].sum() - 0.5,
        (single - unseen)[has_label].sum(),
    )
    return Posterior(rows, labels, probability, outliers, unseen), seen


def _affordable_rounds(candidates: Candidates) -> int:
    return min(_MOST_ROUNDS, _AFFORDABLE_VISITS // max(len(candidates.rows), 20 * len(candidates.missed), 1))


def _sweeps(candidates: Candidates) -> int:
    return int(np.clip(_AFFORDABLE_VISITS // max(len(candidates.missed), 1), _FEWEST_SWEEPS, _MOST_SWEEPS))


def _logit(share: float) -> float:
    share = min(max(share, 1e-12), 1 - 1e-12)
    return float(np.log(share / (1 - share)))
