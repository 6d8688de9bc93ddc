"""Which columns have moved, where some rows break a tie.

The ties that hold even on those rows join the columns into sets that have stayed together. Moving either side of a cut
gives the same records, so the set that stayed is the one with a column that can't move, or with most of the columns,
or with the first, which names the rows, and twice as many as the other, or with a third of all and thrice as many as
it has lost its ties to.
"""

from collections.abc import Collection, Sequence
from itertools import compress, permutations
from typing import NamedTuple

import numpy as np

from ebops.numerics.arrays import Ints
from ebops.rulebook.blame import votes_of
from ebops.rulebook.exchanges import Exchange
from ebops.rulebook.rule import Rule
from ebops.rulebook.search import joined
from ebops.rulebook.table import Field, Table

_CLEAR = np.log1p(4)  # a vote
_SHARP = 0.25  # of a tie


class LooseSide(NamedTuple):
    columns: tuple[str, ...]
    partners: tuple[str, ...]  # those that have stayed together on the other side
    is_blamed: bool
    undecided: list[tuple[str, ...]]  # sets of columns that are tied to neither
    companions: dict[tuple[str, ...], list[Rule]]  # sets among the `columns` that only these lost ties put there


def loose_side(
    seen: Exchange, ties: Sequence[Rule], table: Table, rows: Ints, fixed: Collection[str]
) -> LooseSide | None:
    """`ties` are standards that these `rows` of the table had no part in. None if they join the rule's two sides."""
    with np.errstate(over="ignore", invalid="ignore"):
        votes = votes_of([rule.loss_on(table, rows) for rule in ties], 1)
    held, broken = (list(compress(ties, chosen)) for chosen in (votes < -_CLEAR, votes > _CLEAR))
    if 2 * len(seen.rows) > table.total:
        # So many rows don't trade places at random. If they only moved nearby, a tie by drift is left whole.
        held = [rule for rule in held if _is_lost_a_row_off(rule, table, rows)]
    lost = [set(rule.tied) for rule in broken]
    others = set(seen.rule.columns) - {seen.column}  # together they want the values that the column has elsewhere
    sure = [others, set(table.names) & set(fixed), *({name} for name in table.names)]
    parts = joined([*sure, *(rule.tied for rule in held)])
    # A loose tie outlasts a slip by a row. It can't join columns between which an exact one breaks.
    torn = {
        name for rule in broken if rule.is_exact and any(set(rule.tied) <= part for part in parts) for name in rule.tied
    }
    parts = joined([*sure, *(rule.tied for rule in held if rule.is_exact or torn.isdisjoint(rule.columns))])
    if len(sides := [part for part in parts if part & set(seen.rule.columns)]) < 2:
        return None
    movable = [name for name in table.names if name not in fixed and _varies(table[name])]

    def is_anchor(part: set[str], other: set[str]) -> bool:
        is_named = movable[0] in part and len(part) >= 2 * len(other)
        is_large = 2 * len(part) > len(movable) or 3 * len(part) > max(
            len(movable), 9 * len(other.union(*cut_off(part)))
        )
        return not part.isdisjoint(fixed) or is_large or is_named

    def cut_off(part: set[str]) -> list[set[str]]:
        return [other for other in parts if other is not part and any(_joins(tie, part, other) for tie in lost)]

    # With no anchor, the side that has lost its ties to more sets of columns is the simpler account.
    stayed, loose = max(
        permutations(sides),
        key=lambda pair: (
            not pair[0].isdisjoint(fixed),
            is_anchor(*pair),
            len(cut_off(pair[1])),
            len(pair[0]),
            max(map(table.names.index, pair[1])),  # a column that is derived tends to stand later
        ),
    )

    def ordered(names: set[str]) -> tuple[str, ...]:
        return tuple(name for name in table.names if name in names)

    companions = {}
    if is_blamed := is_anchor(stayed, loose):
        for part in (part for part in parts if part.isdisjoint({*stayed, *loose, *fixed})):
            if rules := [rule for rule in broken if _joins(set(rule.tied) - loose, stayed, part)]:
                companions[ordered(part)] = rules
        loose = loose.union(*companions)
    else:
        stayed = stayed.union(*cut_off(loose))
    undecided = sorted(
        ordered(part) for part in parts if part.isdisjoint({*stayed, *loose, *fixed}) and part & {*movable}
    )
    return LooseSide(ordered(loose), ordered(stayed), is_blamed, undecided, companions)


def _is_lost_a_row_off(rule: Rule, table: Table, rows: Ints) -> bool:
    slipped = table.with_fields({rule.columns[0]: table.following(rule.columns[0])})
    with np.errstate(over="ignore", invalid="ignore"):
        return rule.loss_on(slipped, rows)[0] > rule.loss_on(table, rows)[0] + _SHARP


def _varies(column: Field) -> bool:
    return column.distinct + (not column.filled.all()) > 1


def _joins(tie: set[str], one: set[str], other: set[str]) -> bool:
    return tie <= one | other and not tie <= one and not tie <= other
