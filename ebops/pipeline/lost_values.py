"""The values of a table that its repair leaves in no cell: labels that no row took, and the strays of a slide."""

from collections.abc import Iterator

import pandas as pd

from ebops.batch.batch import Batch
from ebops.batch.changes import cells_between
from ebops.batch.run import Change, Run
from ebops.columns.names import are_estimates
from ebops.numerics.arrays import Bools


def lost_values(run: Run) -> pd.DataFrame:
    """A line for each, by the `row_id` and `column_name` where it stood, with its `old_value` and the `reason`."""
    parts = [
        cells_between(batch, batch, columns, lost).assign(reason=reason) for batch, reason, columns, lost in _lost(run)
    ]
    empty = pd.DataFrame(columns=["row_id", "column_name", "old_value", "new_value", "reason"])
    return pd.concat([part for part in parts if len(part)] or [empty], ignore_index=True).drop(columns="new_value")


def count_lost(run: Run) -> int:
    return sum(int(lost.sum()) for *_, lost in _lost(run))


def _lost(run: Run) -> Iterator[tuple[Batch, str, list[str], Bools]]:
    changes = [(one, change) for one in run.rounds for change in one.every(Change)]
    for one, change in changes:
        if loss := change.loss(batch := one.before(change.name)):
            held = batch.table[loss.columns].notna().to_numpy() & ~are_estimates(batch.table, loss.columns)
            yield batch, loss.reason, loss.columns, loss.cells & held
