"""Pseudo-label writing: empty label cells get their estimate, an interval and a marker."""

import logging
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from ebops.bayes.estimates import Estimate
from ebops.columns.cells import count_statuses, status_column, take
from ebops.columns.names import interval_of, is_marked, marker_of
from ebops.columns.numbers import from_numbers
from ebops.numerics.arrays import Bools, Floats
from ebops.stages import mix
from ebops.stages.batch import Batch
from ebops.stages.run import Artifact, Edit, Run, Stage
from ebops.stages.sides import sides_of

_LOG = logging.getLogger(__name__)
STATUSES = ("observed", "filled", "unfillable")
OBSERVED, FILLED, UNFILLABLE = range(len(STATUSES))


def estimate_pseudo_labels(run: Run) -> Artifact:
    """Table `estimates`: `row`, then `mean_k`, `low_k` and `high_k` for label column k; NaN where nothing is filled."""
    batch = run.batch
    empty = np.isnan(batch.standing_labels)
    cells = np.full((3, *empty.shape), np.nan)
    for group in batch.groups:
        rows = np.flatnonzero(empty[group.rows].any(axis=1) & sides_of(batch, group).usable_rows)
        _LOG.info("Filling %s rows%s", f"{len(rows):,}", batch.within(group))
        cells[:, group.rows[rows]] = mix.estimate(run, group, rows, given_labels=True)
    cells[:, ~empty | np.isnan(cells[0])] = np.nan
    filled = ~np.isnan(cells[0])
    rows = np.flatnonzero(filled.any(axis=1))
    parts = [
        pd.DataFrame(values[rows]).add_prefix(f"{name}_") for name, values in zip(Estimate._fields, cells, strict=True)
    ]
    counts = count_statuses(_status(empty, filled), STATUSES)
    warnings = [
        f"{counts['unfillable']:,} rows have no usable feature, or no fit for their group, and were left empty."
    ]
    summary = {"fill_status": counts, "warnings": warnings if counts["unfillable"] else []}
    return Artifact(None, {"estimates": pd.concat(parts, axis=1).assign(row=rows)}, summary)


def write_pseudo_labels(batch: Batch, artifact: Artifact | None) -> Edit:
    empty, table, columns = np.isnan(batch.standing_labels), batch.table, dict[str, Any]()
    cells = np.full((3, *empty.shape), np.nan)
    if artifact is not None:
        estimates = artifact.tables["estimates"]
        for values, name in zip(cells, Estimate._fields, strict=True):
            values[estimates["row"]] = estimates.filter(regex=rf"^{name}_\d+$")
    filled = ~np.isnan(cells[0])
    for index, label in enumerate(batch.label_columns):
        (mean, low, high), fresh = cells[:, :, index], filled[:, index]
        columns[label] = _merged(table[label], mean) if label in table else mean
        # An earlier pseudo-label that gets no new estimate stays, and stays marked.
        stale = is_marked(table, label) & ~fresh & pd.notna(columns[label])
        for name, ends in zip(interval_of(label), (low, high), strict=True):
            columns[name] = (
                np.where(stale, table[name].to_numpy(float, na_value=np.nan), ends) if name in table else ends
            )
        columns[marker_of(label)] = np.asarray(fresh | stale)
        filled[:, index] |= stale
    columns["ebops_fill_status"] = status_column(_status(empty, filled), STATUSES)
    return Edit(
        "fill", batch.with_columns(columns), batch.label_columns, np.full(len(batch), np.nan), np.arange(len(batch))
    )


def _status(empty: Bools, filled: Bools) -> np.ndarray:
    return np.select([~empty.any(axis=1), filled.any(axis=1)], [OBSERVED, FILLED], UNFILLABLE)


def _merged(column: pd.Series, estimates: Floats) -> pd.Series:
    """The column with the estimates put in, rounded to what its type can hold. Observed cells are not touched."""
    fresh = ~np.isnan(estimates)
    if not fresh.any():
        return column
    if column.isna().all() and not types.is_numeric_dtype(column) and column.dtype.kind not in "Mm":
        return pd.Series(estimates)
    both = pd.concat([column, from_numbers(estimates[fresh], column)], ignore_index=True)
    return take(both, np.where(fresh, len(column) + np.cumsum(fresh) - 1, np.arange(len(column))))


STAGE = Stage("pseudo_labels", estimate_pseudo_labels, edit=write_pseudo_labels)
