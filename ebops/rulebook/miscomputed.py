"""Values that are wrong in themselves, as after a change of formula, and not on the wrong rows."""

from collections.abc import Sequence

import numpy as np

from ebops.numerics.arrays import Bools, Floats
from ebops.rulebook.kinds.arithmetic import Arithmetic
from ebops.rulebook.kinds.lookup import Lookup
from ebops.rulebook.rule import BREAKS, Rule
from ebops.rulebook.table import Table

_VALUES_KEPT = 0.5  # of the values that broken rows lack must stand on other rows
_FEWEST_SOUND = 0.1
_SUBJECT = 0.1  # of the rows. With nothing else to go by, the result of a formula is at fault


def with_new_values(rules: Sequence[Rule], side: set[str], table: Table) -> Rule | None:
    """The simplest of the broken rules whose exceptions hold values that can't have come from other rows.

    Many numbers fall on one of a column's values by chance, so a formula has the last word.
    """
    shares = {rule: share for rule in rules if (share := _found_elsewhere(rule, side, table)) is not None}
    formulas = [rule for rule in shares if isinstance(rule, Arithmetic)]
    if any(shares[rule] >= _VALUES_KEPT for rule in formulas):
        return None
    lacking = (rule for rule in formulas or shares if shares[rule] < _VALUES_KEPT)
    return min(lacking, key=lambda rule: len(rule.columns), default=None)


def miscomputed(rule: Rule, table: Table) -> tuple[str, ...]:
    """Of an exact rule's columns, the one that it would give ordinary values in place of odd ones."""
    if not isinstance(rule, Arithmetic):
        return rule.solvable
    broken = rule.marks(table) == BREAKS
    gains = [_gain(table[name].numbers, rule.implied(table, name), broken) for name in rule.columns]
    gains[0] += _SUBJECT
    return (rule.columns[int(np.argmax(gains))],)


def _gain(held: Floats, wanted: Floats, broken: Bools) -> float:
    """With hardly any sound row to go by, a value is ordinary if the column could hold it."""
    if np.count_nonzero(~broken & ~np.isnan(held)) < _FEWEST_SOUND * len(held):
        return float((~np.isnan(wanted[broken])).mean())
    return _within(wanted[broken], held[~broken]) - _within(held[broken], held[~broken])


def _within(values: Floats, usual: Floats) -> float:
    return float(((np.fmin.reduce(usual) <= values) & (values <= np.fmax.reduce(usual))).mean())


def _found_elsewhere(rule: Rule, side: set[str], table: Table) -> float | None:
    inside = side & set(rule.columns)
    if len(inside) == 1 and isinstance(rule, Lookup):
        return _known_share(rule, table)
    if len(inside) != 1 or not rule.is_exact or not inside <= set(rule.solvable):
        return None
    [column], broken = inside, rule.marks(table) == BREAKS
    if not broken.any():
        return None
    implied, cells = rule.implied(table, column), table.everywhere(column)
    wanted, held = implied[broken], np.sort(cells.keys[cells.filled])
    places, margin = np.searchsorted(held, wanted), 1.5 * 10.0 ** -table[column].decimals * bool(table[column].decimals)
    nearest = np.minimum(*(np.abs(held[np.clip(places - by, 0, len(held) - 1)] - wanted) for by in (0, 1)))
    return min(float((nearest <= margin).mean()), _within(table[column].keys[broken], implied))


def _known_share(rule: Lookup, table: Table) -> float | None:
    """Of its exceptions, those whose value it knows, or a group that it doesn't know has. A new price is neither."""
    column = rule.columns[0]
    keys, is_new_group = table[column].keys, np.isnan(rule.but(is_settled=True).implied(table, column))
    held = keys[rule.marks(table) == BREAKS]
    return float(np.isin(held, np.append(rule.values, keys[is_new_group])).mean()) if len(held) else None
