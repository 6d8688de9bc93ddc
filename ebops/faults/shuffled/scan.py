"""With no column names: follow each lead with the test for named columns, and say what repairs the faults found."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from ebops.batch.batch import Batch
from ebops.detection.alarms import Budget
from ebops.detection.evidence import Evidence, Untestable
from ebops.discovery import blocks, offsets
from ebops.discovery.blocks import Columns, Lead
from ebops.discovery.empty_ends import unexplained_tails
from ebops.discovery.sides import sides_of, with_traces
from ebops.faults.base import Examined
from ebops.faults.broken_rules import evidence_of_breach, unexplained
from ebops.faults.cause import WHOLE_BATCH
from ebops.faults.search import FEWEST_ROWS, TOO_SMALL, UNBLAMED, Discovery, Names, evidence_of, scanned_columns
from ebops.faults.shuffled.causes.sorts import REVERSED, Sorts
from ebops.faults.shuffled.empty_tails import doubt_of_tails
from ebops.faults.shuffled.hearing import Sought
from ebops.faults.shuffled.lineups import Lineup, classes_of, lineups_of
from ebops.faults.shuffled.orders import Orders, find_orders
from ebops.faults.shuffled.single_rows import mixed_up_rows
from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.wording import listed

_LOG = logging.getLogger(__name__)
_MOST_TESTS = 8  # of leads, in each lineup. The false alarm rate is shared among them
_FOR_SINGLE_ROWS = 0.2  # of the false alarm rate


def scan_blocks(batch: Batch, alarm: Budget) -> Examined:
    """Blocks of columns that are out of step with the rest, or have come loose from it.

    A block that is out of step makes its partners look so too. So a further fault must show without the earlier ones.
    """
    names = scanned_columns(batch, nested=True)
    if len(batch) < FEWEST_ROWS or len(names) < 2:
        raise Untestable(TOO_SMALL)
    _LOG.info("Looking for columns that are out of step")
    views, found, left = _views(batch, names), list[Discovery](), names
    while seen := _first_block(batch, _views(batch, left) if found else views, alarm):
        found.append(seen)
        if len(left := [name for name in left if name not in seen.evidence.columns]) < 2:
            break
    spoilt = (breach for breach in unexplained(batch, alarm, found) if not breach.trials[0].rule.is_tie)
    spared = set(names).difference(left).union(*(breach.columns for breach in spoilt))
    found += mixed_up_rows(batch, alarm.part(_FOR_SINGLE_ROWS), spared)
    found += list(_loose(batch, alarm, found))
    unrelated = set(names).difference(*(rule.columns for rule in batch.rulebook.ties))
    if not found and len(unrelated) == len(names):
        raise Untestable("No column depends on another, so nothing could show that rows are out of step.")
    for view in () if found else views:
        # With a reference, a column that had lost its ties would have come loose.
        if view.reference is None and (doubt := doubt_of_tails(view.names, unexplained_tails(view.columns)[1:])):
            raise Untestable(f"{doubt} No other block of columns is out of step.")
    at_fault = {name for seen in found for name in seen.evidence.columns}
    found = [replace(seen, undecided=[part for part in seen.undecided if at_fault.isdisjoint(part)]) for seen in found]
    found.sort(key=lambda seen: (not seen.is_blamed, -seen.evidence.share))
    evidence = evidence_of(batch, found, "No block of columns is out of step with the rest.")
    unseen = _blind_spots(batch, [name for name in names if name in unrelated - at_fault])
    return Examined(evidence, discoveries=found, blind_spots=list(unseen))


def _blind_spots(batch: Batch, unrelated: Sequence[str]) -> Iterator[str]:
    if unrelated:
        verb = "depends" if len(unrelated) == 1 else "depend"
        yield f"{listed(unrelated)} {verb} on no other column, so a move would go unseen."
    if not batch.rulebook.standard:
        yield "With no reference, a block of columns that was shuffled at random would go unseen."
    yield "Unless label_columns are named, single rows that are mixed up show only by an exact rule."


class _View(NamedTuple):
    """A lineup as the screens see it."""

    lineup: Lineup
    columns: Columns
    reference: Floats | None

    @property
    def names(self) -> Names:
        return tuple(self.lineup.batch.options.feature_columns)


def _views(batch: Batch, names: Sequence[str]) -> list[_View]:
    views = []
    for lineup in lineups_of(batch.narrowed(feature_columns=names)):
        if len(lineup.rows) >= FEWEST_ROWS:
            trusted = lineup.trusted if lineup.trusted and len(lineup.trusted.rows) >= FEWEST_ROWS else None
            views.append(_View(lineup, _columns_of(lineup), _positioned(trusted.feature_values) if trusted else None))
    return views


def _share(alarm: Budget, views: Sequence[_View]) -> Budget:
    return alarm.part(1 - _FOR_SINGLE_ROWS).per(len(views) * _MOST_TESTS)


def _first_block(batch: Batch, views: Sequence[_View], alarm: Budget) -> Discovery | None:
    """The first whose order is found and whose side is known. Any other may be the trace of another fault."""
    tested, found = (
        set[tuple[Names, bool, bool]](),
        list[Discovery](),
    )  # a test reads the whole batch, whatever the view
    for view in views:
        leads = ((lead, (_named(view.names, lead.block), lead.is_sort, lead.has_tail)) for lead in _leads(*view))
        fresh = ((lead, key) for lead, key in leads if key not in tested and 0 < len(key[0]) < len(view.names))
        for lead, key in islice(fresh, _MOST_TESTS):
            tested.add(key)
            if seen := _follow(batch, view, lead, _share(alarm, views)):
                if seen.moves and (lead.is_sort or (seen.is_blamed and len(seen.moves.best_guess))):
                    return seen
                found.append(seen)
    return max(found, key=lambda seen: bool(seen.moves and len(seen.moves.best_guess)), default=None)


def _leads(lineup: Lineup, columns: Columns, reference: Floats | None) -> Iterator[Lead]:
    names = lineup.batch.options.feature_columns
    yield from blocks.with_empty_ends(columns, _stops(lineup))
    strayed = () if reference is None else _named(names, blocks.follows_position(reference))
    keys = {
        "",
        *names,
        *lineup.batch.options.id_column,
        lineup.batch.options.order_by,
        *(lineup.batch.options.context_columns or ()),
    } - set(strayed)
    candidates = (order for order in lineup.orders() if order.key in keys)
    yield from blocks.in_foreign_order(columns, candidates, ["", *names])
    yield from offsets.with_copies(columns)
    yield from offsets.offset_in_one_part(columns)
    yield from offsets.at_any_offset(columns)


def _stops(lineup: Lineup) -> Ints:
    return np.append(lineup.starts[1:], len(lineup.rows))


def _columns_of(lineup: Lineup) -> Columns:
    classes = [False, *classes_of(lineup.batch.feature_kinds)]
    return Columns(_positioned(lineup.feature_values), classes, np.arange(len(classes)) > 0)


def _positioned(values: Floats) -> Floats:
    return np.column_stack([np.arange(len(values)), values])


def _named(names: Sequence[str], block: Bools) -> tuple[str, ...]:
    return tuple(name for name, inside in zip(names, block[1:], strict=True) if inside)


def _follow(batch: Batch, view: _View, lead: Lead, alarm: Budget) -> Discovery | None:
    """Test the lead's block, and again with the columns that the order which was found speaks for."""
    names, block, undecided = view.names, lead.block, list[Bools]()
    orders = _test(batch, names, _named(names, block), lead, alarm)
    if not _of_its_kind(lead, orders):
        return None
    rows, labels = _pairs(view.lineup, orders)
    if len(rows) and not lead.is_sort and not lead.has_tail:
        lead = with_traces(view.columns, lead, rows, labels, orders.blame)
    is_blamed = lead.is_blamed
    if len(rows) >= FEWEST_ROWS and (lead.is_sort or lead.bonus is not None):
        block = blocks.refined(view.columns, lead, rows, labels)
    if len(rows):
        sides = sides_of(view.columns, lead, block, rows, labels)
        is_blamed &= not sides.is_mirrored
        if sides.moved.any():
            block, undecided = sides.moved, sides.undecided
        else:
            is_blamed &= block.sum() == 1
            undecided = [part for part in sides.undecided if not (part & block).any()]
    if (block != lead.block).any():
        again = _test(batch, names, _named(names, block), lead, alarm) if block.sum() < len(names) else None
        if again and _of_its_kind(lead, again):
            orders = again
        else:
            block, undecided, is_blamed = lead.block, [], is_blamed and not (lead.block & ~block).any()
    first, *others = _of_its_kind(lead, orders)
    # Empty last rows blame a side only if the shift runs on to fill them. A reversal blames none.
    ends = view.lineup.rows[_stops(view.lineup) - 1]
    is_blamed &= first.pattern != REVERSED.name
    is_blamed &= not lead.has_tail or any(np.isin(ends, seen.rows).any() for seen in orders.found)
    evidence = replace(
        first, message=first.message if is_blamed else f"{first.message} {UNBLAMED}", others=tuple(others)
    )
    return Discovery(
        evidence,
        {"label_columns": list(_named(names, block))},
        is_blamed=bool(is_blamed),
        is_solved=bool(len(orders.moves.shifted)),
        moves=orders.moves,
        warnings=orders.warnings,
        undecided=[_named(names, part) for part in undecided],
        other_side=() if is_blamed else _named(names, ~np.any([block, *undecided], axis=0)),
    )


def _of_its_kind(lead: Lead, orders: Orders) -> list[Evidence]:
    return [seen for seen in orders.found if lead.is_sort == any(seen.pattern == one.name for one in Sorts.patterns)]


def _pairs(lineup: Lineup, orders: Orders) -> tuple[Ints, Ints]:
    """The lineup's rows that are out of step, and where the best guess at each one's label stands."""
    place = np.full(len(lineup.batch), -1)
    place[lineup.rows] = np.arange(len(lineup.rows))
    rows, labels = (place[orders.moves.best_guess[name]] for name in ("row", "label"))
    return rows[rows >= 0], labels[rows >= 0]


def _test(batch: Batch, names: Sequence[str], block: Sequence[str], lead: Lead, alarm: Budget) -> Orders:
    features = [name for name in names if name not in block]
    # A sort leaves a column's empty cells at its end too.
    sought: Sought = "keys" if lead.is_sort else "all" if lead.has_tail else "offsets"
    named = batch.narrowed(feature_columns=features, label_columns=block)
    return find_orders(named, lineups_of(named), {}, alarm, sought)


def _loose(batch: Batch, alarm: Budget, known: Sequence[Discovery]) -> Iterator[Discovery]:
    """Columns that break the reference's ties. This is the test of `Inconsistent`, whose budget it spends."""
    for breach in unexplained(batch, alarm, known):
        if breach.has_lost_ties:
            block, partners = breach.columns, breach.partners
            words = f"{listed(block)} no longer {'goes' if len(block) == 1 else 'go'} with {listed(partners)}"
            ending = UNBLAMED if breach.is_one_of_two else "No order was found that puts the values back."
            seen = evidence_of_breach(batch, breach, f"{words}: the values are on the wrong rows.", ending)
            seen = replace(seen, pattern=WHOLE_BATCH.name if breach.trials[0].lost > 0.5 else None)
            yield Discovery(seen, {"label_columns": list(block)}, is_blamed=False, is_solved=False)
