"""What may have happened to a row: a scramble, or an error that no scramble explains."""

from dataclasses import dataclass

import msgspec
import numpy as np

from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.numerics.mixtures import Mixture
from ebops.swaps.density import Density
from ebops.swaps.scale import Scale

_WRONG_SCALES = np.array([1.0, 30.0, 1000.0])


@dataclass(frozen=True, eq=False)
class Rows:
    values: Floats  # (n, d), NaN for empty cells
    context: Floats  # (n, p)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Ints | Bools | slice) -> "Rows":
        return Rows(self.values[rows], self.context[rows])

    def followed_by(self, other: "Rows") -> "Rows":
        return Rows(np.vstack([self.values, other.values]), np.vstack([self.context, other.context]))


class SwapModel(msgspec.Struct, frozen=True, eq=False, tag="robust"):
    """The classes are the scrambles, then a near miss of an ordering, one for each wrong cell, and all cells wrong."""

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

    def log_terms(self, rows: Rows) -> Floats:
        """The log density of each row under each class, (classes, n)."""
        values, shift, count = self.scale(rows.values), rows.context @ self.slopes, len(self.scrambles)
        width, empty = values.shape[1], np.isnan(values)
        terms = np.full((count + width + 2, len(rows)), -np.inf)
        for index, undo in enumerate(np.argsort(self.scrambles, axis=1)):
            possible = np.flatnonzero(in_order(values, [(undo[low], undo[high]) for low, high in self.orderings]))
            restored = values[possible][:, undo]
            terms[index, possible] = self.density.log_density(restored - shift[possible]) + self._log_pattern(restored)
        terms[:count] -= np.log1p(-self.beyond_orderings)
        residuals, broken = values - shift, ~in_order(values, self.orderings)
        terms[count, broken] = self.density.log_density(residuals[broken]) - np.log(max(self.beyond_orderings, 1e-3))
        wrong = np.where(empty, 0, self._log_wrong(values))
        for column in range(width):
            others = np.arange(width) != column
            rest = Density(self.density.parts.marginal(others), self.density.freedom).log_density(residuals[:, others])
            terms[count + 1 + column] = np.where(empty[:, column], -np.inf, rest + wrong[:, column])
        terms[-1] = wrong.sum(axis=1)
        terms[count:] += self._log_pattern(values)
        return terms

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

    def log_terms(self, rows: Rows) -> Floats:
        return np.array(
            [self.gaussian.log_joint(rows.values[:, undo])[0] for undo in np.argsort(self.scrambles, axis=1)]
        )


def in_order(values: Floats, orderings: list[tuple[int, int]]) -> Bools:
    """The rows that break no ordering. An empty cell breaks none."""
    sound = np.ones(len(values), bool)
    for low, high in orderings:
        sound &= ~(values[:, low] > values[:, high])
    return sound
