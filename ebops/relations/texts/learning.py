"""Learn the odds by EM, with no pair known to be true.

Each row has at most one partner, so its other candidates show how alike strangers get. The E step shares the labels out
one to one, and the M step is a logistic regression on those shares.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from msgspec import structs
from scipy.special import expit

from ebops.matching.candidates import with_own_labels
from ebops.matching.likelihood import Candidates
from ebops.matching.posterior import weigh_two_tables
from ebops.matching.sides import Sides
from ebops.numerics.arrays import Bools, Floats, Ints, sample_rows
from ebops.numerics.em import run_em
from ebops.relations.agreement.fields import Field
from ebops.relations.agreement.learning import Comparisons, fit_comparisons
from ebops.relations.texts.likeness import Likeness
from ebops.relations.texts.odds import Odds, Regression
from ebops.relations.texts.records import Records
from ebops.relations.texts.search import Nearest, crowding
from ebops.relations.texts.strangers import LookAlikes

_SAMPLED_ROWS = (4000, 25_000)  # the second if the first has too few pairs
_ENOUGH_PAIRS = 800
_RANDOM_LABELS = 2  # for each row whose own label may be unlike it, which stand for all that are no candidates
_FIRST_DECOYS = 0.02  # EM starts by giving even odds to the score that this share of the rows' second best reach
_MOMENTUM = 0.85  # since EM creeps where few rows have a partner. It restarts as in O'Donoghue and Candès (2015)
_MOST_STEPS = 60
_TOLERANCE = 5e-5  # for the log of the number of pairs
# Fainter chances are faded out. Partners that look like any stranger can't be counted, and EM would make some up.
_FAINT = 0.04
_LEAST_PROBABILITY = 0.05  # of a pair that numbers' comparisons are fitted to
_SURE = 0.95
_FITS = 20  # the ratio of a standing pair that is as likely sound as not, so that misplaced labels teach nothing
_FULL_STEPS = 4  # of Fisher's scoring, where the last fit is not near
_FULL = 0.85  # the highest overlap that EM works with; nearer 1 it would force the last rows to pair up


class Fit(NamedTuple):
    odds: Odds
    comparisons: Comparisons  # of the fields
    pairs: float  # the expected number of true pairs
    likely_pairs: int  # among the sampled rows
    sure_share: float  # of the true pairs
    sure_in_place: float  # of the standing pairs, the share that their words alone would have found


@dataclass(frozen=True, eq=False)
class _Sample:
    """Some rows, each with its candidates, its own label and some random ones."""

    chosen: Ints
    candidates: Candidates  # whose rows are places among the `chosen`
    crowd: Floats
    stands_for: Floats  # each pair, if it is false, for so many
    is_own: Bools
    label_count: int

    @classmethod
    def of(cls, sides: Sides, records: Records, most: int, rng: np.random.Generator) -> "_Sample":
        """A record that its table repeats is taken once, or its copies would pass for strangers."""
        (chosen, searched), label_count = records.without_repeats(), len(sides.labels)
        chosen = chosen[sample_rows(len(chosen), most, rng)]
        nearest = Nearest.of(records, chosen, searched)
        rows, labels = with_own_labels(chosen.searchsorted(nearest.rows), nearest.labels, sides.own[chosen])
        near = rows * label_count + labels
        drawn = np.arange(len(chosen)) * label_count + rng.integers(label_count, size=(_RANDOM_LABELS, len(chosen)))
        pairs = np.union1d(near, drawn[:, sides.own[chosen] >= 0])
        rows, labels = np.divmod(pairs, label_count)
        stands_for = np.where(np.isin(pairs, near), 1, max(label_count / _RANDOM_LABELS, 1))
        candidates = Candidates(rows, labels, np.zeros(len(rows)), np.zeros(len(chosen)))
        # Where labels stand, every pair is weighed, and a search about each would cost too much.
        crowd = np.zeros(len(rows)) if len(sides.standing) else crowding(records, chosen[rows], labels, nearest)
        return cls(chosen, candidates, crowd, stands_for, labels == sides.own[chosen[rows]], label_count)

    def log_pairs(self, true_pairs: float) -> float:
        return float(np.log(len(self.chosen) * self.label_count / max(true_pairs, 0.5)))

    def false(self, true: Floats) -> Floats:
        return np.maximum(1 - true, 0) * self.stands_for

    def truth(self, log_odds: Floats, seed: int) -> Floats:
        """The E step, with the same draws each time so that EM settles. A label that fits its row stays with it."""
        smaller = min(len(self.chosen), self.label_count)
        pairs = min(float(expit(log_odds).sum()), _FULL * smaller)
        candidates = replace(self.candidates, log_ratio=log_odds + self.log_pairs(pairs))
        true = weigh_two_tables(candidates, self.label_count, pairs / smaller, np.random.default_rng(seed)).probability
        true *= np.minimum(true / _FAINT, 1)
        if not self.is_own.any():
            return true
        sound = np.zeros(len(self.chosen))
        sound[candidates.rows[self.is_own]] = expit(candidates.log_ratio[self.is_own] - np.log(_FITS))
        return np.where(self.is_own, sound[candidates.rows], true * (1 - sound[candidates.rows]))


def fit_odds(sides: Sides, records: Records, fields: Sequence[Field], rng: np.random.Generator) -> Fit | None:
    """First by the words alone, whose pairs then show how the `fields` of numbers differ. None if none is shared."""
    seed = int(rng.integers(2**32))
    for most in _SAMPLED_ROWS:
        sample = _Sample.of(sides, records, most, rng)
        rows, labels = sample.chosen[sample.candidates.rows], sample.candidates.labels
        if not len(rows):
            return None
        likeness = Likeness.of(records, rows, labels)
        regression = Regression(likeness, sample.crowd, [])
        look_alikes = (
            None if len(sides.standing) else LookAlikes.of(records, likeness.best_of(rows), len(sample.chosen), rng)
        )
        start = structs.replace(_first_odds(sample, regression), look_alikes=look_alikes)
        odds, true = _converged(sample, regression, start, seed)
        if true.sum() >= _ENOUGH_PAIRS or len(sample.chosen) < most or len(sides.standing):
            break
    in_place = expit(regression.log_odds(odds)[sample.is_own]).sum() / max(sample.is_own.sum(), 1)
    likely = true > _LEAST_PROBABILITY
    if comparisons := fit_comparisons(fields, rows[likely], labels[likely], true[likely], rng):
        ratios = [one.scorer(field)(rows, labels) for one, field in zip(comparisons, fields, strict=True)]
        regression = Regression(likeness, sample.crowd, ratios)
        odds = structs.replace(odds, weights=np.pad(odds.weights, (0, len(ratios))))
        odds, true = _converged(
            sample, regression, regression.improved(odds, true, sample.false(true), _FULL_STEPS), seed
        )
    odds = structs.replace(odds, log_pairs=sample.log_pairs(true.sum()))
    pairs = true.sum() * len(sides.features) / len(sample.chosen)
    return Fit(
        odds, comparisons, pairs, int((true > 0.5).sum()), (true > _SURE).sum() / (true.sum() + 1e-9), float(in_place)
    )


def _first_odds(sample: _Sample, regression: Regression) -> Odds:
    odds, candidates = regression.usual, sample.candidates
    score = regression.inputs @ odds.weights
    seconds = candidates.starts[:-1][np.diff(candidates.starts) > 1] + 1
    runners_up = score[np.lexsort((-score, candidates.rows))][seconds]
    even = float(np.quantile(runners_up, 1 - _FIRST_DECOYS)) if len(seconds) else 0.0
    # Many rows and few labels: the odds must not start by promising more pairs than there can be.
    while expit(score - even).sum() > min(len(sample.chosen), sample.label_count) / 2:
        even += 0.5
    return structs.replace(odds, weights=np.append(odds.weights[0] - even, odds.weights[1:]))


def _converged(sample: _Sample, regression: Regression, start: Odds, seed: int) -> tuple[Odds, Floats]:
    """The fit, and each pair's chance of being true."""

    def step(state: tuple[Odds, Odds, Floats]) -> tuple[tuple[Odds, Odds, Floats], float]:
        ahead, last, _ = state
        true = sample.truth(regression.log_odds(ahead), seed)
        odds = regression.improved(ahead, true, sample.false(true))
        # Once a step pulls against the momentum, it would carry the fit past its goal and on to no pairs at all.
        before, tried, now = (expit(regression.log_odds(each)).sum() for each in (last, ahead, odds))
        stride = _MOMENTUM * (odds.weights - last.weights) * (last is not start and (now - tried) * (now - before) > 0)
        return (structs.replace(odds, weights=odds.weights + stride), odds, true), float(np.log(true.sum() + 1))

    return run_em(step, (start, start, np.empty(0)), tolerance=_TOLERANCE, most_steps=_MOST_STEPS)[0][1:]
