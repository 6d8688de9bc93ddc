"""What a cause of a fault of order is given, and what it proposes. Positions are in a lineup."""

from abc import ABC
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, Self, TypeVar

import numpy as np

from ebops.faults.cause import Cause, Pattern
from ebops.faults.shuffled.lineups import Lineup
from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.numerics.budget import LEAST_PROBABILITY, within_budget
from ebops.orders.alignment import Alignment
from ebops.orders.candidates import Order
from ebops.orders.sightings import sightings, windows_of
from ebops.orders.sorts import Sort
from ebops.orders.subsequences import Draw

Detail = TypeVar("Detail")

_MOST_SIGHTINGS = 3


@dataclass(frozen=True, eq=False)
class Inquiry:
    """A lineup, how well its labels fit their rows at each offset, and the key's order that they fit best."""

    lineup: Lineup
    normal: int | None  # the lag that its source has by nature, if that is known
    alignment: Alignment
    sort: Sort | None = None
    is_in_place: bool = False  # its labels fit their rows as they stand, from end to end
    explained: Ints = field(default_factory=lambda: np.empty(0, np.intp))  # the rows that another cause accounts for

    @property
    def is_one_run(self) -> bool:
        """Whether its labels may have slipped anywhere in it, from where they would stand by nature."""
        return len(self.lineup.segments) == 1 and not self.normal and not self.is_in_place

    @cached_property
    def sighted(self) -> tuple[Ints, Ints]:
        """Rows and labels that seem to be pairs, though they stand apart."""
        features, labels = self.lineup.feature_series[1], self.lineup.label_series[1]
        shape = len(windows_of(len(features))), self.lineup.feature_values.shape[1], self.lineup.label_values.shape[1]
        partner = np.full(len(features), -1)
        for seen in reversed(sightings(features, labels, np.ones(shape, bool))[:_MOST_SIGHTINGS]):
            partner[seen.rows] = seen.labels
        for stretch in self.alignment.stretches:
            partner[stretch.start : stretch.stop] = stretch.partner
        return np.flatnonzero(partner >= 0), partner[partner >= 0]


@dataclass(frozen=True, eq=False)
class Rearrangement(Generic[Detail]):
    """The label that each of some rows should have, and which of those moves are sure enough if its cause is true."""

    pattern: Pattern
    detail: Detail  # what its cause puts into words
    rows: Ints
    partner: Ints  # −1 for none
    probability: Floats
    moves: Bools
    remark: str = ""  # why nothing, or not everything, moves
    least: int | None = None  # of the rows that are out of step, if that is not known of them all
    cost: float | None = None  # the log odds against it beforehand, unless its search has proven it already
    draws: Sequence[Draw] = ()  # if it was fitted to the rows: paths to prove it by, with each row's label
    order: Order | None = None  # if it undoes a key's order
    blame: float | None = None  # the log odds that the labels slipped, and not the rows, if its cause can tell
    misfits: int = 0  # the rows that the judge expects it to get wrong, if those are too many to apply it

    @classmethod
    def unmoved(cls, pattern: Pattern, detail: Detail, rows: Ints, remark: str = "", least: int | None = None) -> Self:
        """One with no guess at any row's label. With no `rows` either, it is only a warning."""
        count = len(rows)
        return cls(pattern, detail, rows, np.full(count, -1), np.zeros(count), np.zeros(count, bool), remark, least)

    @classmethod
    def of_all(cls, pattern: Pattern, detail: Detail, lineup: Lineup, partner: Ints, probability: Floats) -> Self:
        """From each row's label. Rows that would get the values which they have must not dilute the budget."""
        rows = np.flatnonzero((partner != lineup.own) | (probability < LEAST_PROBABILITY))
        partner, probability = partner[rows], probability[rows]
        changes = (partner >= 0) & (lineup.contents[partner] != lineup.contents[rows])
        sure = within_budget(np.where(changes, probability, 0), lineup.batch.options.max_error_rate)
        moves = sure | (sure.any() & (partner >= 0) & (partner != rows) & ~changes & (probability > 0.5))
        return cls(pattern, detail, rows, partner, probability, moves)


class OrderCause(Cause[Inquiry, Rearrangement[Detail], Rearrangement[Detail]], ABC):
    takes_all = True  # it accounts for a whole lineup, so it is false if any part of that doesn't fit
