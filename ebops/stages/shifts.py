"""A group's shifts and reversals, judged against what is normal for its source."""

from dataclasses import dataclass

import numpy as np

from ebops.matching.alignment import Alignment, Rule, Stretch, find_alignment
from ebops.matching.relation import Sides
from ebops.numerics.arrays import Floats, Ints
from ebops.stages.batch import Batch, Group
from ebops.stages.sides import in_order, reference_sides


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


def realigned(sides: Sides, rows: Ints, labels: Ints) -> Sides:
    """`sides` with these labels standing on these rows, and on no other."""
    own = np.where(np.isin(sides.own, labels), -1, sides.own)
    own[rows] = labels
    return Sides(sides.features, sides.labels, own, sides.variances, sides.exposure)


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
