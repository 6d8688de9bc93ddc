"""A score for any arrangement of a row's values, learnt from a batch in which some rows are scrambled.

The score is a weighted sum of experts' log densities, s(x) = Σₑ βₑ sₑ(x). Given a row's values, its arrangement y has
the probability Σ_ρ w_ρ exp s(ρ⁻¹y) / Σ_σ exp s(σy): the permutation mixture of Parise, Smyth and Kirshner, made
conditional so that the experts need no normalising. EM alternates between the experts, which learn from the rows
believed right as they stand, and β and w. Every row is scored by experts that saw neither it nor its copies.
"""

from dataclasses import dataclass
from typing import Self

import msgspec
import numpy as np
from scipy.optimize import minimize
from scipy.sparse.csgraph import connected_components
from scipy.special import expit, softmax

from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.numerics.mixtures import normalise
from ebops.swaps.coding import RANKED, SCALES, Coded, Coding
from ebops.swaps.design import Design
from ebops.swaps.frequencies import ContextLift, Frequencies
from ebops.swaps.permutations import damage_of, is_exchange, is_slide, moved_by, sum_over_columns
from ebops.swaps.shares import class_weights
from ebops.swaps.rows import EMPTY, Cells, Rows, count_copies
from ebops.swaps.rules import Orderings, count_broken, keeps_rules, learn_orderings
from ebops.swaps.student import Student

IMPOSSIBLE = -1e3  # a score that nothing outweighs, and that arithmetic survives
_ROUNDS = 3
_TINY = 1e-6
_MOST_DISTRUSTED = 0.1
_MOST_SCRAMBLED = 0.5  # without a limit, a useless score could call every row scrambled
# For Student's t on three scales, the forms, the values, the context's lift and a broken rule: the prior mean of β, and its
# upper limit. Where no sound row breaks a rule, the likelihood alone would let that weight grow without end.
_FORMS, _VALUES, _LIFT, _RULES = range(len(SCALES), len(SCALES) + 4)
_USUAL_WEIGHTS = np.array([0.3, 0.3, 0.3, 0.7, 0.8, 1.0, 5.0])
_MOST_WEIGHTS = np.array([1.5, 1.5, 1.5, 2.0, 2.0, 2.0, 7.0])
_WEIGHT_PRECISIONS = np.array([4.0, 4.0, 4.0, 4.0, 4.0, 4.0, 0.1])
_IMAGINARY_SOUND_ROWS = 3.0
_MOST_CONFUSION = 0.3  # the mean probability that a sound row gives to its scrambled self, at even odds
_MOST_RIVALRY = 0.7  # a scramble nearly as common as the identity leaves open which of the two is right
_WILD_DISTANCE = 3.0  # times the distance that nine in ten sound rows stay within


@dataclass(frozen=True, eq=False)
class _Inputs:
    rows: Rows
    coded: Coded
    design: Floats  # (3, n, p)


class _Experts(msgspec.Struct, frozen=True, eq=False):
    students: list[Student]  # one for each scale
    frequencies: list[Frequencies]  # of the forms alone, and of the values
    lift: ContextLift | None
    orderings: Orderings

    @classmethod
    def fit(cls, given: _Inputs, weights: Floats, defining: Bools, orderings: Orderings, start: "_Experts | None") -> Self:
        coded, design = given.coded, given.design
        students = [
            Student.fit(coded.scaled[scale], design[scale], coded.fold, weights, start and start.students[scale])
            for scale in SCALES
        ]
        has_lift = design.shape[2] > 1 and np.isnan(coded.scaled[0]).any()
        lift = ContextLift.fit(given.rows.cells, coded, design[RANKED], weights) if has_lift else None
        frequencies = [Frequencies.fit(coded, weights * defining, levels) for levels in (1, None)]
        return cls(students, frequencies, lift, orderings)

    def score(self, expert: int, given: _Inputs, sources: Ints) -> Floats:
        """(m, n), for the experts in the order of `_USUAL_WEIGHTS`."""
        coded, design = given.coded, given.design
        if expert in SCALES:
            return self.students[expert].log_densities(coded.scaled[expert], design[expert], coded.fold, sources)
        if expert in (_FORMS, _VALUES):
            return sum_over_columns(self.frequencies[expert - _FORMS](coded), sources)
        if expert == _RULES:
            return -count_broken(given.rows, self.orderings, sources)
        if self.lift is None:
            return np.zeros((len(sources), len(given.rows)))
        return sum_over_columns(self.lift(given.rows.cells, coded, design[RANKED]), sources)

    def distances(self, given: _Inputs) -> Floats:
        """Mahalanobis distances (2, n) on the plain and logarithmic scales. Ranks know no wild value."""
        parts = zip(self.students[:RANKED], given.coded.scaled, given.design, strict=False)
        return np.sqrt([student.squared_distances(*part, given.coded.fold) for student, *part in parts])


@dataclass(frozen=True, eq=False)
class _Round:
    experts: _Experts
    weights: Floats  # β
    shares: Floats  # w
    margins: Floats  # (m, n)
    trust: Floats  # each row's chance of being right as it stands


@dataclass(frozen=True, eq=False)
class _Problem:
    """The rows that a score is fitted to, and what stays the same through the rounds of EM."""

    given: _Inputs
    sources: Ints
    orderings: Orderings
    changes: Bools  # (m, n)
    counts: Floats  # what each row weighs
    defining: Bools  # the complete rows, if they are most. The others may be damaged as a class, and must not vouch

    @classmethod
    def of(cls, given: _Inputs, sources: Ints, orderings: Orderings) -> Self:
        changes = changed_by(given.rows.cells, sources)
        # Copies of a row count for less, and a row of equal values shows nothing.
        counts = count_copies(given.rows.cells.hashes().sum(axis=1)) ** -0.5 * (changes.any(axis=0) + _TINY)
        complete = (given.rows.cells.forms > EMPTY).all(axis=1)
        return cls(given, sources, orderings, changes, counts, complete | (complete.mean() < 0.5))

    def solve(self, allowed: Floats) -> _Round:
        """EM from a robust start, in which only the `allowed` rows are trusted."""
        fit = self._round(allowed * self._first_trust(), None)
        for _ in range(_ROUNDS - 1):
            fit = self._round(fit.trust, fit)
        return fit

    def _first_trust(self) -> Floats:
        """By medians and forms alone, before any expert has seen a scrambled row and made room for it."""
        coded, sources = self.given.coded, self.sources[~is_slide(self.sources)]
        constant = self.given.design[0][:, :1]
        starts = [Student.robust_start(values, 1).log_densities(values, constant, coded.fold, sources) for values in coded.scaled]
        forms = Frequencies.fit(coded, self.counts * self.defining, levels=1)
        scores = np.mean(starts, axis=0) + sum_over_columns(forms(coded), sources)
        return self._trust(scores, class_weights(scores, len(sources), prior_counts(sources)))

    def _round(self, trust: Floats, last: _Round | None) -> _Round:
        experts = _Experts.fit(self.given, self.counts * trust, self.defining, self.orderings, last and last.experts)
        scored, slides, imaginary = _with_blanks(self.sources), is_slide(self.sources), prior_counts(self.sources)
        terms = np.array([experts.score(expert, self.given, scored) for expert in range(len(_USUAL_WEIGHTS))])
        start = last.weights if last else _USUAL_WEIGHTS
        weights, shares = _stack(terms[:, np.flatnonzero(~slides)], self.counts * self.defining, start, imaginary[~slides])
        margins = _margins(np.tensordot(weights, terms, 1), self.sources)
        margins[~is_possible(self.given.rows.cells, self.sources)] = IMPOSSIBLE
        # A slide changes which values a row has, so its share is learnt apart from the conditional likelihood.
        shares = np.append(shares, class_weights(margins, len(slides), imaginary)[slides] if slides.any() else [])
        return _Round(experts, weights, shares, margins, self._trust(margins, shares))

    def _trust(self, scores: Floats, shares: Floats) -> Floats:
        """Each row's chance of being right, as if scrambles were rare.

        A density that is fitted without its own tail takes that tail for the mirror image of its body, and so confirms
        itself. With the scrambles' shares held down, only a row that is clearly apart is left out of the next fit.
        """
        tempered = np.append(1, shares[1:] * min(1, _MOST_DISTRUSTED / (shares[1:].sum() + _TINY)))
        posterior = normalise(scores + np.log(tempered)[:, None])[0]
        return (posterior * ~self.changes[: len(scores)]).sum(axis=0) + _TINY


class Score(msgspec.Struct, frozen=True, eq=False):
    coding: Coding
    design: Design
    experts: _Experts
    weights: Floats  # β
    reach: Floats  # the distances beyond which a row is wild
    excluded: list[int]  # the repairs that can't be told from simpler ones, or from none
    alike: list[list[int]]  # sets of columns that can seldom be told apart

    @classmethod
    def fit(cls, rows: Rows, context: list[int], sources: Ints, declared: Orderings) -> Self:
        """Learn from rows of which most are right, with the columns `context` of their context."""
        coding, design = Coding.of(rows.cells), Design.of(rows.cells, rows.context, context)
        given = _Inputs(rows, coding(rows.cells), design(rows.context))
        shown = learn_orderings(np.where(given.coded.vacant, np.nan, rows.cells.numbers))
        orderings = sorted({*declared, *(pair for pair in shown if pair[::-1] not in declared)})
        problem = _Problem.of(given, sources, sorted(orderings))
        fit = problem.solve(keeps_rules(rows, declared) + _TINY)
        experts, weights, scores, shares, trust, changes = fit.experts, fit.weights, fit.margins, fit.shares, fit.trust, problem.changes
        usual = np.quantile(experts.distances(given), 0.9, axis=1, weights=trust, method="inverted_cdf")
        confusion = (expit(scores) * changes) @ trust / (changes @ trust + 1e-300)
        alike, excluded = _indistinct(sources, (confusion > _MOST_CONFUSION) | ~changes.any(axis=1), shares)
        return cls(coding, design, experts, weights, _WILD_DISTANCE * np.maximum(usual, 2), excluded, alike)

    def margins(self, rows: Rows, sources: Ints) -> Floats:
        """s(repaired) − s(standing), (m, n). The first of `sources` is the identity."""
        given = self._inputs(rows)
        scored = _with_blanks(sources)
        scores = np.zeros((len(scored), len(rows)))
        for expert in np.flatnonzero(self.weights):
            scores += self.weights[expert] * self.experts.score(int(expert), given, scored)
        return _margins(scores, sources)

    def is_wild(self, rows: Rows) -> Bools:
        """The rows that are far from all sound ones, on every scale."""
        return np.asarray((self.experts.distances(self._inputs(rows)) > self.reach[:, None]).all(axis=0))

    def _inputs(self, rows: Rows) -> _Inputs:
        return _Inputs(rows, self.coding(rows.cells), self.design(rows.context))


def _with_blanks(sources: Ints) -> Ints:
    """The repairs, and if some are slides, then the standing row with each of its cells emptied."""
    width = sources.shape[1]
    return np.vstack([sources, np.where(np.eye(width), -1, np.arange(width))]) if is_slide(sources).any() else sources


def _margins(scores: Floats, sources: Ints) -> Floats:
    """A slide drops a value, which helps any odd row. So it must beat dropping one value and moving none."""
    margins = scores[: len(sources)] - scores[0]
    margins[is_slide(sources)] -= (scores[len(sources) :] - scores[0]).max(axis=0, initial=0)
    return margins


def changed_by(cells: Cells, sources: Ints) -> Bools:
    """Whether each repair would change each row, (m, n)."""
    hashes = cells.hashes()
    emptied = (sources < 0).astype(float) @ (cells.forms > EMPTY).T
    return sum_over_columns(hashes[:, :, None] != hashes[:, None, :], sources) + emptied > 0


def is_possible(cells: Cells, sources: Ints) -> Bools:
    """(m, n). Fields that slipped left have left the last cell empty."""
    return ~((sources[:, :-1] < 0).any(axis=1)[:, None] & (cells.forms[:, -1] > EMPTY))


def prior_counts(sources: Ints) -> Floats:
    """Imaginary rows for each repair: one in all for those that change something, and most of it for the simplest."""
    moved = np.where(is_slide(sources), 1, moved_by(sources).sum(axis=1))  # slides are a class, as likely as exchanges
    counts = 0.5 ** np.maximum(moved, 2) / np.bincount(moved)[moved] * (moved > 0)
    return counts / (counts.sum() + 1e-300) + _IMAGINARY_SOUND_ROWS * (moved == 0)


def _stack(terms: Floats, counts: Floats, start: Floats, imaginary: Floats) -> tuple[Floats, Floats]:
    """The posterior mode of β and w, for the experts' scores `terms` (experts, m, n) of rows that weigh `counts`."""
    size, flat = len(start), (terms - terms[:, :1]).reshape(len(terms), -1)
    total = counts.sum() + imaginary.sum()
    reserved = (1 - _MOST_SCRAMBLED) * (np.arange(len(imaginary)) == 0)

    def loss(parameters: Floats) -> tuple[float, Floats]:
        weights, free = parameters[:size], softmax(parameters[size:])
        sound = normalise((weights @ flat).reshape(terms.shape[1:]))[0]
        shares = reserved + _MOST_SCRAMBLED * free
        likelihood = shares @ sound
        posterior = sound * shares[:, None] / likelihood
        pull = _WEIGHT_PRECISIONS * (weights - _USUAL_WEIGHTS)
        value = counts @ np.log(likelihood) + imaginary @ np.log(shares) - pull @ (weights - _USUAL_WEIGHTS) / 2
        seen = (posterior @ counts + imaginary) * _MOST_SCRAMBLED * free / shares
        slopes = np.append(flat @ ((posterior - sound) * counts).ravel() - pull, seen - seen.sum() * free)
        return -value / total, -slopes / total  # the first step is as long as the gradient

    first = np.log(np.append(0.8, 0.2 * imaginary[1:]))
    bounds = [(0, most) for most in _MOST_WEIGHTS] + [(-25, 5)] * len(first)
    best = minimize(loss, np.append(start, first), jac=True, bounds=bounds, options={"maxiter": 40, "ftol": 1e-3 / total, "gtol": 0.01 / total}).x
    # Rounding keeps the optimiser's last digits from telling one unit from another.
    return best[:size].round(2), reserved + _MOST_SCRAMBLED * softmax(best[size:])


def _indistinct(sources: Ints, confused: Bools, shares: Floats) -> tuple[list[list[int]], list[int]]:
    """The sets of alike columns, and the repairs to leave out.

    Of the repairs that differ only by alike columns, the simplest stays. So does each plain exchange, since it may be
    clear in a few rows, unless it is about as common as its opposite.
    """
    rivals = (shares > _MOST_RIVALRY * shares[0]) & moved_by(sources).any(axis=1)
    joined = np.eye(sources.shape[1], dtype=bool)
    for source in sources[(rivals | (confused & is_exchange(sources))) & ~is_slide(sources)]:
        joined[np.arange(len(source)), source] = True
    count, kind = connected_components(joined, directed=False)
    kept = is_slide(sources) | is_exchange(sources)
    kept[np.unique(kind[damage_of(sources)], axis=0, return_index=True)[1]] = True
    alike = [np.flatnonzero(kind == index).tolist() for index in range(count) if (kind == index).sum() > 1]
    return alike, np.flatnonzero(~kept | rivals).tolist()
