"""From broken rules to the columns at fault.

A block of columns that is out of step loses all of its ties to the rest, and its partners lose only those to it. So
each tie votes on being cut: by the log likelihood ratio of having lost as much as the most telling one against having
lost nothing, damped by a logarithm since no tie is trusted far. The side whose cut gets the most votes is blamed. A
statistical tie that no cut accounts for has changed by nature, unless it was a strong one.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from ebops.numerics.arrays import Floats, Ints
from ebops.rulebook.kinds.key import Key
from ebops.rulebook.miscomputed import miscomputed, with_new_values
from ebops.rulebook.respellings import is_misspelt
from ebops.rulebook.rule import BREAKS, HOLDS, Rule, Trial
from ebops.rulebook.table import Table
from ebops.rulebook.tendency import Tendency

_COLUMN_COST, _GAP_COST = 1.0, 1.0  # in votes: few columns slip together, and those tend to be neighbours
_SUBJECT = 0.1  # with nothing else to go by, the column that a rule is about is at fault
_CLEAR_LEAD = 1.0
_WIDEST_SIDE = 12
_MOST_ROWS = 0.5
_NEIGHBOURS = 4  # to either side of a column, with which it may have been exchanged


@dataclass(frozen=True, eq=False)
class Breach:
    """Broken rules that one fault accounts for, the most telling first."""

    columns: tuple[str, ...]
    trials: tuple[Trial, ...]
    has_lost_ties: bool = False  # the columns have their values, on other rows
    is_one_of_two: bool = False  # their partners could as well be at fault
    remark: str = ""

    @property
    def partners(self) -> list[str]:
        names = dict.fromkeys(name for trial in self.trials for name in trial.rule.columns)
        return [name for name in names if name not in self.columns]


class Cut(NamedTuple):
    worth: float
    side: set[str]


def breaches(trials: Sequence[Trial], table: Table, rate: float, fixed: Collection[str] = ()) -> list[Breach]:
    """By the union bound over the rules, `rate` is the chance of any in a sound batch. `fixed` columns can't move."""
    counts = Counter(trial.rule.is_exact for trial in trials)  # the exact rules, which are few, get half of it
    trials = _with_faint_ties_pooled(trials)
    left = [trial for trial in trials if trial.evidence > np.log(len(counts) * counts[trial.rule.is_exact] / rate)]
    left.sort(key=_telling)
    found, ties = list[Breach](), [trial for trial in trials if len(trial.tied) > 1]
    while left:
        if not (breach := _blamed(left[0], ties, table, fixed)):
            left = left[1:]
            continue
        broken = [trial.rule for trial in left]
        if breach.has_lost_ties and (changed := with_new_values(broken, set(breach.columns), table)):
            breach = Breach(miscomputed(changed, table), ())
        side = set(breach.columns)
        if isinstance(left[0].rule, Key):
            own = [trial for trial in left if isinstance(trial.rule, Key)]
        else:
            own = [trial for trial in left if trial is left[0] or side & set(trial.rule.columns)]
            ties = [trial for trial in ties if side.isdisjoint(trial.rule.columns)]
        found.append(replace(breach, trials=tuple(own)))
        left = [trial for trial in left if trial not in own]
    return found


def blamed_on_rows(
    rule: Rule, ties: Sequence[Rule], table: Table, rows: Ints, fixed: Collection[str]
) -> tuple[str, ...]:
    """The columns at fault where these rows break a rule of the table's own."""
    first, *trials = (Trial(tie, 0, 0, 0.0, tied=tie.tied) for tie in (rule, *ties))
    with np.errstate(over="ignore", invalid="ignore"):
        if pair := _exchanged(first, trials, table, rows):
            return pair
        cuts = _cuts(first, trials, _votes_on(trials, table, rows), table.names, fixed)
        if not cuts or cuts[0].worth <= 0 or with_new_values([rule], cuts[0].side, table):
            return miscomputed(rule, table) or rule.columns[:1]
    return tuple(name for name in table.names if name in cuts[0].side)


def votes_of(losses: Sequence[tuple[float, float]], share: float) -> Floats:
    """For ties with these losses and standard errors: on having lost this `share`, against having lost nothing."""
    lost, errors = np.reshape(losses, (-1, 2)).T
    log_ratio = (lost**2 - (lost - share) ** 2) / (2 * errors**2)
    return np.asarray(np.sign(log_ratio) * np.log1p(np.abs(log_ratio)))


def _with_faint_ties_pooled(trials: Sequence[Trial]) -> list[Trial]:
    """One faint tie may go by nature. But those of a column that has lost them all, and several, count together."""
    faint = [trial for trial in trials if isinstance(trial.rule, Tendency) and trial.rule.is_faint]
    evidence, ties = dict.fromkeys(faint, 0.0), defaultdict[str, list[Trial]](list)
    for trial in trials:
        for name in trial.tied:
            ties[name].append(trial)
    for own in ties.values():
        first, are_lost = max(own, key=lambda trial: trial.evidence), all(trial.lost > _MOST_ROWS for trial in own)
        if first in evidence and are_lost and sum(trial.evidence > 1 for trial in own) > 1:
            evidence[first] = max(evidence[first], sum(trial.evidence for trial in own))
    return [replace(trial, evidence=evidence[trial]) if trial in evidence else trial for trial in trials]


def _telling(trial: Trial) -> tuple[bool, bool, bool, float]:
    """A column that is wrong on its own accounts for its ties, and a doubled row for its keys."""
    rule = trial.rule
    return not (isinstance(rule, Key) and rule.is_whole_row), rule.is_tie, isinstance(rule, Tendency), -trial.evidence


def _blamed(first: Trial, ties: Sequence[Trial], table: Table, fixed: Collection[str]) -> Breach | None:
    rule = first.rule
    if not rule.is_tie:
        is_whole_row = isinstance(rule, Key) and rule.is_whole_row
        remark = "They all hold one value." * first.is_stuck
        return Breach(() if is_whole_row else rule.columns, (), remark=remark)
    rows = np.flatnonzero(rule.marks(table) == BREAKS)
    if is_misspelt(rule, table):
        return Breach(rule.columns[:1], ())
    if pair := _exchanged(first, ties, table, rows):
        return Breach(pair, (), remark=f"They would keep it with {' and '.join(pair)} exchanged.")
    if isinstance(rule, Tendency) or first.lost > _MOST_ROWS:
        votes = votes_of([(tie.lost, tie.error) for tie in ties], first.lost)
    else:  # a few rows hardly move a tie's total, so the ties are asked about just those
        votes = _votes_on(ties, table, rows)
    cuts = _cuts(first, ties, votes, table.names, fixed)
    if not isinstance(rule, Tendency) or not rule.is_strong:  # fainter ties can't explain a strong one's loss away
        cuts = [cut for cut in cuts if cut.worth > 0]
    if not cuts:
        return None if isinstance(rule, Tendency) else Breach(miscomputed(rule, table) or rule.columns[:1], ())
    best, *rivals = cuts
    is_even = any(best.worth - cut.worth < _CLEAR_LEAD and best.side.isdisjoint(cut.side) for cut in rivals)
    return Breach(tuple(name for name in table.names if name in best.side), (), True, is_even)


def _votes_on(ties: Sequence[Trial], table: Table, rows: Ints) -> Floats:
    return votes_of([tie.rule.loss_on(table, rows) for tie in ties], 1)


def _exchanged(first: Trial, ties: Sequence[Trial], table: Table, rows: Ints) -> tuple[str, ...]:
    """Two columns whose exchange in the broken `rows` mends the first rule, and leaves their other ties whole."""
    settled, broken, every = first.rule.settled(table), table.take(rows), np.arange(len(rows))

    def mends(one: str, other: str) -> bool:
        turned = broken.with_fields({one: broken[other], other: broken[one]})
        if (settled.marks(turned) == HOLDS).sum() <= _MOST_ROWS * len(rows):
            return False
        touching = [tie for tie in ties if {one, other} & set(tie.tied)]
        # An exchange mends any row that is out of order. But it leaves the two as dependent as they were.
        if any(_is_dependence_of(tie, one, other) and tie.lost > _MOST_ROWS for tie in touching):
            return False
        own, after = _votes_on([first], turned, every)[0], _votes_on(touching, turned, every)
        return bool(own < -_CLEAR_LEAD and after.max(initial=0) < _CLEAR_LEAD < (after < 0).sum())

    for one in first.rule.columns:
        place = table.names.index(one)
        for other in table.names[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS + 1]:
            if other != one and table[one].is_numeric == table[other].is_numeric and mends(one, other):
                return tuple(name for name in table.names if name in (one, other))
    return ()


def _is_dependence_of(tie: Trial, *names: str) -> bool:
    return isinstance(tie.rule, Tendency) and set(tie.tied) == set(names)


def _cuts(
    first: Trial, ties: Sequence[Trial], votes: Floats, names: Sequence[str], fixed: Collection[str]
) -> list[Cut]:
    """The sides that would account for the `first` broken tie, the best first. Each grows along intact ties."""
    members = np.array([[name in tie.tied for name in names] for tie in ties], bool).reshape(-1, len(names))
    sizes, movable, cuts = members.sum(axis=1)[:, None], ~np.isin(names, list(fixed)), list[Cut]()
    for start in (name for name in first.tied if name not in fixed):
        side, allowed, steps = np.zeros(len(names), bool), np.array(names) == start, list[Cut]()
        while allowed.any() and side.sum() < min(max(len(names) // 2, 1), _WIDEST_SIDE):
            inside, is_apart = members[:, side].sum(axis=1)[:, None] + members, np.convolve(side, [1, 0, 1])[1:-1] == 0
            costs = _COLUMN_COST * side.sum() + _GAP_COST * (is_apart & side.any())
            worths = np.where(allowed, votes @ ((inside > 0) & (inside < sizes)) - costs, -np.inf)
            side[worths.argmax()] = True
            if not (chosen := set(compress(names, side))) >= set(first.tied):
                steps.append(Cut(float(worths.max()) + _SUBJECT * (start == first.rule.columns[0]), chosen))
            held = members[members[:, side].any(axis=1) & (votes < -_CLEAR_LEAD / 2)].any(axis=0)
            allowed = movable & ~side & (held | np.isin(names, first.tied))
        cuts += sorted(steps, key=lambda cut: -cut.worth)[:1]
    return sorted(cuts, key=lambda cut: -cut.worth)
