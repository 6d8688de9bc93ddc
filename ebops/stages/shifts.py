"""A group's shifts and reversals, judged against what is normal for its source."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ebops.detection.evidence import Evidence, share_interval
from ebops.matching.sides import Sides
from ebops.numerics.arrays import Floats, Ints
from ebops.orders.alignment import Alignment, Rule, Stretch, find_alignment
from ebops.relations.base import Relation
from ebops.stages.batch import Batch
from ebops.stages.groups import Group, fit_for
from ebops.stages.run import stacked
from ebops.stages.sides import in_order, reference_sides, sides_of


@dataclass(frozen=True, eq=False)
class Shift:
    """Positions are within the group."""

    pattern: str  # "shift" or "reversed"
    words: str
    affected: Ints  # empty if the lag is the source's own
    lag: int  # the lag to leave in place
    rows: Ints  # those whose label is to be fetched
    labels: Ints  # and the rows that hold it now
    probability: Floats


@dataclass(frozen=True, eq=False)
class Shifts:
    """The faults of order in a batch. Positions are in the batch, and a label's is that of the row which holds it."""

    shifted: pd.DataFrame  # row, label, probability: the labels to fetch
    found: list[Evidence]  # the largest first
    lags: dict[str, int]  # by group: the lags to leave in place
    warnings: list[str]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """What the matching stage needs."""
        return {"shifted": self.shifted}

    def undone(self, batch: Batch, group: Group) -> Sides:
        """The group's sides, with the shifted labels back on their rows."""
        rows, labels = (self.shifted[name].to_numpy() for name in ("row", "label"))
        inside = np.isin(rows, group.rows)
        return sides_of(batch, group).realigned(*(np.searchsorted(group.rows, at[inside]) for at in (rows, labels)))


def find_shifts(batch: Batch, saved: Mapping[str, Relation] | None) -> Shifts:
    """`saved` relations know their source's normal lag."""
    shifted, found, lags, warnings = [], [], {}, []
    sought = batch.options.method == "auto" and batch.goal != "fill" and batch.options.order_by
    for group in batch.groups if sought else ():
        relation, sides = fit_for(saved or {}, group), sides_of(batch, group)
        if not sides.is_numeric or not (shift := find_shift(batch, group, sides, relation.lag if relation else None)):
            continue
        rows, labels, lags[group.key] = group.rows[shift.rows], group.rows[shift.labels], shift.lag
        shifted.append({"row": rows, "label": labels, "probability": shift.probability})
        if count := len(shift.affected):
            words = f"The {shift.words}{batch.within(group)}"
            message = f"{words}{'' if len(rows) else ', unless the source lags by nature'}."
            interval, affected = share_interval(count, len(batch)), group.rows[shift.affected]
            found.append(Evidence(True, count / len(batch), *interval, affected, message, shift.pattern))
            if not len(rows):
                warnings.append(
                    f"{words}. A source can lag by nature, so nothing was moved. Give a reference to show the normal "
                    "lag."
                )
    return Shifts(stacked(shifted, "probability"), sorted(found, key=lambda seen: -seen.share), lags, warnings)


def find_shift(batch: Batch, group: Group, sides: Sides, normal: int | None = None) -> Shift | None:
    """`normal` is the source's lag, if a saved model knows it. Otherwise the reference or the batch may show it."""
    order = in_order(batch.table, batch.options.order_by, group.rows)
    if order is None or batch.joins_two_tables or (found := _search(batch, sides, order)) is None:
        return None
    if normal is None and len(group.reference):
        trusted = in_order(batch.reference, batch.options.order_by, group.reference)
        usual = None if trusted is None else _search(batch, reference_sides(batch, group), trusted)
        normal = _lag(usual.stretches[0]) if usual and not usual.shows_normal else 0
    if normal is None and (found.shows_normal or found.stretches[0].rule.sign < 0):
        normal = 0
    faulty = [stretch for stretch in found.stretches if stretch.rule != Rule(1, normal or 0)]
    affected = np.concatenate([np.empty(0, np.intp), *(np.arange(part.start, part.stop) for part in faulty)])
    first = (faulty or found.stretches)[0]
    words = _describe(batch, group.rows[order], first, (normal or 0) if faulty else 0)
    source = found.partner[affected] - (normal or 0)
    movable = (found.partner[affected] >= 0) & (source >= 0) & (source < len(order)) & (normal is not None)
    rows, source = affected[movable], source[movable]
    # Where two stretches meet, both may claim a label.
    sure = (found.probability[rows] > 0.8) & (np.bincount(source, minlength=len(order))[source] == 1)
    sure &= sides.usable_labels[order[source]] & (source != rows)
    pattern, lag = "shift" if first.rule.sign > 0 else "reversed", _lag(first) if normal is None else normal
    return Shift(
        pattern, words, order[affected], lag, order[rows[sure]], order[source[sure]], found.probability[rows[sure]]
    )


def _search(batch: Batch, sides: Sides, order: Ints) -> Alignment | None:
    return find_alignment(sides.select(order, order), batch.noise_covariance, batch.rng())


def _lag(stretch: Stretch) -> int:
    return stretch.rule.offset if stretch.rule.sign > 0 else 0


def _describe(batch: Batch, rows: Ints, stretch: Stretch, normal: int) -> str:
    late = stretch.rule.offset - normal
    words = f"labels are {abs(late)} row{'s' * (abs(late) != 1)} {'late' if late > 0 else 'early'}"
    words = words if stretch.rule.sign > 0 else "labels are in reverse order"
    first, last = batch.table[batch.options.order_by].take(rows[[stretch.start, stretch.stop - 1]])
    margin = max(2, abs(_lag(stretch)))
    from_start, to_end = stretch.start <= margin, stretch.stop >= len(rows) - margin
    if from_start:
        return f"{words} throughout" if to_end else f"{words} up to {last}"
    return f"{words} from {first} {'on' if to_end else f'to {last}'}"
