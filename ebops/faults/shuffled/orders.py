"""A batch's faults of order, from those of its lineups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ebops.batch.batch import Batch
from ebops.batch.groups import Group, fit_for
from ebops.batch.pools import pool_of
from ebops.batch.row_moves import RowMoves, stacked
from ebops.batch.sides import sides_of
from ebops.detection.alarms import Budget
from ebops.detection.evidence import Evidence, share_interval
from ebops.faults.shuffled.hearing import Sought, Told, heard
from ebops.faults.shuffled.lineups import Lineup, lineups_of
from ebops.matching.sides import Sides
from ebops.numerics.arrays import Bools
from ebops.relations.base import Relation

_MOST_FINDINGS = 20


@dataclass(frozen=True, eq=False)
class Orders:
    """A batch's faults of order."""

    moves: RowMoves
    found: list[Evidence]  # the largest first
    lags: dict[str, int]  # by group: the lags to leave in place
    warnings: list[str]
    blame: list[float]  # the log odds that the labels slipped, and not the rows, from each cause that can tell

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


def searched_lineups(batch: Batch) -> list[Lineup]:
    options = batch.options
    # The search learns a relation of its own, and a stated noise rules out any other between two tables.
    if batch.goal == "fill" or (batch.is_join and options.states_noise):
        return []
    return lineups_of(batch) if options.seeks_faults_of_order and options.feature_columns and len(batch) else []


def find_orders(
    batch: Batch, lineups: Sequence[Lineup], saved: Mapping[str, Relation], alarm: Budget, sought: Sought = "all"
) -> Orders:
    """`saved` relations know their source's normal lag."""
    shifted, doubtful, found, lags, warnings = [], [], [], dict[str, int](), []
    blame = list[float]()
    for lineup in lineups:
        relation = fit_for(saved, lineup.groups[0])
        told, lag = heard(lineup, relation.lag if relation else None, alarm.per(len(lineups)), sought)
        lags |= {group.key: lag for group in lineup.groups}
        warnings += [one.message for one in told if one.chosen.remark]
        blame += [one.chosen.blame for one in told if one.chosen.blame is not None]
        for one in told:
            chosen = one.chosen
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


def _some(pairs: Mapping[str, np.ndarray], wanted: Bools) -> dict[str, np.ndarray]:
    return {name: values[wanted] for name, values in pairs.items()}


def _evidence(lineup: Lineup, told: Told) -> Evidence:
    chosen, total = told.chosen, len(lineup.batch)
    (low, high), rows = share_interval(len(chosen.rows), total), np.sort(lineup.rows[chosen.rows])
    low = low if chosen.least is None else chosen.least / total
    return Evidence(True, len(rows) / total, low, high, rows, told.message, chosen.pattern.name, lineup.moved_columns)


def _merged(faults: list[Evidence], total: int) -> Evidence:
    rows = np.unique(np.concatenate([fault.rows for fault in faults]))
    low, high = share_interval(len(rows), total)
    message = f"{len(faults):,} shorter stretches are out of step too."
    return replace(faults[0], share=len(rows) / total, low=low, high=high, rows=rows, message=message)
