"""Learn each column's comparison by EM: from pairs of which any share may be wrong, or from no pairs at all."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np

from ebops.matching.decoys import share_genuine
from ebops.matching.posterior import misfit_probability, next_overlap, weigh_two_tables
from ebops.matching.sides import Sides
from ebops.matching.twins import Twins, count_twins, required_log_p
from ebops.numerics.arrays import Floats, Ints, sample_rows
from ebops.numerics.em import run_em
from ebops.relations.agreement.blocking import shortlist
from ebops.relations.agreement.dependence import Lifts
from ebops.relations.agreement.distance import Distance
from ebops.relations.agreement.fields import Field
from ebops.relations.agreement.likelihood import AgreementLikelihood
from ebops.relations.agreement.spelling import Spelling

Comparisons = list[Spelling | Distance]

_MOST_PAIRS = 3000  # that a fit looks at
_MOST_SAMPLED_ROWS = 100_000  # in search of those pairs, where most rows have no label
_POOLED_RECORDS = 3000  # in the test for twins
_SLABS = 3
_LEAST_PROBABILITY = 0.02  # of a pair that enters the M step
_GAIN_PER_PAIR = 0.02  # in nats: EM stops when the pairs' mean log ratio changes by less
_MOST_STEPS = 25
_LENIENCE = 0.2  # the weight that the search spreads evenly over a comparison's levels
_PRICE_OF_A_SHIFT = 3.0  # in nats; with a few pairs, a shift fits one of them exactly


class Fit(NamedTuple):
    comparisons: Comparisons
    pairs: float  # the expected number of right pairs
    evidence: float  # their log likelihood ratio against unrelated records


def first_guess(fields: Sequence[Field], rng: np.random.Generator) -> Comparisons:
    return [Spelling.start(f, rng) if f.vocabulary.numbers is None else Distance.start(f) for f in fields]


def fit_to_pairs(sides: Sides, fields: Sequence[Field], start: Comparisons, rng: np.random.Generator) -> Fit:
    """EM for a mixture of standing pairs that are right, and wrong ones whose label says nothing."""
    rows = sides.standing[sample_rows(len(sides.standing), _MOST_PAIRS, rng)]
    sample, fields = sides.select(rows, np.arange(len(sides.labels))), [field.with_rows(rows) for field in fields]
    everyone, spellings = np.arange(len(rows)), _spellings(fields, start, rng)

    def assess(comparisons: Comparisons) -> tuple[Floats, float]:
        log_ratio = AgreementLikelihood(comparisons, fields, sample).log_ratio(everyone, sample.own)
        sound = 1 - misfit_probability(log_ratio)
        share = np.clip(sound.mean(), 1e-9, 1 - 1e-9)
        return sound, float(np.logaddexp(np.log1p(-share), np.log(share) + log_ratio).sum())

    def step(state: tuple[Comparisons, Floats]) -> tuple[tuple[Comparisons, Floats], float]:
        comparisons = _maximise(fields, spellings, everyone, sample.own, state[1] + 1e-9)
        sound, evidence = assess(comparisons)
        return (comparisons, sound), evidence

    (comparisons, sound), evidence = run_em(
        step, (start, assess(start)[0]), tolerance=1 + _GAIN_PER_PAIR * len(rows), most_steps=_MOST_STEPS
    )
    return Fit(comparisons, sound.sum() * len(sides.standing) / len(rows), evidence)


def fit_to_links(
    sides: Sides,
    fields: Sequence[Field],
    start: Comparisons,
    lifts: Lifts,
    overlap: float | None,
    rate: float,
    rng: np.random.Generator,
) -> Fit | None:
    """EM over one-to-one soft matches, for a sample of the rows. None unless the tables hold twins.

    Such a fit would find a relation between any two tables, by taking each row's look-alike for its copy.
    """
    if (twins := _find_twins(sides, fields, start, rate, rng)) is None:
        return None
    count, label_count, spellings = len(sides.features), len(sides.labels), _spellings(fields, start, rng)
    few = [field.with_rows(twins.rows) for field in fields]
    comparisons = _maximise(few, spellings, np.arange(len(twins.rows)), twins.labels, np.ones(len(twins.rows)))
    rows = sample_rows(count, min(_MOST_PAIRS * max(1, count // label_count), _MOST_SAMPLED_ROWS), rng)
    sample, fields = sides.unpaired().select(rows, np.arange(label_count)), [f.with_rows(rows) for f in fields]
    smaller = min(len(rows), label_count)
    # The first comparisons come from the clearest pairs, so the search is made with more lenient ones.
    lenient = [_lenient(fitted) for fitted in comparisons]
    found = AgreementLikelihood(lenient, fields, sample).candidates()

    def step(state: tuple[Comparisons, float]) -> tuple[tuple[Comparisons, float], float]:
        comparisons, share = state
        log_ratio = AgreementLikelihood(comparisons, fields, sample, lifts).log_ratio(found.rows, found.labels)
        candidates = replace(found, log_ratio=log_ratio)
        probability = weigh_two_tables(candidates, label_count, share, rng).probability
        probability *= share_genuine(candidates, probability, label_count)
        likely = probability > _LEAST_PROBABILITY
        comparisons = _maximise(fields, spellings, found.rows[likely], found.labels[likely], probability[likely])
        share = next_overlap(share, probability.sum() / smaller, smaller)
        return (comparisons, share), float(probability @ log_ratio / smaller)

    (comparisons, share), gain = run_em(
        step, (comparisons, overlap or 0.5), tolerance=2 * _GAIN_PER_PAIR, most_steps=_MOST_STEPS
    )
    return Fit(comparisons, share * smaller * count / len(rows), gain * smaller)


def fit_comparisons(
    fields: Sequence[Field], rows: Ints, labels: Ints, weights: Floats, rng: np.random.Generator
) -> Comparisons:
    """For pairs that something else has found, with these chances of being true."""
    return _maximise(fields, _spellings(fields, first_guess(fields, rng), rng), rows, labels, weights)


def _lenient(comparison: Spelling | Distance) -> Spelling | Distance:
    weights = (1 - _LENIENCE) * comparison.weights + _LENIENCE / len(comparison.weights)
    return msgspec.structs.replace(comparison, weights=weights)


def _spellings(fields: Sequence[Field], start: Comparisons, rng: np.random.Generator) -> list[Spelling | None]:
    """For each column that may have been typed, its comparison as text."""
    return [
        guess
        if isinstance(guess, Spelling)
        else Spelling.start(field, rng)
        if field.vocabulary.kind != "number"
        else None
        for field, guess in zip(fields, start, strict=True)
    ]


def _maximise(
    fields: Sequence[Field], spellings: Sequence[Spelling | None], rows: Ints, labels: Ints, weights: Floats
) -> Comparisons:
    """The M step: for each column, the likeliest comparison of those that suit its kind."""
    chosen = []
    for field, spelling in zip(fields, spellings, strict=True):
        tried: Comparisons = [spelling] if spelling else []
        if field.vocabulary.numbers is not None:
            tried[:0] = Distance.proposals(field, rows, labels, weights)
        fits = [guess.refitted(field, rows, labels, weights) for guess in tried]
        chosen.append(max(fits, key=lambda fit: fit[1] - _PRICE_OF_A_SHIFT * bool(getattr(fit[0], "shift", 0)))[0])
    return chosen


def _find_twins(
    sides: Sides, fields: Sequence[Field], start: Comparisons, rate: float, rng: np.random.Generator
) -> Twins | None:
    """Twins by the rough score under `start`, which was fitted to nothing. None if chance could give as many.

    A random sample of large tables would part the twins, so a slab of one column's sorted values is taken instead.
    """
    pooled = [field.pooled() for field in fields]
    sketches = [guess.sketch(field) for guess, field in zip(start, pooled, strict=True)]
    count, total = len(sides.features), len(pooled[0].rows)
    richest = sorted(pooled, key=lambda field: -len(field.vocabulary))[: 1 if total <= _POOLED_RECORDS else _SLABS]
    size = int(min(_POOLED_RECORDS * total / (2 * min(count, total - count)), _MOST_SAMPLED_ROWS))
    for field in richest:
        order = np.argsort(np.where(field.rows < 0, np.inf, field.rows + rng.random(total)))
        first = max(0, (field.total - size) // 2)
        members = np.sort(order[first : first + size])
        found, scores = shortlist(sketches, 3, members, members)
        # A record is its own best match, or one of several equal ones.
        others = np.argsort(found == members[:, None], axis=1, kind="stable")[:, :2]
        found, scores = np.take_along_axis(found, others, 1), np.take_along_axis(scores.clip(-1e9), others, 1)
        nearest = np.where(found[:, 0] >= 0, members.searchsorted(found[:, 0]), -1)
        twins = count_twins(nearest, scores[:, 0] - scores[:, 1], rows := int(members.searchsorted(count)))
        if twins.log_p + np.log(len(richest)) <= required_log_p(sides, rate):
            return replace(twins, rows=members[twins.rows], labels=members[twins.labels + rows] - count)
    return None
