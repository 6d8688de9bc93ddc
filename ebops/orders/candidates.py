"""The orders that labels may have been left in: a column's sort or grouping, the ids as text, or the reverse."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.orders.series import spread_rows


@dataclass(frozen=True, eq=False)
class Order:
    """A guess that the k-th label belongs to row `rows[k]`, or with `of_rows` the k-th row to label `rows[k]`."""

    kind: Literal["column", "grouped", "text", "reversed"]
    rows: Ints
    key: str = ""  # the column sorted by
    descending: bool = False
    ties: Bools | None = None  # whether each place has the same key as the one before
    of_rows: bool = False
    further: tuple[tuple[str, bool], ...] = ()  # the keys that break ties, and whether each descends

    @property
    def runs(self) -> Ints:
        """For each of the positions in `rows`, the rank of its key. Equal keys share one."""
        runs = np.empty_like(self.rows)
        runs[self.rows] = np.arange(len(runs)) if self.ties is None else np.cumsum(~self.ties)
        return runs

    def then(self, other: "Order") -> "Order":
        """This order, with its ties broken by the other's key."""
        runs = self.runs
        rows = _within(other.rows, runs)
        ties = _ties(other.runs[rows].astype(float), runs[rows])
        further = (*self.further, (other.key, other.descending))
        return replace(self, rows=rows, ties=ties if ties.any() else None, further=further)

    def pairs(self, places: Ints, rows: Ints | None = None) -> tuple[Ints, Ints]:
        """The rows and the labels that meet at these places. `rows` stands in for the order's own."""
        moved = (self.rows if rows is None else rows)[places]
        return (places, moved) if self.of_rows else (moved, places)

    @property
    def partner(self) -> Ints:
        """Each row's label."""
        if self.of_rows:
            return self.rows
        partner = np.empty_like(self.rows)
        partner[self.rows] = np.arange(len(partner))
        return partner


def orders_by(key: str, values: Floats, group: Ints | None = None, *, of_rows: bool = False) -> Iterator[Order]:
    """A column's stable sorts within groups, with empty cells last: up, down, and up read backwards."""
    rising, falling = (_within(order, group) for order in _stable_orders(values))
    sorts = [(rising, False), (backwards(len(values), group, rising), True)]
    if has_ties := bool((_ties(values[rising], group)).any()):
        sorts.insert(1, (falling, True))
    for rows, descending in sorts:
        yield Order("column", rows, key, descending, _ties(values[rows], group) if has_ties else None, of_rows)


def grouping_by(key: str, values: Floats, group: Ints | None = None) -> Iterator[Order]:
    """Equal values together, in the order of their first appearance, unless they are so already."""
    if len(np.unique(probe := values[spread_rows(len(values))])) < len(probe):
        codes = pd.factorize(values, use_na_sentinel=False)[0]
        codes = codes if group is None else pd.factorize(group * len(codes) + codes)[0]
        if (np.diff(codes) < 0).any():
            rows = _stable_orders(codes.astype(float))[0]
            yield Order("grouped", rows, key, ties=_ties(values[rows], group))


def text_order(numbers: Ints, group: Ints | None = None) -> Order:
    """Whole numbers from 0 up as they sort when spelt: 1, 10, 100, 2."""
    digits = np.searchsorted(10 ** np.arange(1, 19), numbers, side="right")
    padded = numbers.astype(np.uint64) * (10 ** (digits.max() - digits)).astype(np.uint64)
    return Order("text", _within(np.lexsort((digits, padded)), group))


def backwards(count: int, group: Ints | None, rows: Ints | None = None) -> Ints:
    """`rows`, or else all positions, with each group's in reverse."""
    places = _within(np.arange(count)[::-1], group)
    return places if rows is None else rows[places]


def _stable_orders(values: Floats) -> tuple[Ints, Ints]:
    """Rising and falling. NumPy's stable sort is quick only for small integers, and its other sort is for any."""
    probe = values[spread_rows(len(values))]
    if len(np.unique(probe)) == len(probe) and not _ties(values[order := np.argsort(values)], None).any():
        return order, np.roll(order[::-1], -int(np.isnan(values[order[-1]])))
    codes, levels = pd.factorize(values, sort=True)
    rising, falling = (np.where(codes < 0, len(levels), way) for way in (codes, len(levels) - 1 - codes))
    if len(levels) < 2**16:
        return np.argsort(rising.astype(np.uint16), kind="stable"), np.argsort(falling.astype(np.uint16), kind="stable")
    count, places = len(values), np.arange(len(values))
    return np.sort(rising * count + places) % count, np.sort(falling * count + places) % count


def _within(order: Ints, group: Ints | None) -> Ints:
    return order if group is None else order[np.argsort(group[order], kind="stable")]


def _ties(keys: Floats, group: Ints | None) -> Bools:
    same = (keys[1:] == keys[:-1]) | (np.isnan(keys[1:]) & np.isnan(keys[:-1]))
    return np.append(False, same if group is None else same & (group[1:] == group[:-1]))
