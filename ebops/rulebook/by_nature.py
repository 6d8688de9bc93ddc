"""Exceptions that look like a mix-up or a misspelling, and that the table itself accounts for."""

import numpy as np
import pandas as pd

from ebops.columns.reader import ALWAYS_CLASSES
from ebops.numerics.arrays import Floats, Ints
from ebops.rulebook.copies import joint_keys
from ebops.rulebook.kinds.arithmetic import Arithmetic
from ebops.rulebook.kinds.lookup import Lookup
from ebops.rulebook.rule import Rule
from ebops.rulebook.table import Table

_MOST = 0.8
_MARKED = 0.95


def are_traded(rule: Rule, table: Table, rows: Ints) -> bool:
    """Whether the exceptions to a lookup or a copy may be entities that really traded values, as drivers trade vans.

    They do so on one occasion: all in a snapshot, which has each entity once, or else within the classes of some other
    column, such as the day. A mix-up pays no heed to that.
    """
    is_copy = isinstance(rule, Arithmetic) and len(rule.columns) == 2 and not rule.constant
    if not isinstance(rule, Lookup) and not is_copy:
        return False
    entities = pd.Index(joint_keys([table[name].keys for name in rule.columns[1:]]))
    if not is_copy and (~entities.duplicated(keep=False))[rows].mean() > _MOST:
        return True
    broken = table.take(rows)
    wanted, held = rule.implied(broken, rule.columns[0]), broken[rule.columns[0]].keys
    needed, decoys = _MOST * _matched(wanted, held), np.random.default_rng(0).permutation(len(rows))
    for occasion in (broken[name].keys for name in table.names if name not in rule.columns):
        within, by_chance = (
            _matched(joint_keys([wanted, keys]), joint_keys([held, keys])) for keys in (occasion, occasion[decoys])
        )
        if within >= needed > 2 * by_chance:
            return True
    return False


def are_marked(rule: Rule, table: Table, rows: Ints) -> bool:
    """Whether some classes of another column are just these rows, as "refund" is for negative amounts."""
    with np.errstate(over="ignore", invalid="ignore"):
        among = np.union1d(np.flatnonzero(rule.marks(table)), rows)
    is_inside, table = np.isin(among, rows), table.take(among)
    for column in (one for one in table.varying if one.name not in rule.columns and not one.is_time):
        if column.distinct <= ALWAYS_CLASSES:
            inside, sizes = (np.bincount(column.codes + 1, weights) for weights in (is_inside, None))
            if inside[(inside >= _MARKED * sizes) & (sizes > 1)].sum() >= _MARKED * len(rows):
                return True
    return False


def _matched(wanted: Floats, held: Floats) -> int:
    counts = (pd.Series(keys).value_counts() for keys in (wanted, held))
    return int(np.minimum(*next(counts).align(next(counts), join="inner")).sum())
