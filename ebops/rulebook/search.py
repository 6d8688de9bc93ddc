"""Learn a table's rules, and choose those that are worth telling."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import reduce
from operator import or_
from typing import Any

import numpy as np

from ebops.rulebook.kinds.arithmetic import Arithmetic
from ebops.rulebook.kinds.dependence import Dependence
from ebops.rulebook.kinds.echo import Echo
from ebops.rulebook.kinds.form import Form
from ebops.rulebook.kinds.fullness import Fullness
from ebops.rulebook.kinds.key import Key
from ebops.rulebook.kinds.lookup import Lookup
from ebops.rulebook.kinds.order import Order
from ebops.rulebook.kinds.series import Series
from ebops.rulebook.kinds.wording import Wording
from ebops.rulebook.rule import Rule
from ebops.rulebook.table import Table
from ebops.rulebook.tendency import Tendency

# A kind may follow from those before it.
KINDS: tuple[type[Rule], ...] = (Arithmetic, Echo, Key, Lookup, Order, Series, Fullness, Form, Dependence, Wording)
TIES = tuple(kind for kind in KINDS if kind not in (Key, Form))
StoredRule: Any = reduce(or_, KINDS)
FEWEST_ROWS = 20
_HALVING_SHARE = 0.01
_LAWS = [
    "sum",
    "product",
    "echo",
    "key",
    "lookup",
    "order",
    "rises",
    "near",
    "steps",
    "fullness",
    "classes",
    "form",
    "dependence",
    "wording",
]


def learn(table: Table, ignored: Collection[str] = (), kinds: Sequence[type[Rule]] = KINDS) -> list[Rule]:
    """All the rules that a sample proves. Those that others imply are among them: they help to place the blame."""
    if len(table.witnesses) < FEWEST_ROWS:
        return []
    found = list[Rule](Key.of_rows(table) if Key in kinds else ())
    with np.errstate(over="ignore", invalid="ignore"):
        for kind in kinds:
            found += list(kind.learn(table.witnesses, found))
    return without(found, ignored)


def without(rules: Sequence[Rule], ignored: Collection[str]) -> list[Rule]:
    """An ignored tie takes with it the other ties among its columns, and the rules that follow only from it."""
    if not (named := [rule for rule in rules if rule.name in ignored]):
        return list(rules)
    among = [set(rule.columns) for rule in named if rule.is_tie]
    left = [
        rule
        for rule in rules
        if rule not in named and not (rule.is_tie and any(set(rule.columns) <= tie for tie in among))
    ]
    told = worth_telling(rules)
    rest = [rule for rule in told if rule in left]
    return [
        rule
        for rule in left
        if not rule.is_tie or rule in rest or rule.follows_from(rest) or not rule.follows_from([*named, *rest])
    ]


def could_be_a_name(name: str, columns: Sequence[str]) -> bool:
    """Whether it has the form of a rule's name, and only these columns."""
    column = "|".join(map(re.escape, ["*", *columns]))
    return bool(re.fullmatch(rf"(?:{'|'.join(_LAWS)})\((?:{column})(?:(?:,| ->| <=) (?:{column}))*\)", name))


def joined(sets: Iterable[Iterable[str]]) -> list[set[str]]:
    """With those that share a column merged."""
    groups = list[set[str]]()
    for names in filter(None, map(set, sets)):
        touched = [group for group in groups if group & names]
        groups = [group for group in groups if not group & names] + [names.union(*touched)]
    return groups


def worth_telling(rules: Sequence[Rule]) -> list[Rule]:
    """Without those that others imply, and the strongest first. Each rule of a kind counts for less than the last."""
    kept = list[Rule]()
    for kind in KINDS:
        alike = [rule for rule in rules if isinstance(rule, kind) and rule.is_listed]
        for rule in sorted(alike, key=lambda rule: rule.precedence):
            if not rule.follows_from(kept):
                kept.append(rule)
    told, worth = Counter[str](), {}
    for rule in sorted(kept, key=lambda rule: (-round(_worth(rule), 1), rule.name)):
        told[rule.kind] += 1
        worth[rule] = _worth(rule) / np.sqrt(told[rule.kind])
    return sorted(worth, key=lambda rule: -worth[rule])


def _worth(rule: Rule) -> float:
    """A law with exceptions is more likely a habit of these rows."""
    share = 0 if isinstance(rule, Tendency) else rule.exceptions / max(rule.rows, 1)
    return rule.strength / (1 + share / _HALVING_SHARE)
