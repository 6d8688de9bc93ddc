"""A table's learnt rules as a suite."""

import math
from collections.abc import Iterable
from typing import Any

import pandas as pd
from great_expectations import ExpectationSuite
from great_expectations import expectations as gxe

from ebops.errors import InputError
from ebops.options import Columns, Options
from ebops.rulebook.kinds.arithmetic import Arithmetic
from ebops.rulebook.kinds.form import Form
from ebops.rulebook.kinds.fullness import Fullness
from ebops.rulebook.kinds.key import Key
from ebops.rulebook.kinds.order import Order
from ebops.rulebook.rule import Rule
from ebops.rulebook.table import Table
from ebops_gx.expectations import RULE_NAME, ExpectTableRowsToKeepRule
from ebops_gx.guard import import_guard
from ebops_gx.suites import counted_suite

_NO_BATCH = Table.whole(pd.DataFrame(), ())
_RUNS = {"a": r"[^0-9!-/:-@\[-`{-~]+", "9": "[0-9]+"}  # of a form's pattern, as every database reads them
_SPECIAL = frozenset(r"\.^$*+?()[]{}|")
_BOTH = {"ignore_row_if": "either_value_is_missing"}

_Recipe = tuple[Any, dict[str, Any]]  # an expectation's class, and its arguments


def suite_from_rules(
    rules: Iterable[Rule],
    name: str = "ebops_rules",
    *,
    id_column: str | Columns | None = None,
    false_alarm_rate: float = 0.001,
    severity: str = "critical",
    built_in: bool = True,
) -> ExpectationSuite:
    """An expectation for each rule that a batch can break: GX's own where one fits, and else ebops'.

    A column's classes and the step of a series get none, since a new class or a missing day is no fault.

    Args:
        rules: From `ebops.rules` or `Model.rules`.
        id_column: By which ebops' expectations list the rows that break a rule.
        false_alarm_rate: The chance that any of ebops' expectations fails a sound batch.
        built_in: With False, all are ebops'. GX's compare cells as they are stored, so that "10" is below "9".
    """
    rate, given = Options.of(false_alarm_rate=false_alarm_rate, id_column=id_column).false_alarm_rate, _listed(rules)
    # Rules of a reference are counted in another table, where no row may have tested them.
    judging = [rule for rule in (rule.but(rows=max(rule.rows, 1)) for rule in given) if _can_break(rule)]
    if not judging:
        raise InputError("There is no rule that a batch could break, so the suite would be empty.")
    mixed = {rule.columns[0] for rule in given if _has_strays(rule)}
    fitting = {rule: _built_in(rule, mixed) if built_in else None for rule in judging}
    own_count = sum(fit is None for fit in fitting.values())
    own = {"id_column": id_column, "false_alarm_rate": rate / max(own_count, 1)}
    expectations = []
    for rule, fit in fitting.items():
        recipe: _Recipe = fit or (ExpectTableRowsToKeepRule, {"rule": rule, **own})
        kind, arguments = recipe
        expectations.append(kind(**arguments, severity=severity, meta={RULE_NAME: rule.name}))
    return counted_suite(name, [*expectations, *([import_guard()] if own_count else [])])


def _listed(rules: Any) -> list[Rule]:
    given = list(rules) if isinstance(rules, Iterable) else [rules]
    for rule in given:
        if not isinstance(rule, Rule):
            raise InputError(f"suite_from_rules takes what ebops.rules returns, which {rule!r:.60} is not.")
    return given


def _can_break(rule: Rule) -> bool:
    return rule.allowed(_NO_BATCH) < 1 and not (isinstance(rule, Form) and rule.law == "classes")


def _has_strays(rule: Rule) -> bool:
    """Words among numbers or times, at which GX's comparisons raise."""
    return isinstance(rule, Form) and rule.law in ("scale", "times") and bool(rule.worst or rule.exceptions)


def _built_in(rule: Rule, mixed: set[str]) -> _Recipe | None:
    first, last, are_plain = rule.columns[0], rule.columns[-1], mixed.isdisjoint(rule.columns)
    allowed, is_single = rule.allowed(_NO_BATCH), len(rule.columns) == 1
    # GX counts a value's first row among its repeats.
    mostly = {"mostly": math.floor(max(1 - allowed * (1 + isinstance(rule, Key)), 0) * 1000) / 1000}
    match rule:
        case Fullness() if is_single:
            return gxe.ExpectColumnValuesToNotBeNull, {"column": first, **mostly}
        case Key(is_whole_row=False) if is_single:
            return gxe.ExpectColumnValuesToBeUnique, {"column": first, **mostly}
        case Key(is_whole_row=False):  # whole rows may hold nulls, which in SQL are never equal
            columns = {"column_list": list(rule.columns), "ignore_row_if": "any_value_is_missing"}
            return gxe.ExpectCompoundColumnsToBeUnique, columns | mostly
        case Order(is_time=False) if are_plain:  # two times may be of types that can't be compared
            pair = {"column_A": last, "column_B": first, "or_equal": True}
            return gxe.ExpectColumnPairValuesAToBeGreaterThanB, pair | _BOTH | mostly
        case Arithmetic(is_time=False, factors=(1,), constant=0, margins=(0, 0)) if are_plain:
            return gxe.ExpectColumnPairValuesToBeEqual, {"column_A": first, "column_B": last, **_BOTH, **mostly}
        case Form(law="pattern") if not rule.words[0].startswith("9:9"):  # in SQL, a time of day is no text
            return gxe.ExpectColumnValuesToMatchRegex, {"column": first, "regex": _regex(rule.words), **mostly}
        case Form(law="scale") if are_plain and rule.low >= 0 and not len(rule.scales):  # else it sees units too
            return gxe.ExpectColumnValuesToBeBetween, {"column": first, "min_value": 0, **mostly}
    return None


def _regex(patterns: Iterable[str]) -> str:
    spelt = ("".join(_RUNS.get(mark, "\\" * (mark in _SPECIAL) + mark) for mark in pattern) for pattern in patterns)
    return f"^(?:{'|'.join(spelt)})$"
