"""What a rule would say of a row whose cells were read from other columns, while all other rows stay as they are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.rulebook.copies import fingerprints
from ebops.rulebook.kinds.lookup import Lookup
from ebops.rulebook.kinds.series import Series
from ebops.rulebook.rule import BREAKS, HOLDS, Marks, Rule, marked
from ebops.rulebook.table import Table

Names = tuple[str, ...]

_FEWEST_PEERS = 2  # of two rows that disagree, neither outvotes the other
_CHANCE_MINORITY = 0.01
_ROUNDING = 1e-5  # relative
_LEAST_MENDED = 0.25  # of the exceptions. Among small numbers, any column mends a few


@dataclass(frozen=True, eq=False)
class Retrial:
    """A rule on a table. Its methods take the `columns` that are to be read in place of the rule's own."""

    rule: Rule
    table: Table
    _turned: dict[Names, Marks] = field(default_factory=dict)

    @staticmethod
    def of(rule: Rule, table: Table) -> "Retrial":
        return {Lookup: _AmongPeers, Series: _InSeries}.get(type(rule), Retrial)(rule, table)

    def changes(self, rows: Ints, columns: Names) -> Floats:
        """1 where the rule breaks and would hold, −1 where it holds and would break, and else 0."""
        return _change(self._marks(rows, self.rule.columns), self._marks(rows, columns))

    def sides(self, rows: Ints, columns: Names) -> Floats:
        """1 where the rule holds only after the exchange, and −1 where it holds now and would in no company."""
        standing, exchanged = (self._marks(rows, names) == HOLDS for names in (self.rule.columns, columns))
        return np.where(exchanged, ~standing, -1.0 * (standing & (self._all_turned(columns)[rows] != HOLDS)))

    def breaks_in_any_company(self, columns: Names) -> Bools:
        """The rows that would break the rule even if all rows were read so. Others may only be copies of a bad row."""
        return self._all_turned(columns) == BREAKS

    def _all_turned(self, columns: Names) -> Marks:
        if columns not in self._turned:
            self._turned[columns] = self._read(self.table, columns)
        return self._turned[columns]

    def _marks(self, rows: Ints, columns: Names) -> Marks:
        return self._read(self.table.take(rows), columns)

    def _read(self, table: Table, columns: Names) -> Marks:
        fields = {name: table[other] for name, other in zip(self.rule.columns, columns, strict=True)}
        with np.errstate(over="ignore", invalid="ignore"):
            return self.rule.marks(table.with_fields(fields))


class _AmongPeers(Retrial):
    """A lookup holds in a row if most other rows with its deciding values agree with it."""

    def _marks(self, rows: Ints, columns: Names) -> Marks:
        agreeing, peers = self._votes(rows, columns)
        is_tested = (peers >= _FEWEST_PEERS) & (2 * agreeing != peers)
        if columns == self.rule.columns:
            # A minority that is too large for scattered faults has a common cause, and may be the side that is right.
            few = np.flatnonzero(is_tested & (2 * agreeing < peers) & (agreeing > 0))
            is_tested[few] = bdtrc(agreeing[few] - 1, peers[few], self._outvoted) > _CHANCE_MINORITY
        return marked(2 * agreeing > peers, is_tested)

    def _votes(self, rows: Ints, columns: Names) -> tuple[Ints, Ints]:
        """How many other rows have all these cells, and how many the deciding ones. None, if a cell is empty."""
        keys = [self.table[name].keys[rows] for name in columns]
        agreeing, peers = (
            np.append(counts.to_numpy(), 0)[counts.index.get_indexer(prints)] - (prints == own[rows])
            for (own, counts), part in zip(self._counts, (keys, keys[1:]), strict=True)
            for prints in [fingerprints(len(rows), part)]
        )
        return agreeing, peers * ~np.isnan(keys).any(axis=0)

    @cached_property
    def _outvoted(self) -> float:
        agreeing, peers = self._votes(np.arange(len(self.table)), self.rule.columns)
        return float((2 * agreeing < peers)[peers > 0].sum() / max((peers > 0).sum(), 1))

    @cached_property
    def _counts(self) -> list[tuple[np.ndarray, pd.Series]]:
        """Each row's print and the count of each print: of all the rule's cells, and of the deciding ones."""
        keys = [self.table[name].keys for name in self.rule.columns]
        prints = (fingerprints(len(self.table), part) for part in (keys, keys[1:]))
        return [(own, pd.Series(own[~np.isnan(keys[0])]).value_counts(sort=False)) for own in prints]


class _InSeries(Retrial):
    """A value ends one step and starts the next, and both count. The row beside a bad one would only trade them."""

    def changes(self, rows: Ints, columns: Names) -> Floats:
        if columns[1:] != self.rule.columns[1:]:  # the row would have other neighbours
            return np.zeros(len(rows))
        before, after = self._neighbours
        old, new = (self.table[name].numbers for name in (self.rule.columns[0], columns[0]))
        into = [self._step(rows, values[rows], old[before[rows]], before[rows]) for values in (old, new)]
        onward = [self._step(after[rows], old[after[rows]], values[rows], rows) for values in (old, new)]
        return _change(*into) + _change(*onward)

    def sides(self, rows: Ints, columns: Names) -> Floats:
        return self.changes(rows, columns)

    def _step(self, rows: Ints, now: Floats, then: Floats, before: Ints) -> Marks:
        assert isinstance(self.rule, Series)
        times, applies = self.table[self.rule.columns[1]].numbers, (rows >= 0) & (before >= 0) & ~np.isnan(now - then)
        if self.rule.law == "rises":
            return marked(now >= then, applies)
        with np.errstate(over="ignore"):
            is_near = self.rule._sizes(now, then) <= self.rule.bound
        return marked(is_near, applies & (times[rows] - times[before] <= self.rule.longest_gap))

    @cached_property
    def _neighbours(self) -> tuple[Ints, Ints]:
        before, after = self.table.predecessors(*self.rule.columns[1:]), np.full(len(self.table), -1)
        after[before[before >= 0]] = np.flatnonzero(before >= 0)
        return before, after


def mending_pairs(rules: Sequence[Rule], table: Table) -> Iterator[tuple[Names, int]]:
    """Pairs of columns whose exchange would mend many of a rule's exceptions, each with the number of those."""
    for rule in rules:
        if rule.solvable and rule.is_listed and len(broken := np.flatnonzero(rule.marks(table) == BREAKS)) > 1:
            least = max(2, _LEAST_MENDED * len(broken))
            yield from ((pair, count) for pair, count in _mended(rule, table, broken) if count >= least)


def _mended(rule: Rule, table: Table, broken: Ints) -> Iterator[tuple[Names, int]]:
    retrial, others = Retrial.of(rule, table), [name for name in table.names if name not in rule.columns]
    for one, other in combinations(rule.columns, 2):
        columns = tuple({one: other, other: one}.get(name, name) for name in rule.columns)
        yield (one, other), int((retrial.changes(broken, columns) > 0).sum())
    for one in rule.columns:
        wanted = rule.implied(table, one)[broken]
        for other in others:
            yield (one, other), int((np.abs(table[other].keys[broken] - wanted) <= _ROUNDING * np.abs(wanted)).sum())


def _change(standing: Marks, exchanged: Marks) -> Floats:
    return np.where(standing * exchanged < 0, exchanged, 0.0)
