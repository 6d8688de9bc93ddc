"""A run of rows in which a rule that holds elsewhere fails about as it would for shuffled rows.

The run is the one with the highest log ratio of the two rates of exceptions: a scan statistic (Kulldorff, 1997), found
as a maximal sum. Its evidence is less the log of the places where it could lie.
"""

from typing import NamedTuple

import numpy as np

from ebops.numerics.arrays import Floats, Ints
from ebops.rulebook.copies import repeated
from ebops.rulebook.rule import BREAKS, Rule
from ebops.rulebook.table import Table

_FILLED = 0.9  # of the run's rows break the rule
_MOST_OUTSIDE = 0.01  # of the other rows do
_FEWEST_CASES = 20  # distinct exceptions. One odd invoice fills a stretch too


class Stretch(NamedTuple):
    rule: Rule
    rows: Ints  # from the first that breaks the rule to the last
    evidence: float


def stretch_of(rule: Rule, table: Table, ranks: Floats) -> Stretch | None:
    """`ranks` put the table's rows in order."""
    with np.errstate(over="ignore", invalid="ignore"):
        marks = rule.marks(table)
    rows = np.flatnonzero((marks != 0) & ~np.isnan(ranks))
    rows = rows[np.argsort(ranks[rows], kind="stable")]
    breaks = marks[rows] == BREAKS
    if breaks.sum() < _FEWEST_CASES or (rate := breaks.mean()) >= _FILLED:
        return None
    sums = np.append(0, np.cumsum(np.where(breaks, np.log(_FILLED / rate), np.log((1 - _FILLED) / (1 - rate)))))
    stop = int((sums - np.minimum.accumulate(sums)).argmax())
    start = int(sums[:stop].argmin())
    inside, outside = rows[start:stop][breaks[start:stop]], np.delete(breaks, slice(start, stop))
    cases = (~repeated(len(inside), (table[name].keys[inside] for name in rule.columns))).sum()
    # A load that is repeated copies each row once. Many copies of a few rows are a table with a column left out.
    if (
        cases < max(_FEWEST_CASES, 0 if rule.is_tie else _FILLED * len(inside))
        or outside.mean() > _MOST_OUTSIDE
        or len(outside) < stop - start
    ):
        return None
    evidence = (sums[stop] - sums[start]) * cases / len(inside) - np.log(len(rows))
    return Stretch(rule, rows[start:stop], float(evidence))
