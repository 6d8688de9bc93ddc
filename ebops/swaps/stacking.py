"""The permutation EM that fits the experts and their weights to a batch in which some rows are scrambled.

The score is s(x) = Σₑ βₑ sₑ(x). Given a row's values, its arrangement y has the probability

    Σ_ρ w_ρ exp s(ρ⁻¹y) / Σ_σ exp s(σy),

which is the mixture of Parise, Smyth and Kirshner made conditional, so that the experts need no normalising. A round
fits the experts to the rows believed right as they stand, and then β and w to the experts' scores out of fold.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from ebops.columns.reader import EMPTY
from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.numerics.mixtures import normalise
from ebops.swaps.experts import Expert, Experts, Inputs
from ebops.swaps.floor import RULE_WEIGHT
from ebops.swaps.frequencies import Frequencies
from ebops.swaps.margins import IMPOSSIBLE, changed_by, is_possible, margins_of, with_blanks
from ebops.swaps.permutations import completion, is_slide, sum_over_columns
from ebops.swaps.rows import count_copies
from ebops.swaps.rules import Orderings
from ebops.swaps.shares import class_weights, prior_counts
from ebops.swaps.student import Student

_MOST_ROUNDS = {True: 3, False: 8}  # with numbers and without: words have no median to start from
_SETTLED = 0.01  # the largest change in a row's trust
_TINY = 1e-6
_MOST_SCRAMBLED = 0.5  # without a limit, a useless score could call every row scrambled
_MOST_DISTRUSTED = 0.1
# The normal prior of each β, and its upper limit. Where no sound row is in doubt, the likelihood has no maximum.
_MEANS, _PRECISIONS, _LIMITS = np.transpose(
    [
        *[(0.3, 4.0, 1.5)] * 3,  # the three scales say much the same, and share one vote
        (0.7, 4.0, 2.0),  # forms
        (0.8, 4.0, 2.0),  # values
        (1.0, 4.0, 2.0),  # lift
        (RULE_WEIGHT, 0.1, 7.0),
    ]
)


@dataclass(frozen=True, eq=False)
class Stacked:
    experts: Experts
    weights: Floats  # β
    shares: Floats  # w
    margins: Floats  # (m, n)
    trust: Floats  # each row's chance of being right as it stands


@dataclass(frozen=True, eq=False)
class Stacking:
    """The rows that a score is fitted to, and what stays the same through the rounds."""

    given: Inputs
    sources: Ints
    orderings: Orderings
    changes: Bools  # (m, n)
    counts: Floats  # what each row weighs
    defining: Bools  # the complete rows, if they are most: the others may be damaged as a class, and must not vouch

    @classmethod
    def of(cls, given: Inputs, sources: Ints, orderings: Orderings) -> Self:
        cells = given.rows.cells
        changes, complete = changed_by(cells, sources), np.asarray((cells.forms > EMPTY).all(axis=1))
        # Copies of a row count for less, and a row of equal values shows nothing.
        counts = count_copies(cells.row_hashes()) ** -0.5 * (changes.any(axis=0) + _TINY)
        return cls(given, sources, orderings, changes, counts, complete | (complete.mean() < 0.5))

    def solve(self, allowed: Bools) -> Stacked:
        """A few rounds from a robust start, in which only the `allowed` rows are trusted."""
        fit = self._round(allowed * self._first_trust() + _TINY, None)
        for _ in range(_MOST_ROUNDS[self._has_numbers] - 1):
            last, fit = fit, self._round(fit.trust, fit)
            if np.abs(fit.trust - last.trust).max() < _SETTLED:
                break
        return fit

    @property
    def _has_numbers(self) -> bool:
        return not np.isnan(self.given.coded.scaled[0]).all()

    def _first_trust(self) -> Floats:
        """By medians and forms alone, before any expert has seen a scrambled row and made room for it."""
        coded, sources, constant = self.given.coded, self.sources[~is_slide(self.sources)], self.given.design[0][:, :1]
        students = [Student.robust_start(x, 1).log_densities(x, constant, coded.fold, sources) for x in coded.scaled]
        forms = Frequencies.fit(coded, self.counts * self.defining, levels=1)
        scores = np.mean(students, axis=0) + sum_over_columns(forms(coded), sources)
        return self._trust(scores, class_weights(scores, len(sources), prior_counts(sources)))

    def _round(self, trust: Floats, last: Stacked | None) -> Stacked:
        given, slides, imaginary = self.given, is_slide(self.sources), prior_counts(self.sources)
        experts = Experts.fit(given, self.counts * trust, self.defining, self.orderings, last.experts if last else None)
        repairs = with_blanks(self.sources)
        scored = np.vstack([repairs, completion(self.sources[~slides])])
        terms = np.array([experts.score(expert, given, scored) for expert in Expert])
        start = last.weights if last else _MEANS
        weights, shares = _stack(terms[:, ~is_slide(scored)], self.counts * self.defining, start, imaginary[~slides])
        margins = margins_of(np.tensordot(weights, terms[:, : len(repairs)], 1), self.sources)
        margins[~is_possible(given.rows.cells, self.sources)] = IMPOSSIBLE
        if slides.any():  # a slide changes which values a row has, so the conditional likelihood can't weigh it
            shares = np.append(shares, class_weights(margins, len(slides), imaginary)[slides])
        return Stacked(experts, weights, shares, margins, self._trust(margins, shares))

    def _trust(self, scores: Floats, shares: Floats) -> Floats:
        """Each row's chance of being right, as if scrambles were rare.

        A density that is fitted without its own tail takes that tail for the mirror image of its body, and so confirms
        itself. With the scrambles' shares held down, only a row that is clearly apart is left out of the next fit.
        """
        most = _MOST_DISTRUSTED if self._has_numbers else 1.0  # words have no tails
        tempered = np.append(1, shares[1:] * min(1, most / (shares[1:].sum() + _TINY)))
        posterior = normalise(scores + np.log(tempered)[:, None])[0]
        return (posterior * ~self.changes[: len(scores)]).sum(axis=0) + _TINY


def _stack(terms: Floats, counts: Floats, start: Floats, imaginary: Floats) -> tuple[Floats, Floats]:
    """The posterior mode of β and w, for the scores `terms` (experts, arrangements, n) of rows that weigh `counts`.

    The first arrangements are the repairs, each with its `imaginary` rows. The others count only in the denominator.
    """
    experts, repairs, total = len(start), len(imaginary), counts.sum() + imaginary.sum()
    flat = (terms - terms[:, :1]).reshape(experts, -1)
    reserved = (1 - _MOST_SCRAMBLED) * (np.arange(repairs) == 0)

    def loss(parameters: Floats) -> tuple[float, Floats]:
        weights, free = parameters[:experts], softmax(parameters[experts:])
        shares = reserved + _MOST_SCRAMBLED * free
        sound = normalise((weights @ flat).reshape(terms.shape[1:]))[0]
        likelihood = shares @ sound[:repairs] + 1e-300
        posterior = sound[:repairs] * shares[:, None] / likelihood
        pull = _PRECISIONS * (weights - _MEANS)
        value = counts @ np.log(likelihood) + imaginary @ np.log(shares) - pull @ (weights - _MEANS) / 2
        seen = (posterior @ counts + imaginary) * _MOST_SCRAMBLED * free / shares
        sound[:repairs] -= posterior
        slopes = np.append(-(flat @ (sound * counts).ravel()) - pull, seen - seen.sum() * free)
        return -value / total, -slopes / total  # for each row, since the first step is as long as the gradient

    first = np.append(start, np.log(np.append(0.8, 0.2 * imaginary[1:])))
    bounds = [(0, limit) for limit in _LIMITS] + [(-25, 5)] * repairs
    precision = {"maxiter": 40, "ftol": 1e-3 / total, "gtol": 0.01 / total}
    best = minimize(loss, first, jac=True, bounds=bounds, options=precision).x
    # Rounding keeps the optimiser's last digits from telling one unit from another.
    return best[:experts].round(2), reserved + _MOST_SCRAMBLED * softmax(best[experts:])
