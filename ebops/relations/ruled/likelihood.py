"""The evidence that exact rules give for a pair, and the labels that they allow a row.

A rule that holds is as telling as its value is rare: the log ratio is −log p(value). Rules that hold together share the
frequency of their joint value, so that no fact counts twice. Each rule that breaks costs a fixed amount.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ebops.matching.candidates import with_own_labels
from ebops.matching.likelihood import Candidates
from ebops.matching.sides import Sides
from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.relations.ruled.tables import Tables
from ebops.rulebook.copies import fingerprints, joint_keys
from ebops.rulebook.kinds.lookup import Lookup
from ebops.rulebook.rule import BREAKS, HOLDS, Rule

_LOG_BROKEN = np.log(0.01)
_PRIOR_CELLS = 10  # that have the rule's average chance, beside those of a side with few cells
_CHANCE_MATCHES = 5  # outliers for each that shows, since the others find a partner by chance
_MOST_LOOSE, _MOST_IN_PLACE = 16, 2  # labels for each row


class _Lone(NamedTuple):
    """A column that is alone on its side of an exact rule, which therefore implies it from the other side."""

    rule: Rule
    column: str
    is_label: bool


class _Keys(NamedTuple):
    """A row and a label can keep a rule only if these are within the `margin` of each other."""

    rows: Floats
    labels: Floats
    margin: float


class _Dealt(NamedTuple):
    """A few of the labels that suit each row. The others are `untried`, unless all are equal."""

    pairs: Ints
    untried: Floats  # their looseness
    stands_for: Floats  # how many equal labels each of the few does


class RuledLikelihood:
    def __init__(self, rules: Sequence[Rule], sides: Sides, columns: Bools | None = None) -> None:
        self.sides, self._tables = sides, Tables.of(sides)
        rows, labels = self._tables.rows.names, self._tables.labels.names
        chosen = set(rows) if columns is None else {rows[index] for index in np.flatnonzero(columns)}
        self._rules = [rule for rule in rules if chosen & set(rule.columns) and {*rows, *labels} >= set(rule.columns)]
        if any(isinstance(rule, Lookup) for rule in self._rules):  # a saved one may be out of date
            standing = self._tables.pairs(sides.standing, sides.own[sides.standing])
            self._rules = [rule.settled(standing) for rule in self._rules]
        self._lone = [lone for rule in self._rules for lone in _lone_columns(rule, labels)[:1]]

    def log_ratio(self, rows: Ints, labels: Ints) -> Floats:
        pairs, nothing = self._tables.pairs(rows, labels), np.zeros(len(rows))
        with np.errstate(over="ignore", invalid="ignore"):
            marks = {rule: rule.marks(pairs) for rule in self._rules}
        gains = [np.where(marks[rule] == HOLDS, -np.log(_chance([rule])), 0) for rule in self._unsolved]
        for some, rarity in zip(self._sets, self._rarities, strict=True):
            holds = np.all([marks[lone.rule] == HOLDS for lone in some], axis=0)
            gains.append(np.where(holds, rarity[labels if some[0].is_label else rows], 0))
        broken = sum((marked == BREAKS for marked in marks.values()), nothing)
        return np.asarray(np.max([nothing, *gains], axis=0) + _LOG_BROKEN * broken)

    def candidates(self, looseness: Floats | None = None) -> Candidates:
        own = self.sides.own
        looseness = np.ones(len(self.sides.labels)) if looseness is None else looseness
        asks, missed = np.append(looseness, 1)[own] > 0, np.ones(len(own))
        found, left, stands_for = [np.empty((2, 0), np.intp)], asks.copy(), np.ones(len(own))
        for keys in self._keys:
            rows, is_keyed = np.flatnonzero(left & ~np.isnan(keys.rows)), ~np.isnan(keys.labels)
            loose = self._dealt(keys, rows, is_keyed & (looseness > 0.5), looseness, _MOST_LOOSE)
            rest = self._dealt(keys, rows, is_keyed & (looseness > 0) & (looseness <= 0.5), looseness, _MOST_IN_PLACE)
            start, stop = _ranges(np.sort(keys.labels[is_keyed]), keys.rows[rows], keys.margin)
            unseen = (loose.untried + rest.untried) * len(looseness) / np.maximum(stop - start, 1)
            missed[rows] = np.minimum((unseen + looseness[~is_keyed].sum()) / max(looseness.sum(), 1e-12), 1)
            left[rows], stands_for[rows] = False, loose.stands_for
            found += [loose.pairs, rest.pairs]
        rows, labels = np.hstack(found)
        rows, labels = with_own_labels(rows, labels, np.where(asks, own, -1))
        equals = np.where((labels != own[rows]) & (looseness[labels] > 0.5), stands_for[rows], 1)
        return Candidates(rows, labels, self.log_ratio(rows, labels) + np.log(equals), missed)

    @cached_property
    def odd_share(self) -> float:
        """From the misfits that lack a value which no other holds."""
        rows = self.sides.standing
        rows = rows[self.log_ratio(rows, self.sides.own[rows]) < 0]
        if not len(rows) or not self._keys:
            return 1.0
        keys = self._keys[0]
        wanted, held = keys.rows[rows], keys.labels[self.sides.own[rows]]
        if not len(wanted := wanted[~np.isnan(wanted)]):
            return 1.0
        on_offer, wanting = (np.diff(_ranges(np.sort(part), wanted, keys.margin), axis=0) for part in (held, wanted))
        return float(_CHANCE_MATCHES * (1 - np.minimum(on_offer / wanting, 1).mean()))

    def _dealt(self, keys: _Keys, rows: Ints, among: Bools, looseness: Floats, most: int) -> _Dealt:
        """Rows that want the same labels start at different ones, so that there are enough to go round."""
        labels = np.flatnonzero(among)
        labels = labels[np.lexsort((self._identities[labels], keys.labels[labels]))]
        start, stop = _ranges(keys.labels[labels], keys.rows[rows], keys.margin)
        width, own = stop - start, self.sides.own[rows]
        turn = pd.Series(start).groupby([start, np.append(looseness, 1)[own] > 0.5]).cumcount().to_numpy()
        asker, step = np.nonzero(np.arange(most) < width[:, None])
        pairs = np.array([rows[asker], labels[start[asker] + (turn[asker] + step) % width[asker]]])
        mass, identities = np.append(0, np.cumsum(looseness[labels])), self._identities[labels]
        changes = np.append(0, np.cumsum(np.append(identities[1:] != identities[:-1], False)))
        is_varied, tried = changes[np.maximum(stop - 1, start)] > changes[start], most / np.maximum(width, most)
        return _Dealt(pairs, is_varied * (mass[stop] - mass[start]) * (1 - tried), np.where(is_varied, 1, 1 / tried))

    @cached_property
    def _keys(self) -> list[_Keys]:
        """By all the rules together, and then by each, the sharpest first."""
        each = [self._keys_of(lone) for lone in sorted(self._lone, key=lambda lone: _chance([lone.rule]))]
        exact = [keys for keys in each if not keys.margin and not np.isnan(keys.labels).any()]
        if len(exact) < 2 or exact[0] is not each[0]:
            return each
        return [_Keys(joint_keys([keys.rows for keys in exact]), joint_keys([keys.labels for keys in exact]), 0), *each]

    def _keys_of(self, lone: _Lone) -> _Keys:
        own, count, column = self.sides.own, len(self.sides.labels), lone.column
        if lone.is_label:
            pairs = self._tables.pairs(np.arange(len(own)), np.where(own >= 0, own, np.arange(len(own)) % count))
        else:
            holders = np.arange(count) % len(own)
            holders[own[own >= 0]] = np.flatnonzero(own >= 0)
            pairs = self._tables.pairs(holders, np.arange(count))
        with np.errstate(over="ignore", invalid="ignore"):
            wanted, margin = lone.rule.implied(pairs, column), lone.rule.leeway(pairs, column)
        if lone.is_label:
            return _Keys(wanted, self._tables.labels[column].keys, margin)
        return _Keys(self._tables.rows[column].keys, wanted, margin)

    @cached_property
    def _unsolved(self) -> list[Rule]:
        return [rule for rule in self._rules if all(lone.rule is not rule for lone in self._lone)]

    @cached_property
    def _sets(self) -> list[list[_Lone]]:
        """Each lone column, and all of those on a side."""
        by_side = ([lone for lone in self._lone if lone.is_label == is_label] for is_label in (False, True))
        return [[lone] for lone in self._lone] + [some for some in by_side if len(some) > 1]

    @cached_property
    def _rarities(self) -> list[Floats]:
        rarities = []
        for some in self._sets:
            table = self._tables.labels if some[0].is_label else self._tables.rows
            codes = pd.factorize(fingerprints(len(table), (table[lone.column].keys for lone in some)))[0]
            prior = _PRIOR_CELLS * _chance([lone.rule for lone in some])
            rarities.append(np.log((len(table) + _PRIOR_CELLS) / (np.bincount(codes)[codes] + prior)))
        return rarities

    @cached_property
    def _identities(self) -> np.ndarray:
        return fingerprints(len(self.sides.labels), self.sides.labels.T)


def _lone_columns(rule: Rule, labels: Sequence[str]) -> list[_Lone]:
    inside = sum(name in labels for name in rule.columns)
    alone = {True: inside == 1, False: len(rule.columns) - inside == 1}
    return [_Lone(rule, name, name in labels) for name in rule.solvable if alone[name in labels]]


def _chance(rules: Sequence[Rule]) -> float:
    """That a random pair keeps the sharpest of these."""
    return min(1 - min(rule.chances) + 1 / (rule.rows + 1) for rule in rules)


def _ranges(ordered: Floats, keys: Floats, margin: float) -> tuple[Ints, Ints]:
    return np.searchsorted(ordered, keys - margin, "left"), np.searchsorted(ordered, keys + margin, "right")
