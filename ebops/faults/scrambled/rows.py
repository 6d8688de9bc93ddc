"""A batch's swap columns, with their context and their bounds, as the scores read them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ebops.batch.batch import Batch
from ebops.batch.declared_rules import swap_bounds
from ebops.batch.sides import in_order
from ebops.columns.kinds import usable_columns
from ebops.numerics.arrays import Bools, Floats, Ints, sample_rows
from ebops.options import Options
from ebops.swaps.design import useful_context
from ebops.swaps.lagged_copies import vouched_by_neighbours
from ebops.swaps.rows import Cells, Rows

_PROBED_ROWS = 3000
_FEWEST_FOR_A_MEDIAN = 3  # distinct rows: of two, neither outvotes the other


def choose_context(batch: Batch) -> list[str]:
    """Of the named context, or else of all other usable columns, those that say most about the swap columns."""
    options = batch.options
    # Ids and times are left out: they would explain away a fault that lasts for a stretch of rows.
    roles = [*options.swap_columns, *options.id_column, *options.group_by, *options.carry_columns, options.order_by]
    names = usable_columns(batch.table, roles) if options.context_columns is None else options.context_columns
    names = sorted(name for name in names if batch.reference is None or name in batch.reference.columns)
    probe = batch.table.take(sample_rows(len(batch), _PROBED_ROWS, batch.rng()))
    return useful_context(probe, options.swap_columns, names)


def read_rows(options: Options, frame: pd.DataFrame, context: Sequence[str]) -> Rows:
    return Rows(Cells.read(frame, options.swap_columns), Cells.read(frame, context), *swap_bounds(options, frame))


def vouched_cells(batch: Batch, rows: Rows, group: Ints, new: Ints | None) -> Bools:
    """The cells that are borne out by the rows before and after theirs in its `group`, or are not in a `new` row."""
    order, vouched = (
        in_order(batch.table, batch.options.order_by, np.arange(len(batch))),
        np.zeros_like(rows.cells.numbers, bool),
    )
    order = np.argsort(group, kind="stable") if order is None else order[np.argsort(group[order], kind="stable")]
    vouched[order] = vouched_by_neighbours(rows.cells.numbers[order])
    if new is not None:
        vouched[~np.isin(np.arange(len(batch)), new)] = True
    return vouched


def group_medians(rows: Rows, group: Ints) -> tuple[Floats, Floats]:
    """The medians (groups, d) of each group's distinct rows, and the same with NaN where those are too few."""
    distinct = pd.DataFrame(rows.cells.numbers).assign(group=group).drop_duplicates().groupby("group")
    medians = distinct.median().to_numpy()
    return medians, np.where(distinct.size().to_numpy()[:, None] >= _FEWEST_FOR_A_MEDIAN, medians, np.nan)
