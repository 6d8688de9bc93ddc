"""The one judge of what causes propose. Rearranged rows must look sound, and not merely better.

A half-right order beats the damaged table too, and the true bug may be none that a cause knows. So the judge rebuilds
the table as each proposal would leave it, learns its relation anew, and asks four things.

1. Do the rows fit better than they did, by more than the search for the proposal can explain?
2. Do they fit in every stretch, and for every key?
3. Do they keep the rules that they kept before?
4. Are few right values lost, in rows that give up their label and get none?
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from ebops.detection.alarms import Budget
from ebops.faults.shuffled.causes.base import Rearrangement
from ebops.faults.shuffled.lineups import Lineup
from ebops.faults.shuffled.rebuilt import fit_in_order, fit_of, reference_scores
from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.numerics.budget import within_budget
from ebops.orders.emptied import sparing_right_cells
from ebops.orders.fit import Fit
from ebops.orders.panels import chance_of_another_run
from ebops.orders.series import spread_rows
from ebops.orders.sorts import fitted_step_scores
from ebops.orders.subsequences import Draw
from ebops.relations.ruled.relation import crossing
from ebops.rulebook.kinds.arithmetic import Arithmetic
from ebops.rulebook.kinds.echo import Echo
from ebops.rulebook.rule import Rule, tally
from ebops.wording import counted

Account = Sequence[Rearrangement[Any]]  # all that one cause proposes for a lineup

_EVEN_ODDS = 0.5  # the chance that is given to a row in doubt
_TRACE, _CLEAR = 0.3, 10.0  # of the evidence for the rearranged rows; and in log odds
_CLEARLY_RELATED = 50.0
_SHARED_LUCK = 2  # folds that are fitted on each other double what chance can give
_NEWLY_BROKEN, _BY_CHANCE = 0.25, 2  # of the rows that move, and so many rows more


class Ruling(NamedTuple):
    account: Account  # with only the moves that may be made
    evidence: float  # the log odds that its pairs are right, less its cost
    is_sound: bool


class _Rebuilt(NamedTuple):
    rows: Ints
    labels: Ints
    is_moved: Bools
    fit: Fit

    @property
    def evidence_for_moves(self) -> float:
        return float(np.log(self.fit.ratio[self.is_moved]).sum())


@dataclass(frozen=True, eq=False)
class Judge:
    lineup: Lineup
    normal: int  # the lag that its labels have by nature
    alarm: Budget

    def ruling(self, account: Account, *, takes_all: bool) -> Ruling | None:
        """None if nothing proves it."""
        first, is_join = account[0], self.lineup.batch.is_join
        if not any((one.partner >= 0).any() for one in account) or (is_join and not first.order):
            return Ruling(account, 0, is_sound=is_join) if first.cost is None else None
        if first.draws and not any(self._is_proven_by(draw) for draw in first.draws):
            return None
        rebuilt = self._rebuilt(*self._pairs(account))
        if first.cost is not None and not first.draws and not self._is_proven(rebuilt, first.cost):
            return None
        if not first.order and self._is_sound_as_it_stands(rebuilt):
            return None
        wrong, claimed = self._chance_wrong(account, rebuilt)
        misfits, evidence = wrong[claimed].sum(), rebuilt.fit.evidence
        is_sound = bool(misfits <= self.lineup.batch.options.max_error_rate * claimed.sum())
        # Where other stretches misfit too, the relation varies by nature, and an offset may suit one by chance.
        is_uneven = not is_sound and not takes_all and self._standing.sum() > (1 - _TRACE) * evidence > 0
        if is_uneven and misfits > _TRACE * rebuilt.is_moved.sum():
            return None
        if is_uneven or (takes_all and not is_sound):
            reason = f"Undoing that would leave about {counted(ceil(misfits))} wrong"
            account = [replace(_withheld(one, reason), misfits=ceil(misfits)) for one in account]
        else:
            account = self._harmless([self._where_it_fits(one, wrong[one.rows]) for one in account])
        return Ruling(account, evidence - (first.cost or 0), is_sound)

    @property
    def finds_all_in_place(self) -> bool:
        fit, count = self._standing_fit, len(self._standing_fit.ratio)
        return (
            fit.evidence > _CLEARLY_RELATED
            and fit.chance_wrong(np.arange(count), None, np.ones(count, bool)).sum() < _BY_CHANCE
        )

    @cached_property
    def _standing_fit(self) -> Fit:
        return fit_in_order(self.lineup, self._lagging(self.lineup.own))

    @cached_property
    def _standing(self) -> Floats:
        """For each label, the log odds that it is right where it stands."""
        partner, odds = self._lagging(self.lineup.own), np.zeros(self.lineup.size)
        odds[partner[partner >= 0]] = np.log(self._standing_fit.ratio)
        return odds

    def _lagging(self, partner: Ints) -> Ints:
        """The label that fits each row, if it is to hold this one."""
        fitting = partner + self.normal
        return np.where((partner >= 0) & (fitting >= 0) & (fitting < len(self.lineup.labels)), fitting, -1)

    def _guesses(self, account: Account) -> tuple[Ints, Floats]:
        """Each row's likeliest label, and the chance of that."""
        partner, probability = self.lineup.own.copy(), np.ones(len(self.lineup.rows))
        for one in account:
            partner[one.rows], probability[one.rows] = one.partner, one.probability
        return partner, probability

    def _pairs(self, account: Account) -> tuple[Ints, Ints]:
        """The rows and labels of the table that the best guesses would leave, in the labels' order or the key's."""
        if order := account[0].order:
            return order.pairs(np.arange(self.lineup.size))
        partner = self._guesses(account)[0]
        is_moved = partner != self.lineup.own
        partner[~is_moved & np.isin(partner, partner[is_moved])] = -1
        rows = np.flatnonzero((partner := self._lagging(partner)) >= 0)
        return rows[np.argsort(partner[rows])], np.sort(partner[rows])

    def _rebuilt(self, rows: Ints, labels: Ints) -> _Rebuilt:
        return _Rebuilt(rows, labels, labels != rows + self.normal, fit_of(self.lineup, rows, labels))

    def _is_proven(self, rebuilt: _Rebuilt, cost: float) -> bool:
        gain = rebuilt.fit.evidence - max(self._standing[rebuilt.labels].sum(), 0)
        return bool(min(rebuilt.evidence_for_moves, gain) > cost - _SHARED_LUCK * np.log(self.alarm.rate))

    def _is_proven_by(self, draw: Draw) -> bool:
        """The likeliest path flatters itself. A drawn one, less its cost, bounds the evidence of all from below."""
        rows = np.flatnonzero(draw.partner >= 0)
        return self._is_proven(self._rebuilt(rows, draw.partner[rows]), draw.cost)

    def _is_sound_as_it_stands(self, rebuilt: _Rebuilt) -> bool:
        """Cycles and panels fit at many offsets. Without an empty tail, the rows that move must not fit already."""
        if any(segment.surplus < 0 for segment in self.lineup.segments):
            return bool(self._standing.sum() > rebuilt.fit.evidence + _CLEAR)
        standing = self._standing[rebuilt.labels[rebuilt.is_moved]].sum()
        return bool(standing > max(_TRACE * rebuilt.evidence_for_moves, _CLEAR))

    def _chance_wrong(self, account: Account, rebuilt: _Rebuilt) -> tuple[Floats, Bools]:
        """For each row: that its label would not fit, and whether the account claims to know that label."""
        lineup, (rows, labels, _, fit), order = self.lineup, rebuilt, account[0].order
        wrong, claimed = np.zeros(len(lineup.rows)), np.zeros(len(lineup.rows), bool)
        claimed[rows] = self._guesses(account)[1][rows] > _EVEN_ODDS
        if claimed.any():
            ties, trusted = order.ties if order else None, reference_scores(lineup)
            learnt = partial(fitted_step_scores, lineup.feature_series[0], lineup.label_series[0])
            in_a_panel = chance_of_another_run((lambda *_: trusted) if trusted else learnt, rows, labels, ties)
            wrong[rows] = np.maximum(fit.chance_wrong(rows, ties, claimed[rows]), in_a_panel)
        return wrong, claimed

    def _where_it_fits(self, chosen: Rearrangement[Any], wrong: Floats) -> Rearrangement[Any]:
        probability = np.minimum(chosen.probability, 1 - wrong)
        sure = within_budget(np.where(chosen.moves, 1 - wrong, 0), self.lineup.batch.options.max_error_rate)
        return replace(chosen, probability=probability, moves=chosen.moves & sure)

    def _harmless(self, account: Account) -> Account:
        rows, labels = (
            np.concatenate([getattr(one, side)[one.moves] for one in account]) for side in ("rows", "partner")
        )
        if not len(rows) or self.lineup.batch.is_join:
            return account
        if rule := self._newly_broken(rows, labels):
            return [_withheld(one, f"Undoing that would break the rule that {rule.text}") for one in account]
        values, rate = self.lineup.label_values, self.lineup.batch.options.max_error_rate
        kept = rows[sparing_right_cells(values, rows, labels, *self._guesses(account), rate)]
        if not len(kept):
            return [_withheld(one, "Moving only the sure rows would empty cells that are right") for one in account]
        return [replace(one, moves=one.moves & np.isin(one.rows, kept)) for one in account]

    def _newly_broken(self, rows: Ints, labels: Ints) -> Rule | None:
        """Among a batch's own rules, only these two kinds can't be the mere trace of a foreign order."""
        lineup, sample = self.lineup, spread_rows(len(rows))
        book, rows, labels = lineup.batch.rulebook, lineup.rows[rows[sample]], lineup.labels[labels[sample]]
        moved = [name for name in lineup.moved_columns if name in book.names]
        before = book.whole.take(rows)
        after = before.with_fields({name: book.whole[name].take(labels) for name in moved})
        for rule in crossing(book.ties, moved):
            if rule.is_exact and (rule in book.standard or isinstance(rule, Arithmetic | Echo)):
                with np.errstate(over="ignore", invalid="ignore"):
                    settled = rule.settled(book.whole)
                    (_, were), (count, are) = (tally(settled.marks(table)) for table in (before, after))
                if are - were > _NEWLY_BROKEN * count + _BY_CHANCE:
                    return rule
        return None


def _withheld(chosen: Rearrangement[Any], reason: str) -> Rearrangement[Any]:
    doubtful, none = np.minimum(chosen.probability, _EVEN_ODDS), np.zeros_like(chosen.moves)
    return replace(chosen, probability=doubtful, moves=none, remark=f"{reason}, so nothing was moved.")
