"""The rows and labels of one group, and the model that relates them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import msgspec
import numpy as np

from ebops.bayes.counts import CountModel
from ebops.bayes.noise import Channel
from ebops.numerics.arrays import Bools, Floats, Ints, has_any
from ebops.numerics.mixtures import Mixture

# Where a channel was learnt. "nothing" means that no relation between features and labels could be shown.
Source = Literal["given", "standing pairs", "reference", "links", "moments", "nothing"]


class Relation(msgspec.Struct, frozen=True, eq=False):
    channel: Channel | None  # None under the count models, which have nothing to fit
    source: Source
    label_density: Mixture | None = None
    feature_density: Mixture | None = None
    overlap: float = 0.5  # of two tables; where the next estimate starts
    counts: CountModel | None = None
    lag: int = 0  # by how many rows the labels trail the features by nature

    @property
    def can_link(self) -> bool:
        return self.source not in ("moments", "nothing") and not self.lag and bool(self.counts or self.label_density)


@dataclass(frozen=True, eq=False)
class Sides:
    """Features (n, d) and labels (m, e), with NaN for empty cells."""

    features: Floats
    labels: Floats
    own: Ints  # the label that stands on each row, or −1
    variances: Floats | None = None  # of each feature cell's own error
    exposure: Floats | None = None

    @classmethod
    def paired(
        cls, features: Floats, labels: Floats, variances: Floats | None = None, exposure: Floats | None = None
    ) -> "Sides":
        """One table: label i stands on row i, unless it is empty."""
        own = np.where(has_any(labels), np.arange(len(labels)), -1)
        return cls(features, labels, own, variances, exposure)

    @cached_property
    def usable_rows(self) -> Bools:
        return has_any(self.features)

    @cached_property
    def usable_labels(self) -> Bools:
        return has_any(self.labels)

    @cached_property
    def standing(self) -> Ints:
        """The rows that have both features and a label."""
        return np.flatnonzero(self.usable_rows & (self.own >= 0))

    def select(self, rows: Ints, labels: Ints) -> "Sides":
        """These rows and labels, in this order. A row whose label is left out has none."""
        place = np.full(len(self.labels) + 1, -1)
        place[labels] = np.arange(len(labels))
        variances, exposure = (None if values is None else values[rows] for values in (self.variances, self.exposure))
        features, chosen = self.features.take(rows, axis=0), self.labels.take(labels, axis=0)
        return Sides(features, chosen, place[self.own[rows]], variances, exposure)

    def pairs(self, rows: Ints, labels: Ints) -> "Sides":
        """A table whose row k holds `rows[k]` and `labels[k]`."""
        return replace(self.select(rows, labels), own=np.arange(len(rows)))

    def unpaired(self) -> "Sides":
        return replace(self, own=np.full(len(self.features), -1))
