"""What may have happened to a row: a scramble, or an error that no scramble explains."""

from dataclasses import dataclass

import msgspec
import numpy as np
import pandas as pd

from ebops.numerics.arrays import Bools, Floats, Ints, sample_rows
from ebops.numerics.mixtures import Mixture
from ebops.swaps.mixtures.density import Density
from ebops.swaps.mixtures.scale import Scale
from ebops.swaps.shares import class_weights

_WRONG_SCALES = np.array([1.0, 30.0, 1000.0])
_ROWS_PER_REPEAT = 4000
_MANY_DISTINCT = 100


@dataclass(frozen=True, eq=False)
class Points:
    values: Floats  # (n, d), NaN for empty cells
    context: Floats  # (n, p)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Ints | Bools | slice) -> "Points":
        return Points(self.values[rows], self.context[rows])


class SwapModel(msgspec.Struct, frozen=True, eq=False, tag="robust"):
    """What ebops 0.1 fitted. It is still applied, and never fitted anew.

    The classes are the scrambles, then a near miss of an ordering, one for each wrong cell, and all cells wrong.
    """

    scrambles: list[list[int]]  # those that can be told from simpler ones
    density: Density  # of a sound row less context × slopes
    slopes: Floats
    orderings: list[tuple[int, int]]  # (low, high)
    beyond_orderings: float  # the density's mass where an ordering is broken
    empty_rates: Floats
    wrong_centre: float
    wrong_scale: float
    scale: Scale  # on which all of the above are measured
    alike: list[list[int]]  # sets of columns that can't be told apart

    def log_terms(self, rows: Points) -> Floats:
        """The log density of each row under each class, (classes, n)."""
        values, shift, count = self.scale(rows.values), rows.context @ self.slopes, len(self.scrambles)
        width, empty = values.shape[1], np.isnan(values)
        terms = np.full((count + width + 2, len(rows)), -np.inf)
        for index, undo in enumerate(np.argsort(self.scrambles, axis=1)):
            possible = np.flatnonzero(_in_order(values, [(undo[low], undo[high]) for low, high in self.orderings]))
            restored = values[possible][:, undo]
            terms[index, possible] = self.density.log_density(restored - shift[possible]) + self._log_pattern(restored)
        terms[:count] -= np.log1p(-self.beyond_orderings)
        residuals, broken = values - shift, ~_in_order(values, self.orderings)
        terms[count, broken] = self.density.log_density(residuals[broken]) - np.log(max(self.beyond_orderings, 1e-3))
        wrong = np.where(empty, 0, self._log_wrong(values))
        for column in range(width):
            others = np.arange(width) != column
            rest = Density(self.density.parts.marginal(others), self.density.freedom).log_density(residuals[:, others])
            terms[count + 1 + column] = np.where(empty[:, column], -np.inf, rest + wrong[:, column])
        terms[-1] = wrong.sum(axis=1)
        terms[count:] += self._log_pattern(values)
        return terms

    def class_shares(self, rows: Points, most: int, imaginary: Floats, rng: np.random.Generator) -> Floats:
        """Half a row comes off each scramble's count, so that one chance fit can't establish it."""
        count, errors = len(self.scrambles), rows.values.shape[1] + 2
        caution = np.concatenate([[1], np.full(count - 1, -0.5), np.full(errors, 0.5 / errors)])
        return class_weights(self.log_terms(_without_repeats(rows, most, rng)), count, imaginary + caution)

    def _log_pattern(self, values: Floats) -> Floats:
        return np.isnan(values) @ np.log(self.empty_rates / (1 - self.empty_rates))

    def _log_wrong(self, values: Floats) -> Floats:
        """The density of a wrong value: Cauchy's, on scales from that of all the columns up to slipped decimals."""
        squares = np.square((values - self.wrong_centre) / self.wrong_scale)
        density = sum(scale / (scale**2 + squares) for scale in _WRONG_SCALES) / len(_WRONG_SCALES)
        return np.log(density / (np.pi * self.wrong_scale) + 1e-300)


class PaperModel(msgspec.Struct, frozen=True, eq=False, tag="paper"):
    """Parise, Smyth and Kirshner: one Gaussian, and no class but the scrambles."""

    scrambles: list[list[int]]
    gaussian: Mixture

    @property
    def alike(self) -> list[list[int]]:
        return []

    def class_shares(self, rows: Points, most: int, imaginary: Floats, rng: np.random.Generator) -> Floats:
        return class_weights(self.log_terms(rows[sample_rows(len(rows), most, rng)]), len(self.scrambles))

    def log_terms(self, rows: Points) -> Floats:
        """log N(ρ⁻¹y; μ, Σ) for each scramble ρ and row y, (m, n)."""
        return np.array(
            [self.gaussian.log_joint(rows.values[:, undo])[0] for undo in np.argsort(self.scrambles, axis=1)]
        )


def _without_repeats(rows: Points, most: int, rng: np.random.Generator) -> Points:
    """At most `most` rows, with few copies of each: repeated rows must not vouch for each other."""
    rows = rows[sample_rows(len(rows), most, rng)]
    keys = pd.util.hash_pandas_object(pd.DataFrame(rows.values), index=False)
    copies = keys.groupby(keys.to_numpy())
    # In a large table of rounded values, repeats are the rule.
    usual = np.median(copies.transform("size")) - 1 if copies.ngroups >= _MANY_DISTINCT else 0
    return rows[copies.cumcount().to_numpy() <= usual + len(rows) // _ROWS_PER_REPEAT]


def _in_order(values: Floats, orderings: list[tuple[int, int]]) -> Bools:
    """The rows that break no ordering. An empty cell breaks none."""
    sound = np.ones(len(values), bool)
    for low, high in orderings:
        sound &= ~(values[:, low] > values[:, high])
    return sound
