"""Test for labels on the wrong rows, on the ranks that a relation gives out of fold.

Misfits alone raise no alarm. It takes a floor that doesn't fade (`floor`), labels that fit each other's rows
(`exchange`), ranks unlike a reference's (`reference`), or labels that match the features only as a set.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy  # scipy.stats loads on first use, which spares most commands half a second

from ebops.detection.alarms import Budget, ForSingleRows
from ebops.detection.evidence import Evidence, Untestable, share_interval
from ebops.detection.exchange import find_exchanges
from ebops.detection.floor import Floor, fit_floor
from ebops.detection.reference import Comparison, compare_ranks, has_drifted
from ebops.matching.likelihood import Likelihood
from ebops.matching.posterior import misfit_probability
from ebops.matching.sides import Sides
from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.relations.base import Relation
from ebops.relations.scoring import Ranking

FEWEST_ROWS = 20
_FEWEST_UNDER_A_KNOWN_RELATION = 5
_USELESS_BOUND = 0.5  # a pass that can't rule out this share of misplaced labels is no pass
_WHOLE = 0.9
_MOST_REPEATED = 0.25  # with more repeated rows than this the values are coarse, and a repeat is no copy
_LEAST_SHARE = 0.02  # that suspicion is weighed under, so that it ranks the rows of a sound batch too
_TELLING_WORDS = 1.0  # a typical pair's log ratio
_SHORTEST_STRETCH = 8
_SORTED = 0.98  # Spearman's correlation with the position
_TOO_WEAK = "The features predict the labels too weakly to tell misplaced labels from sound ones."
_UNLIKE = (
    "For about {:.0%} of the rows, the words don't bear out the label. It may be misplaced, or the words may say too "
    "little. Give a reference."
)
_NO_RELATION = "The features don't predict the labels here, so there is no relation to test. Give a reference."
# The suspects form one stretch if those between these quantiles of their positions span at most so many rows for each
# suspect, and at most this share of the batch.
_STRETCH_QUANTILES = [0.15, 0.85]
_MOST_SPAN_PER_SUSPECT = 1.5
_MOST_SPANNED_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class Trusted:
    """A reference's pairs, and the relation that they alone show."""

    pairs: Sides
    relation: Relation


@dataclass(frozen=True, eq=False)
class Shuffle:
    """Positions are among the standing pairs."""

    evidence: Evidence | Untestable
    doubt: Floats  # each pair's chance of being misplaced, if a shuffle was found
    suspicion: Floats  # its chance of also having changed its value, whether or not one was

    @classmethod
    def untested(cls, reason: str, pairs: Sides) -> "Shuffle":
        nothing = np.zeros(len(pairs.own))
        return cls(Untestable(reason), nothing, _suspicion(pairs, nothing, _LEAST_SHARE))


class _Damage(NamedTuple):
    """What one of the tests found."""

    share: float
    low: float
    high: float
    doubt: Floats
    reason: str


def detect_shuffle(
    sides: Sides,
    relation: Relation | None,
    trusted: Trusted | None,
    blocks: Ints,
    alarm: Budget,
    rng: np.random.Generator,
    *,
    is_known: bool,
) -> Shuffle:
    """Test the standing pairs of `sides`, whose rows lie in these `blocks`.

    A relation that `is_known` from other rows can judge fewer pairs than it would take to learn it.
    """
    pairs, blocks = sides.standing_pairs(), blocks[sides.standing]
    relation = relation if relation and relation.has_likelihood else trusted.relation if trusted else None
    count, is_known = len(pairs.own), is_known or (relation is not None and relation.source == "given")
    if count < (_FEWEST_UNDER_A_KNOWN_RELATION if is_known or trusted else FEWEST_ROWS):
        return Shuffle.untested(
            f"Only {count} rows have both features and a label; the test needs {FEWEST_ROWS}.", pairs
        )
    if relation is None:
        return Shuffle.untested(_NO_RELATION, pairs)
    likelihood = relation.likelihood(sides)
    ranking, distinct = Ranking.of(likelihood, rng, blocks), _distinct(pairs)
    floor = fit_floor(ranking.ranks[distinct], by_words=relation.reads_words)
    rates = ForSingleRows.of(alarm, count, has_reference=bool(trusted))
    comparison = _compare(pairs, ranking, trusted, rates.reference, rng) if trusted else None
    by_floor = _by_floor(floor, ranking, comparison, rates.floor)
    damage = (
        (by_floor if _would_fade(relation, ranking) else None)
        or _by_reference(floor, ranking, comparison, rates.reference)
        or _by_links(floor, ranking, relation)
        or _by_exchanges(floor, ranking, likelihood, distinct, rates.exchanges, rng)
    )
    suspicion = _suspicion(pairs, ranking.own, max(damage.share if damage else 0, _LEAST_SHARE))
    if damage:
        return Shuffle(_finding(pairs, ranking, damage), damage.doubt, suspicion)
    if by_floor:
        return Shuffle(Untestable(_UNLIKE.format(floor.share)), np.zeros(count), suspicion)
    if not (comparison and comparison.has_power) and floor.high > _USELESS_BOUND:
        return Shuffle(Untestable(_TOO_WEAK), np.zeros(count), suspicion)
    message = f"No shuffle shows; up to {floor.high:.1%} of the labels could be misplaced unseen."
    return Shuffle(Evidence(False, 0.0, 0.0, floor.high, np.empty(0, np.intp), message), np.zeros(count), suspicion)


def _would_fade(relation: Relation, ranking: Ranking) -> bool:
    """Words that only hint at the label give a few levels of confidence, along which honest misfit can't fade."""
    return relation.misfits_fade and not (relation.reads_words and np.median(ranking.own) < _TELLING_WORDS)


def _by_floor(floor: Floor, ranking: Ranking, comparison: Comparison | None, rate: float) -> _Damage | None:
    """A floor is normal if the reference has it too, or if a batch that is like the reference has lost too little."""
    if not floor.is_found(rate):
        return None
    if comparison and (comparison.usual_floor >= floor.low or (not comparison.drifted and comparison.high < floor.low)):
        return None
    return _Damage(floor.share, floor.low, floor.high, _doubt(floor, ranking, floor.share), "hardly any fits its row")


def _by_reference(floor: Floor, ranking: Ranking, comparison: Comparison | None, rate: float) -> _Damage | None:
    """A loss that the floor's own bound rules out comes from a changed relation, not from a shuffle."""
    if comparison is None or comparison.p_value >= rate or comparison.low > floor.high:
        return None
    doubt, reason = _doubt(floor, ranking, comparison.share), "the relation that the reference shows is gone"
    return _Damage(comparison.share, comparison.low, comparison.high, doubt, reason)


def _by_links(floor: Floor, ranking: Ranking, relation: Relation) -> _Damage | None:
    """A relation is learnt from links only after a test has shown that the two sides are copies of each other."""
    if relation.source != "links":
        return None
    misplaced, count = misfit_probability(ranking.own).sum(), len(ranking.own)
    doubt, reason = _doubt(floor, ranking, misplaced / count), "they match the features, but not row by row"
    return _Damage(misplaced / count, *share_interval(misplaced, count), doubt, reason)


def _by_exchanges(
    floor: Floor, ranking: Ranking, likelihood: Likelihood, distinct: Bools, rate: float, rng: np.random.Generator
) -> _Damage | None:
    standing, count = likelihood.sides.standing, len(ranking.own)
    exchange = find_exchanges(likelihood, standing[distinct], ranking.own[distinct], rng)
    if exchange.evidence <= -np.log(rate):
        return None
    share = max(floor.share, len(exchange.rows) / count)
    low = min(share, max(floor.low, share_interval(len(exchange.rows), count)[0]))
    doubt = np.where(np.isin(standing, exchange.rows), 1, _doubt(floor, ranking, share))
    return _Damage(share, low, max(floor.high, share), doubt, "they fit each other's rows")


def _compare(pairs: Sides, ranking: Ranking, trusted: Trusted, rate: float, rng: np.random.Generator) -> Comparison:
    usual = Ranking.of(trusted.relation.likelihood(trusted.pairs), rng)
    now = Ranking.of(trusted.relation.likelihood(pairs), rng)
    drifted = has_drifted(*(np.hstack([part.features, part.labels]) for part in (pairs, trusted.pairs)))
    related = ranking.shows_relation or now.shows_relation
    return compare_ranks(now.ranks, usual.ranks, rate, rng, drifted=drifted, related=related)


def _distinct(pairs: Sides) -> Bools:
    """Copies of one odd row count once."""
    repeated = pd.util.hash_pandas_object(pd.DataFrame(np.hstack([pairs.features, pairs.labels])), index=False)
    first = ~repeated.duplicated().to_numpy()
    return first if 1 - first.mean() <= _MOST_REPEATED else np.ones(len(first), bool)


def _doubt(floor: Floor, ranking: Ranking, share: float) -> Floats:
    return np.ones(len(ranking.ranks)) * share if share > _WHOLE else floor.doubt(ranking.ranks, max(share, 1e-9))


def _suspicion(pairs: Sides, log_ratios: Floats, share: float) -> Floats:
    """ε (1 − p(y | x)) / (ε + (1 − ε) L): a label that was moved onto a row with the same value isn't wrong."""
    codes = pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(pairs.labels), index=False))[0]
    ratio, common = np.exp(np.clip(log_ratios, -30, 30)), (np.bincount(codes)[codes] - 1) / len(codes)
    return share / (1 + ratio * common / np.maximum(1 - ratio * common, 0.01)) / (share + (1 - share) * ratio)


def _finding(pairs: Sides, ranking: Ranking, damage: _Damage) -> Evidence:
    count, (share, low, high, doubt, reason) = len(ranking.own), damage
    time = np.arange(count) if pairs.time is None else pairs.time.argsort().argsort()
    if share > _WHOLE or (share > 0.5 and high >= 1):
        is_sorted = _is_sorted(pairs, time, np.arange(count))
        what = "were sorted apart from their rows" if is_sorted else "of the whole batch are on the wrong rows"
        message = f"The labels {what}: {reason}."
        return Evidence(True, share, low, high, np.arange(count), message, "sorted" if is_sorted else "whole_batch")
    rows = np.sort(np.lexsort((ranking.ranks, doubt))[-max(round(share * count), 1) :])
    pattern, where = "random", "scattered through the batch"
    first, last = np.quantile(time[rows], _STRETCH_QUANTILES)
    if len(rows) >= _SHORTEST_STRETCH and last - first < min(
        _MOST_SPAN_PER_SUSPECT * len(rows), _MOST_SPANNED_SHARE * count
    ):
        pattern, where = "block", "in one stretch"
        if _is_sorted(pairs, time, np.flatnonzero((time >= first) & (time <= last))):
            pattern, where = "sorted", "in one stretch, where they were sorted apart from their rows"
    message = f"About {share:.1%} of the labels are on the wrong rows, {where}."
    return Evidence(True, share, low, high, rows, message, pattern)


def _is_sorted(pairs: Sides, time: Ints, rows: Ints) -> bool:
    for column in pairs.labels[rows].T:
        known = ~np.isnan(column)
        if (
            len(np.unique(column[known])) > 2
            and abs(scipy.stats.spearmanr(column[known], time[rows][known])[0]) > _SORTED
        ):
            return True
    return False
