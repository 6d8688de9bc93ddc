"""With no column names: follow each lead with the test for named columns, and say what repairs the faults found."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ebops.columns.kinds import usable_columns
from ebops.detection.evidence import Evidence, Untestable, share_interval
from ebops.discovery import blocks
from ebops.discovery.blocks import Columns, Lead
from ebops.discovery.loose import find_loose_block, follows_position
from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.stages.batch import Batch
from ebops.stages.causes import listed
from ebops.stages.lineups import Lineup, classes_of, lineups_of
from ebops.stages.shifts import Shifts, find_shifts

_LOG = logging.getLogger(__name__)
FEWEST_ROWS = 30
TOO_SMALL = f"With no column names, it takes at least {FEWEST_ROWS} rows, and two columns that are named by text."
_MOST_TESTS = 8  # of leads, in each lineup. The false alarm rate is shared among them
_UNBLAMED = "Nothing shows which side moved, so these columns stay until they are named."


@dataclass(frozen=True, eq=False)
class Discovery:
    """A fault, and the options that name its columns."""

    evidence: Evidence
    options: dict[str, Any]
    is_repairable: bool = True  # without the user's word on which side is to move
    shifts: Shifts | None = None


@dataclass(frozen=True, eq=False)
class BlockScan:
    found: list[Discovery] = field(default_factory=list)  # the largest first
    unrelated: list[str] = field(default_factory=list)


def scanned_columns(batch: Batch) -> list[str]:
    """The columns whose values could be at fault: all that are usable, but for those that place or group the rows."""
    options = batch.asked or batch.options
    fixed = [*options.id_column, *options.group_by, options.order_by]
    return usable_columns(batch.table, [*fixed, *(options.context_columns or ())])


def scan_blocks(batch: Batch, rate: float) -> BlockScan:
    """Blocks of columns that are out of step with the rest, or have come loose from it."""
    names = scanned_columns(batch)
    if len(batch) < FEWEST_ROWS or len(names) < 2:
        raise Untestable(TOO_SMALL)
    _LOG.info("Looking for columns that are out of step")
    lineups = [part for part in lineups_of(batch.narrowed(feature_columns=names)) if len(part.rows) >= FEWEST_ROWS]
    found, unrelated, tested = list[Discovery](), set(names), set[tuple[Any, ...]]()
    for lineup in lineups:
        columns, share = _columns_of(lineup), rate / (len(lineups) * (_MOST_TESTS + 1))
        trusted = lineup.trusted if lineup.trusted and len(lineup.trusted.rows) >= FEWEST_ROWS else None
        reference = _positioned(trusted.feature_values) if trusted else None
        unrelated &= set(_named(names, blocks.unrelated(columns)))
        for lead in _leads(lineup, columns, reference):
            block = _named(names, lead.block)
            is_new = (block, lead.is_sort) not in tested and not _is_explained(block, names, found)
            if is_new and 0 < len(block) < len(names):
                tested.add((block, lead.is_sort))
                found += _follow(batch, lineup, columns, lead, share)
        if not found and reference is not None:
            found += _loose(lineup, columns, reference, share)
    if not found and len(unrelated) == len(names):
        raise Untestable("No column depends on another, so nothing could show that rows are out of step.")
    found.sort(key=lambda seen: (not seen.is_repairable, -seen.evidence.share))
    at_fault = {name for seen in found for name in seen.evidence.columns}
    return BlockScan(found, [name for name in names if name in unrelated - at_fault])


def _leads(lineup: Lineup, columns: Columns, reference: Floats | None) -> Iterator[Lead]:
    names = lineup.batch.options.feature_columns
    yield from blocks.with_empty_ends(columns, _stops(lineup))
    strayed = () if reference is None else _named(names, follows_position(reference))
    orders = (order for order in lineup.orders() if order.key not in strayed)
    yield from blocks.in_foreign_order(columns, orders, ["", *names])
    yield from blocks.offset_in_one_part(columns)


def _stops(lineup: Lineup) -> Ints:
    return np.append(lineup.starts[1:], len(lineup.rows))


def _columns_of(lineup: Lineup) -> Columns:
    classes = [False, *classes_of(lineup.batch.feature_kinds)]
    return Columns(_positioned(lineup.feature_values), classes, np.arange(len(classes)) > 0)


def _positioned(values: Floats) -> Floats:
    return np.column_stack([np.arange(len(values)), values])


def _named(names: Sequence[str], block: Bools) -> tuple[str, ...]:
    return tuple(name for name, inside in zip(names, block[1:], strict=True) if inside)


def _is_explained(block: Sequence[str], names: Sequence[str], found: Sequence[Discovery]) -> bool:
    """A block that shares columns with a fault, or is most of what that fault left, only shows it again."""
    at_fault = {name for seen in found for name in seen.evidence.columns}
    return bool(found) and (bool(at_fault & set(block)) or 2 * len(block) > len(names) - len(at_fault))


def _follow(batch: Batch, lineup: Lineup, columns: Columns, lead: Lead, rate: float) -> Iterator[Discovery]:
    names = lineup.batch.options.feature_columns
    block = _named(names, lead.block)
    shifts = _test(batch, names, block, rate)
    if (lead.is_sort or lead.bonus is not None) and len(shifts.shifted) >= FEWEST_ROWS:
        place = np.full(len(batch), -1)
        place[lineup.rows] = np.arange(len(lineup.rows))
        rows, labels = (place[shifts.shifted[name]] for name in ("row", "label"))
        if (rows >= 0).sum() >= FEWEST_ROWS:
            better = _named(names, blocks.refined(columns, lead, rows[rows >= 0], labels[rows >= 0]))
            if better != block and len(better) < len(names) and (again := _test(batch, names, better, rate)).found:
                block, shifts = better, again
    # Empty last rows blame a side only if the shift runs on to fill them.
    reaches_end = any(np.isin(lineup.rows[_stops(lineup) - 1], table["row"]).any() for table in shifts.tables.values())
    for seen in shifts.found:
        # A lead in a falling order may prove to be a reversal, which blames no side.
        is_blamed = lead.is_blamed and (lead.is_sort or reaches_end) and seen.pattern != "reversed"
        if lead.is_sort == (seen.pattern != "shift"):
            evidence = seen if is_blamed else replace(seen, message=f"{seen.message} {_UNBLAMED}")
            yield Discovery(evidence, {"label_columns": list(block)}, is_blamed, shifts)


def _test(batch: Batch, names: Sequence[str], block: Sequence[str], rate: float) -> Shifts:
    features = [name for name in names if name not in block]
    return find_shifts(batch.narrowed(feature_columns=features, label_columns=block, false_alarm_rate=rate), None)


def _loose(lineup: Lineup, columns: Columns, reference: Floats, rate: float) -> Iterator[Discovery]:
    batch, names = lineup.batch, lineup.batch.options.feature_columns
    if loose := find_loose_block(columns, reference, rate):
        block, partners = _named(names, loose.block), _named(names, loose.partners)
        within = batch.within(lineup.groups[0]) if len(lineup.groups) == 1 else ""
        message = (
            f"{listed(block)} no longer {'goes' if len(block) == 1 else 'go'} with {listed(partners)}{within}, as in "
            f"the reference: the values are on the wrong rows, in no order that could be found. {_UNBLAMED}"
        )
        count, rows = len(lineup.rows), np.sort(lineup.rows)
        seen = Evidence(
            True, count / len(batch), *share_interval(count, len(batch)), rows, message, "whole_batch", block
        )
        yield Discovery(seen, {"label_columns": list(block)}, is_repairable=False)
