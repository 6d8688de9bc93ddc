"""The change log: every cell that differs between a run's input and its output."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ebops.columns.cells import differs, status_column
from ebops.numerics.arrays import Bools, Ints
from ebops.stages.batch import Batch
from ebops.stages.run import Run


def change_log(run: Run) -> pd.DataFrame:
    """One row for each changed cell, net of all stages, in the order of the ids.

    A cell that several stages changed takes the last one's name, the product of their probabilities, and a
    `change_group` that joins theirs.
    """
    edits, count = list(run.edits.values()), len(run.source)
    columns = list(dict.fromkeys(column for edit in edits for column in edit.columns))
    batches = [run.source, *(edit.batch for edit in edits)]
    # One line for each column, so that the cells come out row by row.
    changed = np.zeros((count, len(columns)), bool)
    stage, group = np.zeros(changed.shape, np.int8), np.full(changed.shape, -1)
    probability = np.full(changed.shape, np.nan)
    joined = [np.empty((2, 0), np.intp)]
    for index, column in enumerate(columns):
        changed[:, index] = _differs(run.source, run.batch, column)
        for number, edit in enumerate(edits):
            if column not in edit.columns:
                continue
            rows = np.flatnonzero(_differs(batches[number], edit.batch, column))
            earlier, later = group[rows, index], number * count + edit.group[rows]
            joined.append(np.array([earlier, later])[:, earlier >= 0])
            stage[rows, index], group[rows, index] = number, later
            known, new = probability[rows, index], edit.probability[rows]
            probability[rows, index] = np.where(np.isnan(known) | np.isnan(new), np.fmax(known, new), known * new)
    rows, places = np.nonzero(changed)
    return pd.DataFrame(
        {
            "row_id": run.source.ids.to_flat_index().take(rows),
            "column_name": status_column(places, columns),
            "old_value": _values(run.source, columns, changed),
            "new_value": _values(run.batch, columns, changed),
            "probability": probability[changed],
            "stage": status_column(stage[changed].astype(np.intp), [edit.stage for edit in edits]),
            "change_group": _merge_groups(group[changed], np.hstack(joined), len(edits) * count),
        },
        copy=False,
    )


def _differs(before: Batch, after: Batch, column: str) -> Bools:
    if column not in before.table.columns:
        return after.table[column].notna().to_numpy()
    return differs(before.table[column], after.table[column])


def _values(batch: Batch, columns: list[str], changed: Bools) -> pd.Series:
    """Python objects, since a column of any one type would round some of them."""
    cells = np.full(changed.shape, None, object)
    for index, column in enumerate(columns):
        if column in batch.table.columns:
            rows = changed[:, index] & batch.table[column].notna().to_numpy()
            cells[rows, index] = batch.table[column][rows].astype(object).to_numpy()
    return pd.Series(cells[changed], dtype=object, copy=False)


def _merge_groups(groups: Ints, joined: Ints, count: int) -> Ints:
    if joined.size:
        graph = coo_array((np.ones(joined.shape[1], bool), tuple(joined)), shape=(count, count))
        groups = connected_components(graph, directed=False)[1][groups]
    return pd.factorize(groups)[0]
