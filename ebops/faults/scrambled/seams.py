"""The judge of seams. A run of rows is put back if it then keeps the table's rules, and else only proposed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ebops.batch.batch import Batch
from ebops.batch.declared_rules import swap_orderings
from ebops.batch.value_moves import can_move, moved_columns
from ebops.faults.scrambled.causes.base import Inquiry, ScrambleCause, Seamed
from ebops.numerics.arrays import Bools, Ints
from ebops.rulebook.kinds.lookup import Lookup
from ebops.rulebook.kinds.order import Order
from ebops.rulebook.rule import Rule
from ebops.rulebook.table import Field, Table
from ebops.swaps.permutations import as_a_rotation, is_slide, moved_by, repairs
from ebops.swaps.rules import keeps_rules
from ebops.swaps.verdicts import Verdicts

_LOST, _ERRORS = 0.5, 3.0  # a tie is lost in so large a share of the rows, and by so many standard errors
_EVEN_ODDS = 0.5
OFFERED = 0.501  # just likelier than not, so that a move is proposed and never made
_UNRIVALLED = 0.9  # a repair's share of the chance that its row is scrambled
_AGREEING = 0.7  # of the rows
_FEWEST_KEYS = 5

Proposed = tuple[ScrambleCause, Seamed]


def standing_seams(inquiry: Inquiry, candidates: Sequence[Proposed]) -> list[Proposed]:
    """Those that the options and the rules allow, the longest first. No cell is in two of them."""
    options, standing = inquiry.batch.options, list[Proposed]()
    for cause, seam in sorted(candidates, key=lambda pair: (bool(pair[1].doubt), -len(pair[1].rows))):
        listed = repairs(options.swap_columns, options.permutations) if options.permutations else seam.sources
        if not (listed == seam.sources).all(axis=1).any() or any(_overlap(seam, other) for _, other in standing):
            continue
        allowed = keeps_rules(inquiry.rows[seam.rows].arranged(seam.sources[0]), swap_orderings(options))
        seam = replace(seam, rows=seam.rows[allowed], chances=seam.chances[allowed])
        if 2 * allowed.sum() > len(allowed) and (heard := _as_the_rules_have_it(inquiry, seam)):
            standing.append((cause, heard))
    return sorted(standing, key=lambda pair: -len(pair[1].rows))


def as_the_scores_have_it(seam: Seamed, verdicts: Verdicts) -> Seamed | None:
    """Scores that see most of its rows weigh every rival repair, so it is dropped if they prefer one, or can't choose.

    But a stray value is not rotated into a column on their word alone. And a short run has only a faint seam, so it is
    as probable as they find its rows, if that is more.
    """
    source, seen = seam.sources[0], seam.rows[verdicts.scrambled[seam.rows] > _EVEN_ODDS]
    if 2 * len(seen) <= len(seam.rows):
        return seam
    agrees = np.any([(verdicts.source[seen] == one).all(axis=1) for one in (source, as_a_rotation(source))], axis=0)
    if not is_slide(source):
        agrees &= verdicts.probability[seen] > _UNRIVALLED * verdicts.scrambled[seen]
    if agrees.mean() < _AGREEING:
        return None
    return replace(seam, probability=max(seam.probability, float(np.median(verdicts.probability[seen]))))


def put_back(batch: Batch, seams: Sequence[Seamed]) -> tuple[Batch, Bools]:
    """The batch with the rows beyond these seams repaired as far as their columns' types allow, and those rows."""
    names = batch.options.swap_columns
    source = np.tile(np.arange(len(names)), (len(batch), 1))
    for seam in seams:
        rows = seam.rows[seam.chances > _EVEN_ODDS]
        _take_in(source, rows[can_move(batch.table, names, rows, seam.sources.repeat(len(rows), axis=0))], seam)
    return batch.with_columns(moved_columns(batch.table, names, source)), np.asarray(moved_by(source).any(axis=1))


def laid_over(inquiry: Inquiry, seams: Sequence[Proposed], verdicts: Verdicts, moved: Bools) -> Iterator[Proposed]:
    """Write the seams into the `verdicts` on the mended rows, and give each with the rows that it changes.

    A row that looks scrambled once it has `moved` was probably right before.
    """
    misfits, is_written = np.nan_to_num(verdicts.scrambled) * moved, np.zeros(len(moved), bool)
    for cause, seam in seams:
        standing = inquiry.rows[seam.rows]
        changes = (standing.arranged(seam.sources[0]).cells.hashes() != standing.cells.hashes()).any(axis=1)
        rows = seam.rows[changes]
        chances, fresh = seam.chances[changes] * seam.probability * (1 - misfits[rows]), rows[~is_written[rows]]
        verdicts.source[fresh], verdicts.probability[fresh] = np.arange(seam.sources.shape[1]), 1
        _take_in(verdicts.source, rows, seam)
        verdicts.probability[rows] *= np.minimum(chances, OFFERED) if seam.doubt else chances
        verdicts.scrambled[rows], verdicts.wrong[rows], is_written[rows] = verdicts.probability[rows], 0, True
        if (is_probable := chances > _EVEN_ODDS).any():
            yield cause, replace(seam, rows=rows[is_probable], chances=chances[is_probable])


def _overlap(one: Seamed, other: Seamed) -> bool:
    return bool((moved_by(one.sources) & moved_by(other.sources)).any() and np.isin(one.rows, other.rows).any())


def _take_in(source: np.ndarray, rows: Ints, seam: Seamed) -> None:
    moved = moved_by(seam.sources[0])
    source[np.ix_(rows, moved)] = seam.sources[0][moved]


def _as_the_rules_have_it(inquiry: Inquiry, seam: Seamed) -> Seamed | None:
    """By the other rows' ties. None if the repair only breaks some, and with a doubt if any stays broken."""
    batch, rows = inquiry.batch, np.sort(seam.rows[seam.chances > _EVEN_ODDS])
    if not len(rows):
        return None
    names = np.array(batch.options.swap_columns)[moved_by(seam.sources[0])].tolist()
    (ties, table, inside), mended = inquiry.book.judging(rows), put_back(batch, [seam])[0].table
    turned = table.with_fields({name: Field.of(name, mended[name].take(table.positions)) for name in names})
    mends, broken, left = False, [], []
    for tie in (tie for tie in ties if not set(names).isdisjoint(tie.columns)):
        with np.errstate(over="ignore", invalid="ignore"):
            (before, error), (after, spread) = (tie.loss_on(state, inside) for state in (table, turned))
        clear = max(_LOST, _ERRORS * min(error, spread))
        mends |= before - after > clear and not set(tie.columns) <= set(names)
        broken += [tie] * bool(after - before > clear)
        left += [tie] * bool(after > clear and _is_binding(tie, turned.take(inside)))
    if broken and not mends:
        return None
    if lost := broken or left:
        return replace(seam, doubt=f"Even when put back, they break the rule that {lost[0].text}.")
    return seam


def _is_binding(tie: Rule, run: Table) -> bool:
    """Whether a sound run would keep it. One new class may break a lookup by nature, in all its rows."""
    if isinstance(tie, Lookup):
        return max(run[name].distinct for name in tie.columns[1:]) >= _FEWEST_KEYS
    return tie.is_exact or isinstance(tie, Order)
