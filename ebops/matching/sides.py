"""The rows and labels of one group, as arrays."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ebops.columns.kinds import Column
from ebops.numerics.arrays import Bools, Floats, Ints, has_any

_BY_ROW = ("variances", "exposure", "context", "time", "place")


@dataclass(frozen=True, eq=False)
class Sides:
    """Features (n, d) and labels (m, e): numbers, or the codes of classes and text, with NaN for empty cells."""

    features: Floats
    labels: Floats
    own: Ints  # the label that stands on each row, or −1
    variances: Floats | None = None  # of each feature cell's own error
    exposure: Floats | None = None
    context: Floats | None = None  # (n, p): what else describes each row
    time: Floats | None = None  # each row's rank in `order_by`, if the user gave it
    place: Ints | None = None  # each row's position in its group, which decides its fold
    feature_kinds: tuple[Column, ...] = ()  # with none, all are numbers
    label_kinds: tuple[Column, ...] = ()
    context_kinds: tuple[Column, ...] = ()

    @classmethod
    def paired(cls, features: Floats, labels: Floats, *more: Any, **named: Any) -> "Sides":
        """One table: label i stands on row i, unless it is empty."""
        return cls(features, labels, np.where(has_any(labels), np.arange(len(labels)), -1), *more, **named)

    @property
    def is_numeric(self) -> bool:
        return all(kind.is_numeric for kind in (*self.feature_kinds, *self.label_kinds))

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
        by_row = {name: values[rows] for name in _BY_ROW if (values := getattr(self, name)) is not None}
        features, chosen = self.features.take(rows, axis=0), self.labels.take(labels, axis=0)
        return replace(self, features=features, labels=chosen, own=place[self.own[rows]], **by_row)

    def usable(self) -> "Sides":
        """Without the rows and labels that are wholly empty."""
        if self.usable_rows.all() and self.usable_labels.all():
            return self
        return self.select(np.flatnonzero(self.usable_rows), np.flatnonzero(self.usable_labels))

    def pairs(self, rows: Ints, labels: Ints) -> "Sides":
        """A table whose row k holds `rows[k]` and `labels[k]`."""
        return replace(self.select(rows, labels), own=np.arange(len(rows)))

    def standing_pairs(self) -> "Sides":
        return self.pairs(self.standing, self.own[self.standing])

    def unpaired(self) -> "Sides":
        return replace(self, own=np.full(len(self.features), -1))

    def realigned(self, rows: Ints, labels: Ints) -> "Sides":
        """With these labels standing on these rows, and on no other."""
        if not len(rows):
            return self
        own = np.where(np.isin(self.own, labels), -1, self.own)
        own[rows] = labels
        return replace(self, own=own)
