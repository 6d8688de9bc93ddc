"""A reference's rules, with how much they varied among its earlier batches.

A reference doesn't say where its batches end. So it is cut along the column that best tells the new batch from it, such
as a date or a serial number, and the parts then differ from each other much as the batch may differ from them.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ebops.columns.reader import ALWAYS_CLASSES
from ebops.numerics.arrays import Floats, Ints
from ebops.rulebook.rule import Rule
from ebops.rulebook.table import Field, Table

_FEWEST_PARTS, _MOST_PARTS = 3, 7
_CLEARLY_APART = 0.5  # of the batch's rows


def as_standards(rules: Sequence[Rule], reference: Table, batch: Table | None = None) -> list[Rule]:
    parts = _parts(reference, batch)
    with np.errstate(over="ignore", invalid="ignore"):
        return [rule.as_standard(reference, parts) for rule in rules]


def _parts(reference: Table, batch: Table | None) -> list[Ints]:
    count = int(np.clip(round(reference.total / batch.total) if batch else _MOST_PARTS, _FEWEST_PARTS, _MOST_PARTS))
    apart = {one: _apartness(one, batch[one.name]) for one in reference.varying if batch}
    clocks = [one for one in reference.varying if one.is_time]
    axes = [one for one in sorted(apart, key=lambda one: -apart[one]) if apart[one] > _CLEARLY_APART] + clocks
    order = np.argsort(_ranks(axes[0]), kind="stable") if axes else np.arange(len(reference))
    return np.array_split(order, count)


def _apartness(known: Field, new: Field) -> float:
    """The share of the new cells that lie beyond the known ones, or that are unseen where values usually repeat."""
    if not known.is_numeric and 2 * new.distinct > known.distinct and new.distinct <= ALWAYS_CLASSES:
        return 0.0  # classes that were renamed. A part with one of them would be nothing like the batch
    unseen = (new.filled & ~np.isin(new.keys, known.keys)).mean() * (1 - known.distinct / known.counts.sum())
    if known.is_numeric and len(known.ordered):
        beyond = (new.numbers < known.ordered[0]) | (new.numbers > known.ordered[-1])
    else:
        (codes, texts), earlier = new.spellings, known.spellings[1]
        beyond = np.append((texts < earlier.min()) | (texts > earlier.max()), False)[codes]
    return float(max(unseen, beyond.mean()))


def _ranks(column: Field) -> Floats:
    if column.is_numeric:
        return column.numbers
    codes, texts = column.spellings
    return np.append(pd.factorize(texts, sort=True)[0], np.nan)[codes]
