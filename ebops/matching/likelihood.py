"""The evidence that a label belongs to a row, which is all that matching knows of a relation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from ebops.matching.sides import Sides
from ebops.numerics.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Candidates:
    """Pairs in the order of their rows. A row that has any has its own label among them."""

    rows: Ints
    labels: Ints
    log_ratio: Floats
    missed: Floats  # for each row, the chance that a label which moved away from it is not among its candidates

    @property
    def starts(self) -> Ints:
        return np.concatenate([[0], np.cumsum(np.bincount(self.rows, minlength=len(self.missed)))])


class Likelihood(Protocol):
    sides: Sides

    def log_ratio(self, rows: Ints, labels: Ints) -> Floats:
        """For each pair (`rows[k]`, `labels[k]`), log p(u, v) / p(u) p(v): how much likelier it is than by chance."""

    def candidates(self, looseness: Floats | None = None) -> Candidates:
        """The few labels that could belong to each row. `looseness` is each label's chance of being misplaced.

        Where that is 0, the label and its row may be left out.
        """


@runtime_checkable
class Exact(Protocol):
    """Among few classes, EM hardly tells outliers from moves. A likelihood that can count them says where to start."""

    @property
    def odd_share(self) -> float:
        """Of the labels that misfit, about how many are outliers."""


@dataclass(frozen=True, eq=False)
class Space:
    """Coordinates in which a row's true label is near it."""

    rows: Floats
    labels: Floats
    # For rows (positions in `rows`) and squared distances: the chance that a true label lies farther off than that.
    beyond: Callable[[Ints, Floats], Floats]


class SpatialLikelihood(Likelihood, Protocol):
    """A likelihood whose candidates are a row's nearest labels, which `find_candidates` looks up."""

    def kinds(self) -> tuple[list[Ints], list[Ints]]:
        """The rows and the labels, each split into sets that can share a `space`."""

    def space(self, rows: Ints, labels: Ints) -> Space: ...
