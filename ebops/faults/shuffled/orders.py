"""A batch's faults of order: each cause is asked for its account of a lineup, and the judge rules on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ebops.batch.batch import Batch
from ebops.batch.groups import Group, fit_for
from ebops.batch.pools import pool_of
from ebops.batch.row_moves import RowMoves, stacked
from ebops.batch.sides import sides_of
from ebops.detection.alarms import Budget
from ebops.detection.evidence import Evidence, share_interval
from ebops.faults.shuffled.causes.base import Inquiry, OrderCause, Rearrangement
from ebops.faults.shuffled.causes.chunks import Chunks
from ebops.faults.shuffled.causes.doubled_rows import DoubledRows
from ebops.faults.shuffled.causes.empty_ends import EmptyEnds
from ebops.faults.shuffled.causes.filters import Filters
from ebops.faults.shuffled.causes.groupings import Groupings
from ebops.faults.shuffled.causes.lost_rows import LostRows
from ebops.faults.shuffled.causes.pasted_stretches import PastedStretches
from ebops.faults.shuffled.causes.shifts import RunsInStep, Shifts
from ebops.faults.shuffled.causes.sort_search import find_sort
from ebops.faults.shuffled.causes.sorts import Sorts
from ebops.faults.shuffled.judge import Account, Judge, Ruling
from ebops.faults.shuffled.lags import FEWEST_ROWS, align, lag_of, usual_lag
from ebops.faults.shuffled.lineups import Lineup, lineups_of
from ebops.matching.sides import Sides
from ebops.numerics.arrays import Bools
from ebops.relations.base import Relation

# Those that can explain the least come first, since they are the hardest to mistake.
CAUSES: list[OrderCause[Any]] = [
    Sorts(),
    Groupings(),
    Filters(),
    Chunks(),
    PastedStretches(),
    DoubledRows(),
    Shifts(),
    LostRows(),
]
_JOIN_CAUSES: list[OrderCause[Any]] = [Sorts(), Groupings(), RunsInStep()]
_EMPTY_ENDS = EmptyEnds()
_NEARLY_ALL = 0.9
_FEWEST_ROWS_WITH_A_REFERENCE = 6
_MOST_FINDINGS = 20


@dataclass(frozen=True, eq=False)
class Orders:
    """A batch's faults of order."""

    moves: RowMoves
    found: list[Evidence]  # the largest first
    lags: dict[str, int]  # by group: the lags to leave in place
    warnings: list[str]
    blame: float = 0  # the log odds that the labels slipped, and not the rows, as far as the causes can tell

    def undone(self, batch: Batch, group: Group) -> Sides:
        """The group's sides, with the shifted labels back on their rows, and none on the doubtful rows."""
        sides, shifted, doubtful = sides_of(batch, group), self.moves.shifted, self.moves.doubtful
        if shifted.empty and doubtful.empty:
            return sides
        rows, labels = (shifted[name].to_numpy() for name in ("row", "label"))
        inside, pool = np.isin(rows, group.rows), pool_of(batch).of(group)
        own = sides.realigned(np.searchsorted(group.rows, rows[inside]), np.searchsorted(pool, labels[inside])).own
        unknown = np.isin(group.rows, doubtful["row"].to_numpy()) | ~np.append(sides.usable_labels, False)[own]
        return replace(sides, own=np.where(unknown, -1, own))


class _Told(NamedTuple):
    """A candidate that stands, and its cause's words for it."""

    chosen: Rearrangement[Any]
    words: str

    @property
    def message(self) -> str:
        return f"{self.words}. {self.chosen.remark}".strip()


def searched_lineups(batch: Batch) -> list[Lineup]:
    options = batch.options
    # The search learns a relation of its own, and a stated noise rules out any other between two tables.
    if batch.goal == "fill" or (batch.is_join and options.states_noise):
        return []
    return lineups_of(batch) if options.seeks_faults_of_order and options.feature_columns and len(batch) else []


def find_orders(batch: Batch, lineups: Sequence[Lineup], saved: Mapping[str, Relation], alarm: Budget) -> Orders:
    """`saved` relations know their source's normal lag."""
    shifted, doubtful, found, lags, warnings = [], [], [], dict[str, int](), []
    blame = 0.0
    for lineup in lineups:
        relation = fit_for(saved, lineup.groups[0])
        told, lag = _heard(lineup, relation.lag if relation else None, alarm.per(len(lineups)))
        lags |= {group.key: lag for group in lineup.groups}
        warnings += [one.message for one in told if one.chosen.remark]
        for one in told:
            chosen, blame = one.chosen, blame + one.chosen.blame
            label = np.append(lineup.labels, -1)[chosen.partner]
            pairs = {"row": lineup.rows[chosen.rows], "label": label, "probability": chosen.probability}
            shifted.append(_some(pairs, chosen.moves))
            # Only a row that has a label can have a wrong one.
            if (lineup.own[chosen.rows] >= 0).any():
                doubtful.append(_some(pairs, ~chosen.moves & (chosen.partner >= 0)))
                found.append(_evidence(lineup, one))
    found.sort(key=lambda seen: -seen.share)
    if len(found) > _MOST_FINDINGS:
        found[_MOST_FINDINGS - 1 :] = [_merged(found[_MOST_FINDINGS - 1 :], len(batch))]
    moves = RowMoves(stacked(shifted, "probability"), stacked(doubtful, "probability").drop_duplicates("row"))
    return Orders(moves, found, lags, warnings, blame)


def _heard(lineup: Lineup, normal: int | None, alarm: Budget) -> tuple[list[_Told], int]:
    """The rearrangements that stand, and the lag to leave in place."""
    if lineup.size < (FEWEST_ROWS if lineup.batch.reference is None else _FEWEST_ROWS_WITH_A_REFERENCE):
        return [], 0
    causes, alarm = _JOIN_CAUSES if lineup.batch.is_join else CAUSES, alarm.per(3)  # the offsets, the keys, the rest
    alignment = align(lineup, normal or 0, alarm)
    sort = None if normal else find_sort(lineup, alignment, alarm.per(2).rate)
    if normal is None and not sort and alignment.stretches and lineup.usual:
        normal = usual_lag(lineup.usual, alignment, alarm)
        alignment = align(lineup, normal, alarm) if normal else alignment
    inquiry, alarm = Inquiry(lineup, normal, alignment, sort), alarm.per(len(causes))
    cause, account = _best_account(causes, inquiry, alarm)
    told = [_Told(chosen, cause.words(inquiry, chosen)) for chosen in account]
    if account and cause.takes_all:
        return told, normal or 0
    if not lineup.batch.is_join:
        rest = replace(inquiry, explained=np.concatenate([np.empty(0, np.intp), *(one.rows for one in account)]))
        told += [_Told(chosen, _EMPTY_ENDS.words(rest, chosen)) for chosen in _EMPTY_ENDS.candidates(rest, alarm)]
    if normal is None and not any(one.chosen.moves.any() for one in told):
        normal = lag_of(lineup, alignment)
    told.sort(key=lambda one: bool(len(one.chosen.rows)))
    return _without_double_claims(told, len(lineup.labels)), normal or 0


def _best_account(
    causes: Sequence[OrderCause[Any]], inquiry: Inquiry, alarm: Budget
) -> tuple[OrderCause[Any], Account]:
    """The first that is sound, explains all and fits about as well as any before it. Else the one that fits best."""
    judge, best = Judge(inquiry.lineup, inquiry.normal or 0, alarm), (causes[0], Ruling([], -np.inf, False))
    for cause in causes:
        account = list(cause.candidates(inquiry, alarm))
        if not account or not (ruling := judge.ruling(account, takes_all=cause.takes_all)):
            continue
        moves = np.concatenate([one.moves for one in ruling.account])
        explains_all = cause.takes_all or (len(moves) > 0 and moves.mean() > _NEARLY_ALL)
        if (
            ruling.is_sound
            and explains_all
            and ruling.evidence >= min(_NEARLY_ALL * best[1].evidence, best[1].evidence)
        ):
            return cause, ruling.account
        best = max(best, (cause, ruling), key=lambda pair: pair[1].evidence)
    return best[0], best[1].account


def _without_double_claims(told: Sequence[_Told], label_count: int) -> list[_Told]:
    """Two rearrangements may claim the same labels. Neither gets them."""
    claimed = np.concatenate([np.empty(0, np.intp), *(chosen.partner[chosen.moves] for chosen, _ in told)])
    once = np.bincount(claimed, minlength=label_count) == 1
    return [_Told(replace(chosen, moves=chosen.moves & once[chosen.partner]), words) for chosen, words in told]


def _some(pairs: Mapping[str, np.ndarray], wanted: Bools) -> dict[str, np.ndarray]:
    return {name: values[wanted] for name, values in pairs.items()}


def _evidence(lineup: Lineup, told: _Told) -> Evidence:
    chosen, total = told.chosen, len(lineup.batch)
    (low, high), rows = share_interval(len(chosen.rows), total), np.sort(lineup.rows[chosen.rows])
    low = low if chosen.least is None else chosen.least / total
    return Evidence(True, len(rows) / total, low, high, rows, told.message, chosen.pattern.name, lineup.moved_columns)


def _merged(faults: list[Evidence], total: int) -> Evidence:
    rows = np.unique(np.concatenate([fault.rows for fault in faults]))
    low, high = share_interval(len(rows), total)
    message = f"{len(faults):,} shorter stretches are out of step too."
    return replace(faults[0], share=len(rows) / total, low=low, high=high, rows=rows, message=message)
