"""One-to-one probabilities for the candidates, under rates of damage that are learnt along the way.

Leaving a row or a label single weighs 1. By counting the matchings of each size, a pair then weighs its likelihood
ratio × pairs / (single rows × single labels), with those three counts at their expected values.
"""

from dataclasses import dataclass, replace

import numpy as np

from ebops.matching.decoys import share_genuine
from ebops.matching.likelihood import Candidates, Likelihood
from ebops.matching.sides import Sides
from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.numerics.assignment import Graph
from ebops.numerics.sampling import marginals

_ROUGH_SWEEPS = 32
_FEWEST = 0.02  # the count that stands for "none seen"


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
    """The posterior for two tables, and their overlap: the one given, or with `learn` an estimate that starts there."""
    candidates, label_count = likelihood.candidates(), len(likelihood.sides.labels)
    smaller = min(len(candidates.missed), label_count)
    for _ in range(_affordable_rounds(candidates) if learn else 0):
        rough = weigh_two_tables(candidates, label_count, overlap, rng)
        overlap, previous = next_overlap(overlap, (rough.matched() + rough.unseen).sum() / smaller, smaller), overlap
        if abs(_logit(overlap) - _logit(previous)) < 0.03:
            break
    posterior = weigh_two_tables(candidates, label_count, overlap, rng, _sweeps(candidates))
    return _checked_by_decoys(posterior, candidates, likelihood.sides) if decoys else posterior, overlap


def weigh_two_tables(
    candidates: Candidates, label_count: int, overlap: float, rng: np.random.Generator, sweeps: int = _ROUGH_SWEEPS
) -> Posterior:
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


def reorder_table(likelihood: Likelihood, rng: np.random.Generator, *, decoys: bool) -> tuple[Posterior, Bools]:
    """The posterior for one table, where the standing pairing is the prior, and the rows whose own label fits."""
    sides = likelihood.sides
    labelled = np.flatnonzero(sides.own >= 0)
    own_ratio = np.zeros(len(sides.own))
    own_ratio[labelled] = likelihood.log_ratio(labelled, sides.own[labelled])
    doubt = misfit_probability(own_ratio[labelled])
    looseness = np.ones(len(sides.labels))
    looseness[sides.own[labelled]] = np.maximum(doubt, 1e-12)
    candidates = likelihood.candidates(looseness)
    misfits = doubt.sum()
    strayed = min(0.1 * misfits + len(sides.labels) - len(labelled), 0.5 * (len(sides.own) - len(labelled)))
    counts = _Counts(0.3 * misfits, 0.5 * misfits, strayed, 0.2 * misfits)
    for _ in range(max(3, _affordable_rounds(candidates))):
        counts, previous = _weigh_one_table(candidates, sides, own_ratio, counts, rng, _ROUGH_SWEEPS)[1], counts
        if all(abs(now - vars(previous)[kind]) < 0.01 * now + 0.05 for kind, now in vars(counts).items()):
            break
    fits = (sides.own >= 0) & (looseness[sides.own] < 0.5)
    posterior = _weigh_one_table(candidates, sides, own_ratio, counts, rng, _sweeps(candidates))[0]
    return _checked_by_decoys(posterior, candidates, sides) if decoys else posterior, fits


def _checked_by_decoys(posterior: Posterior, candidates: Candidates, sides: Sides) -> Posterior:
    """What the decoys take from a move is left in doubt: the row's label may be anywhere."""
    genuine = share_genuine(candidates, posterior.probability, len(sides.labels))
    taken = np.where(posterior.labels == sides.own[posterior.rows], 0, posterior.probability * (1 - genuine))
    unseen = posterior.unseen + np.bincount(posterior.rows, taken, len(posterior.unseen))
    return replace(posterior, probability=posterior.probability - taken, unseen=unseen)


def misfit_probability(log_ratio: Floats) -> Floats:
    """For standing pairs with these ratios, the chance that each label says nothing about its row.

    The share of such pairs maximises the likelihood, with one imaginary sound pair and half an unsound one.
    """
    ratio = np.exp(np.clip(log_ratio, -300, 300))
    low, high = 0.0, 1.0
    for _ in range(30):
        share = (low + high) / 2
        slope = ((1 - ratio) / (share + (1 - share) * ratio)).sum() + 0.5 / share - 1 / (1 - share)
        low, high = (share, high) if slope > 0 else (low, share)
    return share / (share + (1 - share) * ratio)


def _weigh_one_table(
    candidates: Candidates, sides: Sides, own_ratio: Floats, counts: _Counts, rng: np.random.Generator, sweeps: int
) -> tuple[Posterior, _Counts]:
    own, label_count = sides.own, len(sides.labels)
    has_label = own >= 0
    labelled, bare = int(has_label.sum()), int((~has_label).sum())
    odd, moved, strayed, lost = (max(count, _FEWEST) for count in vars(counts).values())
    loose, sound = moved + lost, max(labelled - odd - moved - lost, _FEWEST)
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
    return min(20, 2_000_000 // max(len(candidates.rows), 20 * len(candidates.missed), 1))


def _sweeps(candidates: Candidates) -> int:
    return int(np.clip(2_000_000 // max(len(candidates.missed), 1), 120, 4000))


def _logit(share: float) -> float:
    share = min(max(share, 1e-12), 1 - 1e-12)
    return float(np.log(share / (1 - share)))
