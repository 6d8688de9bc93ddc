"""How the two records of one thing differ in one column.

This is the model of Fellegi and Sunter (1969), with Winkler's weights for rare values. A value u has neighbourhoods
N₀(u), N₁(u), …: itself, the values near it in some sense, and last every value. Its copy v is drawn from neighbourhood
l with probability wₗ, and within that as labels are. So, with F the share of the labels in a set,

    p(v | u) / p(v) = Σₗ wₗ [v ∈ Nₗ(u)] / F(Nₗ(u)).

Whether both cells are empty, or neither, is weighed in the same way as a factor of its own.
"""

from collections.abc import Callable
from typing import Self

import msgspec
import numpy as np
from msgspec.structs import replace
from rapidfuzz import fuzz, process, utils
from rapidfuzz.distance import OSA

from ebops.numerics.arrays import Bools, Floats, Ints, robust_scale
from ebops.numerics.em import run_em
from ebops.relations.agreement.blocking import Sketch
from ebops.relations.agreement.fields import Field

# For the codes (k,) of row values and label values, the terms [v ∈ Nₗ(u)] / F(Nₗ(u)), as (levels, k).
Terms = Callable[[Ints, Ints], Floats]

_FIRST_EQUAL_SHARE, _FIRST_UNRELATED_SHARE = 0.6, 0.1
_IMAGINARY_PAIRS = 0.5  # that are equal, and as many that are unrelated, so that neither is ever ruled out
_RANDOM_PAIRS = 20_000
_PROBED_LABELS = 5000
_SIMILAR_EDITS = 0.4  # for each character
_SAME_WORDS = 90  # of 100, by rapidfuzz's token set ratio
_BIGRAMS_APART = (0.3, 0.45, 0.6)  # Dice distances that roughly answer to one edit, two edits and similar text
_FIRST_TOLERANCES = 4.0 ** np.arange(-5, 0)  # in standard deviations of the column
_TOLERANCE_QUANTILES = (0.2, 0.5, 0.8, 0.95, 0.99)  # of the differences between copies
_CELL_WIDTH = 3  # of a block, in the tolerances that hold most copies; 1 / 6 of them then fall across an edge


class Comparison(msgspec.Struct, frozen=True, eq=False, kw_only=True):
    weights: Floats  # (levels,): the first is for equal values, and the last for unrelated ones
    emptiness: float = 0.0  # the probability that a copy is empty just where the original is

    def terms(self, field: Field) -> Terms:
        raise NotImplementedError

    def sketch(self, field: Field) -> Sketch:
        """A rough and quick form of the comparison, by which candidates are found."""
        raise NotImplementedError

    def scorer(self, field: Field) -> Callable[[Ints, Ints], Floats]:
        """The function that gives the log ratio of pairs of rows and labels."""
        terms, same_emptiness = self.terms(field), _emptiness_term(field)

        def log_ratio(rows: Ints, labels: Ints) -> Floats:
            ours, theirs = field.rows[rows], field.labels[labels]
            ratio, both = 1 + self.emptiness * (same_emptiness(ours, theirs) - 1), (ours >= 0) & (theirs >= 0)
            ratio[both] *= self.weights @ terms(ours[both], theirs[both])
            return np.log(ratio)

        return log_ratio

    def refitted(self, field: Field, rows: Ints, labels: Ints, weights: Floats) -> tuple[Self, float]:
        """The comparison with the w that is likeliest for these weighted pairs, and their log likelihood ratio."""
        ours, theirs = field.rows[rows], field.labels[labels]
        both = (ours >= 0) & (theirs >= 0)
        shares, gain = _fit_shares(self.terms(field)(ours[both], theirs[both]), weights[both])
        same = _emptiness_term(field)(ours, theirs)
        emptiness = _fit_shares(np.array([same, np.ones(len(same))]), weights)[0][0]
        return replace(self, weights=shares, emptiness=float(emptiness)), gain

    def _gains(self, field: Field, chance: Floats) -> tuple[Floats, Floats]:
        """The log ratio of each value with itself, and the typical one at each later level, whose F is `chance`."""
        later = np.cumsum((self.weights[1:] / np.append(chance, 1))[::-1])[::-1]
        share = _share_equal(field)
        return np.log(self.weights[0] / share + np.minimum(later[0], (1 - self.weights[0]) / share)), np.log(later)


class Spelling(Comparison, frozen=True, eq=False, tag="spelling"):
    """Text that is equal, one or two edits apart, similar, made of the same words, or unrelated."""

    chance: Floats  # (4,): how often two different values of the column are near in each of those ways

    @classmethod
    def start(cls, field: Field, rng: np.random.Generator) -> "Spelling":
        ours, theirs = (rng.choice(codes, min(_RANDOM_PAIRS, 20 * len(codes))) for codes in [_either(field)] * 2)
        near = _likeness(field, ours, theirs)[:, ours != theirs]
        return cls((near.sum(axis=1) + 0.5) / (len(ours) + 1), weights=_first_weights(len(near)))

    def terms(self, field: Field) -> Terms:
        share = _share_equal(field)

        def terms(ours: Ints, theirs: Ints) -> Floats:
            equal = ours == theirs
            # A common name is near its own misspellings, so both values' shares count.
            held = share[ours] + np.where(equal, 0, share[theirs])
            near = _likeness(field, ours, theirs) / np.minimum(held + self.chance[:, None], 1)
            return np.vstack([equal / held, near, np.ones(len(ours))])

        return terms

    def sketch(self, field: Field) -> Sketch:
        equal, later = self._gains(field, self.chance + 1 / field.total)
        codes = np.arange(len(field.vocabulary))

        def blocks(turn: int) -> Ints:
            """Sorted text keeps a value next to its misspellings near the end; sorted backwards, near the start."""
            return codes if turn % 2 == 0 else field.vocabulary.backwards

        gains = later[[*range(len(_BIGRAMS_APART)), -1]]
        parts = (np.array(_BIGRAMS_APART), gains, equal, blocks, self.weights[0])
        return Sketch(field, codes.astype(float), field.vocabulary.bigrams, 0.0, *parts)


class Distance(Comparison, frozen=True, eq=False, tag="distance"):
    """Numbers that are equal, or with |u − v − `shift`| within one of the `tolerances`, or unrelated."""

    tolerances: Floats  # rising
    shift: float = 0.0
    unit: float | None = None  # if given, numbers are compared as asinh(x / unit), which is by their ratio

    @classmethod
    def start(cls, field: Field) -> "Distance":
        spread = robust_scale(_scaled(field, None)[_either(field), None])[0]
        return cls(spread * _FIRST_TOLERANCES, weights=_first_weights(len(_FIRST_TOLERANCES)))

    @classmethod
    def proposals(cls, field: Field, rows: Ints, labels: Ints, weights: Floats) -> list["Distance"]:
        """Comparisons by difference and by ratio, with and without a shift, whose tolerances suit these pairs."""
        ours, theirs = field.rows[rows], field.labels[labels]
        differ = (ours >= 0) & (theirs >= 0) & (ours != theirs)
        if not differ.any():
            return [cls.start(field)]
        sizes, found = np.abs(_scaled(field, None)[_either(field)]), []

        def quantiles(values: Floats, levels: tuple[float, ...]) -> Floats:
            return np.quantile(values, levels, weights=weights[differ], method="inverted_cdf")

        for unit in (None, float(np.quantile(sizes[sizes > 0], 0.01)) if sizes.any() else 1.0):
            values = _scaled(field, unit)
            apart = values[ours[differ]] - values[theirs[differ]]
            for shift in (0.0, float(quantiles(apart, (0.5,))[0])):
                # The margin takes in differences that are equal but for floating point.
                tolerances = (1 + 1e-6) * quantiles(np.abs(apart - shift), _TOLERANCE_QUANTILES)
                found.append(cls(tolerances, shift, unit, weights=_first_weights(len(tolerances))))
        return found

    def terms(self, field: Field) -> Terms:
        values, share = _scaled(field, self.unit), _share_equal(field)
        asked = np.flatnonzero(np.bincount(field.rows[field.rows >= 0], minlength=len(values)))
        place = np.zeros(len(values), np.intp)
        place[asked] = np.arange(len(asked))
        near = self._share_near(field, values, values[asked] - self.shift)

        def terms(ours: Ints, theirs: Ints) -> Floats:
            within = np.abs(values[ours] - self.shift - values[theirs]) <= self.tolerances[:, None]
            return np.vstack([(ours == theirs) / share[ours], within / near[:, place[ours]], np.ones(len(ours))])

        return terms

    def sketch(self, field: Field) -> Sketch:
        values = _scaled(field, self.unit)
        equal, later = self._gains(field, self._share_near(field, values, values[_either(field)]).mean(axis=1))
        held = np.cumsum(self.weights[:-1])
        level = int(np.argmax(held >= 0.9 * held[-1]))
        width = _CELL_WIDTH * (self.tolerances[level - 1] + abs(self.shift)) if level else 0

        def blocks(turn: int) -> Ints:
            """Cells of a grid that each pass moves, so that no pair always falls across an edge."""
            cells = np.floor(values / width + 0.618 * turn) if width else values
            return np.cumsum(np.diff(cells, prepend=cells[:1]) > 0)

        parts = (self.tolerances, later, equal, blocks, held[level] * (1 - 0.5 / _CELL_WIDTH if width else 1))
        return Sketch(field, values, np.zeros(len(values), np.uint64), self.shift, *parts)

    def _share_near(self, field: Field, values: Floats, centres: Floats) -> Floats:
        """F within each tolerance of each centre, (tolerances, centres)."""
        below = np.concatenate([[0], np.cumsum(field.counts)])
        probes = values[np.sort(_probe(field.labels))]

        def count(at: Floats, tolerance: float) -> Ints:
            return below[values.searchsorted(at + tolerance, "right")] - below[values.searchsorted(at - tolerance)]

        counts = [np.maximum(count(centres, reach), 1) - _discount(count(probes, reach)) for reach in self.tolerances]
        return np.array(counts, np.float32) / field.total


def _scaled(field: Field, unit: float | None) -> Floats:
    """The vocabulary as numbers. If a saved model meets text here, its order stands in."""
    numbers = field.vocabulary.numbers
    numbers = np.arange(len(field.vocabulary), dtype=float) if numbers is None else numbers
    return numbers if unit is None else np.arcsinh(numbers / unit)


def _probe(codes: Ints) -> Ints:
    codes = codes[:: max(1, len(codes) // _PROBED_LABELS)]
    return codes[codes >= 0]


def _either(field: Field) -> Ints:
    """Some values from both sides."""
    codes = np.concatenate([_probe(field.rows), _probe(field.labels)])
    return codes if len(codes) else np.arange(len(field.vocabulary))


def _discount(counts: Ints) -> float:
    """What to take off a count of labels that includes the candidate itself, given such `counts` about some labels.

    It is Ney's n₁ / (n₁ + 2 n₂), after Good and Turing: where no value repeats, to agree on one is next to proof.
    """
    alone = (counts == 1).sum()
    return float(alone / (alone + (counts == 2).sum() + 1))


def _share_equal(field: Field) -> Floats:
    """F of each value alone."""
    return (np.maximum(field.counts, 1) - _discount(field.counts[_probe(field.labels)])) / field.total


def _emptiness_term(field: Field) -> Callable[[Ints, Ints], Floats]:
    """[both cells are empty, or neither] / F. It is 1 unless the labels have cells of both sorts."""
    empty = np.count_nonzero(field.labels < 0) / max(len(field.labels), 1)
    if not 0 < empty < 1:
        return lambda ours, _: np.ones(len(ours))
    return lambda ours, theirs: ((ours < 0) == (theirs < 0)) / np.where(ours < 0, empty, 1 - empty)


def _likeness(field: Field, ours: Ints, theirs: Ints) -> Bools:
    """Whether the values are within one edit, within two, similar, and made of the same words, as (4, k)."""
    near, differ = np.ones((4, len(ours)), bool), np.flatnonzero(ours != theirs)
    if not len(differ):
        return near
    vocabulary, ours, theirs = field.vocabulary, ours[differ], theirs[differ]
    one, other = vocabulary.strings[ours], vocabulary.strings[theirs]
    edits = process.cpdist(one, other, scorer=OSA.distance)
    longer = np.maximum(vocabulary.lengths[ours], vocabulary.lengths[theirs])
    words = vocabulary.has_words[ours] | vocabulary.has_words[theirs]
    if words.any():
        options = {"scorer": fuzz.token_set_ratio, "processor": utils.default_process, "score_cutoff": _SAME_WORDS}
        words[words] = process.cpdist(one[words], other[words], **options) > 0  # type: ignore[call-overload]
    near[:, differ] = edits <= 1, edits <= 2, edits <= _SIMILAR_EDITS * longer, words
    return near


def _first_weights(near_levels: int) -> Floats:
    near = (1 - _FIRST_EQUAL_SHARE - _FIRST_UNRELATED_SHARE) / near_levels
    return np.array([_FIRST_EQUAL_SHARE, *[near] * near_levels, _FIRST_UNRELATED_SHARE])


def _fit_shares(terms: Floats, weights: Floats) -> tuple[Floats, float]:
    """By EM, the mixing weights w that maximise Σₖ weightsₖ log (w · termsₖ), and that sum."""
    imaginary = np.full(len(terms), 0.1 * _IMAGINARY_PAIRS)
    imaginary[[0, -1]] = _IMAGINARY_PAIRS

    def step(shares: Floats) -> tuple[Floats, float]:
        ratio = shares @ terms
        counts = shares * (terms @ (weights / ratio)) + imaginary
        return counts / counts.sum(), float(weights @ np.log(ratio))

    return run_em(step, np.full(len(terms), 1 / len(terms)), tolerance=0.02, most_steps=100, name=None)
