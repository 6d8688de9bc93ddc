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
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ebops.detection.alarms import Budget
from ebops.faults.shuffled.causes.base import Rearrangement
from ebops.faults.shuffled.lineups import Lineup
from ebops.faults.shuffled.rebuilt import fit_in_order, fit_of, reference_scores
from ebops.numerics.arrays import Floats, Ints
from ebops.numerics.budget import within_budget
from ebops.orders.emptied import sparing_right_cells
from ebops.orders.fit import Fit
from ebops.orders.panels import chance_of_another_run
from ebops.orders.series import spread_rows
from ebops.orders.sorts import fitted_step_scores
from ebops.relations.ruled.relation import crossing
from ebops.rulebook.kinds.arithmetic import Arithmetic
from ebops.rulebook.kinds.echo import Echo
from ebops.rulebook.rule import Rule, tally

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


@dataclass(frozen=True, eq=False)
class Judge:
    lineup: Lineup
    normal: int  # the lag that its labels have by nature
    alarm: Budget

    def ruling(self, account: Account, *, takes_all: bool) -> Ruling | None:
        """None if nothing proves it."""
        (partner, probability), first, lineup = self._guesses(account), account[0], self.lineup
        is_moved = partner != lineup.own
        partner[~is_moved & np.isin(partner, partner[is_moved])] = -1
        if not any((one.partner >= 0).any() for one in account) or (lineup.batch.is_join and not first.order):
            return Ruling(account, 0, lineup.batch.is_join) if first.cost is None else None
        partner = self._lagging(partner)
        rows = np.flatnonzero(partner >= 0)
        rows = rows[np.argsort(partner[rows])]
        rows, labels = first.order.pairs(np.arange(lineup.size)) if first.order else (rows, partner[rows])
        if first.draws and not any(
            self._is_proven(fit_in_order(lineup, path), path, cost) for path, cost in first.draws
        ):
            return None
        fit, wrong = fit_of(lineup, rows, labels), np.zeros(len(partner))
        if first.cost is not None and not first.draws and not self._is_proven(fit, partner, first.cost):
            return None
        if not first.order and self._is_sound_as_it_stands(fit, rows, labels):
            return None
        if (claimed := probability[rows] > _EVEN_ODDS).any():
            wrong[rows] = self._chance_wrong(fit, rows, labels, first, claimed)
        is_sound = wrong[rows[claimed]].sum() <= lineup.batch.options.max_error_rate * claimed.sum()
        # Where other stretches misfit as well, the relation varies by nature, and an offset may suit one by chance.
        is_uneven = wrong.sum() > _TRACE * is_moved.sum() and self._standing.sum() > (1 - _TRACE) * fit.evidence > 0
        if not takes_all and not is_sound and is_uneven:
            return None
        if takes_all and not is_sound:
            misfits = int(np.ceil(wrong[rows[claimed]].sum()))
            reason = f"Undoing that would leave about {misfits:,} rows wrong"
            account = [replace(_withheld(one, reason), misfits=misfits) for one in account]
        else:
            account = self._harmless([self._where_it_fits(one, wrong[one.rows]) for one in account])
        return Ruling(account, fit.evidence - (first.cost or 0), bool(is_sound))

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

    def _is_proven(self, fit: Fit, partner: Ints, cost: float) -> bool:
        """For a path that was fitted to the rows, a drawn one less its cost bounds the evidence of all from below."""
        labels = np.sort(partner[partner >= 0])
        needed, moved = (
            cost - _SHARED_LUCK * np.log(self.alarm.rate),
            np.log(fit.ratio[partner[labels] != labels]).sum(),
        )
        return bool(moved > needed and fit.evidence - max(self._standing[labels].sum(), 0) > needed)

    def _is_sound_as_it_stands(self, fit: Fit, rows: Ints, labels: Ints) -> bool:
        """Cycles and panels fit at many offsets. Without an empty tail, the rows that move must not fit already."""
        moved = labels != rows + self.normal
        standing, rearranged = self._standing[labels[moved]].sum(), np.log(fit.ratio[moved]).sum()
        if any(segment.surplus < 0 for segment in self.lineup.segments):
            return bool(self._standing.sum() > fit.evidence + _CLEAR)
        return bool(standing > max(_TRACE * rearranged, _CLEAR))

    def _chance_wrong(
        self, fit: Fit, rows: Ints, labels: Ints, chosen: Rearrangement[Any], claimed: np.ndarray
    ) -> Floats:
        ties = chosen.order.ties if chosen.order else None
        levels = self.lineup.feature_series[0], self.lineup.label_series[0]
        trusted = reference_scores(self.lineup)
        steps = (lambda *_: trusted) if trusted else lambda *pairs: fitted_step_scores(*levels, *pairs)
        return np.maximum(fit.chance_wrong(rows, ties, claimed), chance_of_another_run(steps, rows, labels, ties))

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
