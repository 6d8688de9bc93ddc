"""Cells that would keep a rule if they were spelt in a standard other way: a sign, a power of ten, day and month.

The evidence is the binomial surprise of the distinct exceptions that one respelling mends, against the share that it
mends once the column is shuffled. A statistical or loose rule that is mended along with them adds its own chance.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from decimal import Decimal, InvalidOperation
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ebops.numerics.arrays import Floats, Ints
from ebops.rulebook.copies import repeated
from ebops.rulebook.kinds.series import Series
from ebops.rulebook.rule import BREAKS, HOLDS, Rule, excess, tally
from ebops.rulebook.table import Field, Table

SIGN, DAY_AND_MONTH = "sign", "day_and_month"  # any other way is a power of ten, such as "-2"

_ISO_DATE = re.compile(r"(\d{4})-(\d\d)-(0[1-9]|1[0-2])(?!\d)")
_MOST_POWER, _NEAR_A_POWER = 9, 0.02
_LEAST_MENDED = 0.25  # of a rule's exceptions
_MONTHS, _DAY = 12, 86_400
_CLEAR = 10.0  # in nats
_USUAL = [0.01, 0.99]


class Respelling(NamedTuple):
    column: str
    way: str
    rules: tuple[Rule, ...]  # that it mends
    rows: Ints
    evidence: float = np.inf


def in_words(way: str) -> str:
    if way in (SIGN, DAY_AND_MONTH):
        return "given the other sign" if way == SIGN else "read with day and month exchanged"
    return f"{'multiplied' if int(way) > 0 else 'divided'} by {10 ** abs(int(way)):,}"


def respelt(cell: Any, way: str) -> Any:
    """In the cell's own type as far as that can hold it, and without the error of binary fractions."""
    if way == DAY_AND_MONTH:
        if isinstance(cell, date):
            return cell.replace(month=cell.day, day=cell.month) if cell.day <= _MONTHS else cell
        return _ISO_DATE.sub(r"\1-\3-\2", cell, count=1) if isinstance(cell, str) else cell
    try:
        number = -Decimal(str(cell)) if way == SIGN else Decimal(str(cell)).scaleb(int(way))
    except InvalidOperation:
        return cell
    if isinstance(cell, str | Decimal):
        as_fine = number.quantize(Decimal(cell))  # with the cell's own decimals, if that loses nothing
        return type(cell)(format(as_fine if as_fine == number else number.normalize(), "f"))
    return int(number) if isinstance(cell, int | np.integer) and number == int(number) else float(number)


def respelling_for(rule: Rule, others: Sequence[Rule], table: Table) -> Respelling | None:
    """The one that mends most. Of equals, the one that makes its column's values most like the rest."""
    with np.errstate(all="ignore"):
        rule = rule.settled(table)
        broken = np.flatnonzero(rule.marks(table) == BREAKS)
        tried = [_tried(rule, others, table, broken, column, way) for column, way in _ways(rule, table, broken)]
    found = [one for one in tried if len(one.rows) >= _LEAST_MENDED * len(broken) > 0]
    return max(found, key=lambda one: (len(one.rows) // max(len(broken) // 10, 1), _likeness(one, table)), default=None)


def is_misspelt(rule: Rule, table: Table) -> bool:
    """Whether a respelling mends most of its exceptions. Dates that were turned round also hold each other's values."""
    found = respelling_for(rule, (), table) if rule.is_exact else None
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(found and found.evidence > _CLEAR and 2 * len(found.rows) > tally(rule.marks(table))[1])


def can_be_mended(rule: Rule) -> bool:
    return rule.is_exact or (isinstance(rule, Series) and rule.law == "steps")


def _ways(rule: Rule, table: Table, broken: Ints) -> Iterator[tuple[str, str]]:
    for column in rule.columns:
        if table[column].is_time:
            yield column, DAY_AND_MONTH
        elif table[column].is_numeric and column in rule.solvable:
            ratios = rule.implied(table.take(broken), column) / table[column].numbers[broken]
            powers = np.log10(np.abs(ratios))
            is_power = (np.abs(powers - np.round(powers)) < _NEAR_A_POWER) & (np.abs(powers) <= _MOST_POWER)
            is_sign = np.round(powers) == 0
            ways = np.round(powers[is_power & (is_sign == (ratios < 0))]).astype(int)
            if len(ways) and len(ways) >= _LEAST_MENDED * len(broken):
                power = int(np.bincount(ways + _MOST_POWER).argmax()) - _MOST_POWER
                yield column, str(power) if power else SIGN


def _tried(rule: Rule, others: Sequence[Rule], table: Table, broken: Ints, column: str, way: str) -> Respelling:
    rows = broken[_changes(table[column].numbers[broken], way)]
    if len(rows):
        rows = rows[rule.marks(_with(table, column, way, rows))[rows] == HOLDS]
    if not len(rows):
        return Respelling(column, way, (), rows, 0.0)
    after, mended = _with(table, column, way, rows), [rule]
    for other in others:
        if column in other.columns and other.name != rule.name:
            before, now = (other.marks(state)[rows] for state in (table, after))
            if ((now == BREAKS) & (before != BREAKS)).mean() > 0.5:
                return Respelling(column, way, (), rows[:0], 0.0)
            mended += [other] * bool(((now == HOLDS) & (before != HOLDS)).mean() > 0.5)
    cases, exceptions = (_distinct(rule, table, part) for part in (rows, broken))
    chance = _chance(rule, table, column, way)
    evidence = excess(cases, exceptions, chance)
    loose = [
        -np.log1p(-min(other.chances) * other.rows / (other.rows + 1))
        for other in mended
        if other.is_tie and not other.is_exact
    ]
    loose += [_squeeze(other, after, rows) for other in mended if isinstance(other, Series) and other.law == "rises"]
    shown = tuple(other for other in mended if (other.marks(table)[rows] == BREAKS).any())
    return Respelling(column, way, shown, rows, evidence + max(loose, default=0))


def _squeeze(rule: Series, table: Table, rows: Ints) -> float:
    """−log of the chance that a rising column's value lies between its new neighbours, in the row that fits best."""
    column, before = table[rule.columns[0]], table.predecessors(*rule.columns[1:])
    following = np.flatnonzero(np.isin(before, rows) & (before[before] >= 0))
    low, own, high = (column.numbers[at] for at in (before[before[following]], before[following], following))
    between = np.searchsorted(column.ordered, high, "right") - np.searchsorted(column.ordered, low)
    between = between[(low <= own) & (own <= high)]
    return float(np.log(len(column.ordered) / between.min())) if len(between) else 0.0


def _chance(rule: Rule, table: Table, column: str, way: str) -> float:
    """That a value which doesn't belong to its row is mended."""
    decoys = table.take(np.random.default_rng(0).permutation(len(table))[:2000]).shuffled(column)
    rows = np.flatnonzero(rule.marks(decoys) == BREAKS) if rule.is_tie else np.arange(len(decoys))
    hits = (rule.marks(_with(decoys, column, way, rows))[rows] == HOLDS).sum() if rule.is_tie else 0
    return float((hits + 1) / (len(rows) + 2))


def _distinct(rule: Rule, table: Table, rows: Ints) -> int:
    return int((~repeated(len(rows), (table[name].keys[rows] for name in rule.columns))).sum())


def _numbers(numbers: Floats, way: str) -> Floats:
    """As `respelt`, for a column's numbers."""
    if way != DAY_AND_MONTH:
        return -numbers if way == SIGN else numbers * 10.0 ** max(int(way), 0) / 10.0 ** max(-int(way), 0)
    days = np.nan_to_num(numbers // _DAY).astype("M8[D]")
    months, years = days.astype("M8[M]"), days.astype("M8[Y]")
    day, month = (days - months).astype(int), (months - years).astype(int)
    turned = (years.astype("M8[M]") + day).astype("M8[D]") + month
    return np.asarray(numbers + np.where(day < _MONTHS, (turned - days).astype(float) * _DAY, 0))


def _changes(numbers: Floats, way: str) -> np.ndarray:
    return (_numbers(numbers, way) != numbers) & ~np.isnan(numbers)


def _with(table: Table, column: str, way: str, rows: Ints) -> Table:
    numbers = table[column].numbers.copy()
    numbers[rows] = _numbers(numbers[rows], way)
    if way == DAY_AND_MONTH:
        cells = pd.Series(np.round(numbers * 1e6).astype("M8[us]"))
    else:
        cells = pd.Series(numbers)
        cells[rows] = [float(f"{number:.15g}") for number in numbers[rows]]
    return table.with_fields({column: Field.of(column, cells)})


def _likeness(one: Respelling, table: Table) -> float:
    numbers = table[one.column].numbers
    if not np.isfinite(rest := np.delete(numbers, one.rows)).any():
        return 0.0
    low, high = np.nanquantile(rest, _USUAL)
    before, after = numbers[one.rows], _numbers(numbers[one.rows], one.way)
    return float(((low <= after) & (after <= high)).mean() - ((low <= before) & (before <= high)).mean())
