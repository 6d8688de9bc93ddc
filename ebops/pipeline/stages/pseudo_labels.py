"""Pseudo-label writing: estimate each empty label cell."""

import logging
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from ebops.batch.groups import fit_for
from ebops.batch.run import Run
from ebops.columns.numbers import as_floats
from ebops.faults.shuffled.related import Related
from ebops.faults.unlabeled.estimates import Filled
from ebops.numerics.arrays import Bools, has_any
from ebops.pipeline.stage import Stage
from ebops.pipeline.stages import mix
from ebops.relations.base import Prediction

_LOG = logging.getLogger(__name__)


def estimate_pseudo_labels(run: Run) -> Run:
    batch = run.batch
    empty = np.isnan(batch.standing_labels)
    wanted = empty.any(axis=1) & has_any(batch.features)
    if batch.exposure is not None:
        wanted &= batch.exposure > 0
    rows = np.flatnonzero(wanted)
    cells = Prediction.empty(len(rows), empty.shape[1])
    for group in batch.groups:
        if len(members := np.flatnonzero(wanted[group.rows])):
            _LOG.info("Filling %s rows%s", f"{len(members):,}", batch.within(group))
            for part, values in zip(cells, mix.predict(run, group, members), strict=True):
                part[np.searchsorted(rows, group.rows[members])] = values
    for index, label in enumerate(batch.label_columns):
        _keep_within_bounds(cells, index, batch.options.bounds.get(label, (None, None)))
    filled = np.zeros(empty.shape, bool)
    filled[rows] = empty[rows] & ~np.isnan(np.fmax(cells.value, cells.probability))
    return run.after(Filled.of(rows, cells, empty, filled, _warnings(run, empty, filled)))


def _keep_within_bounds(cells: Prediction, index: int, bounds: tuple[Any, Any]) -> None:
    low, high = as_floats(pd.Series(bounds, dtype=object))
    for part in (cells.value, cells.low, cells.high):
        part[:, index] = np.clip(part[:, index], np.nan_to_num(low, nan=-np.inf), np.nan_to_num(high, nan=np.inf))


def _warnings(run: Run, empty: Bools, filled: Bools) -> list[str]:
    """Why some of the `empty` cells (n, e) were not `filled`."""
    batch, relations = run.batch, run.get(Related).fit
    is_text = np.array([kind.kind == "text" for kind in batch.label_kinds]) & ~filled.any(axis=0)
    warnings = [
        f"{name} holds free text, which ebops never invents, so its empty cells stay empty."
        for name in compress(batch.label_columns, is_text & empty.any(axis=0))
    ]
    unfilled, only_links = empty[:, ~is_text].any(axis=1) & ~filled.any(axis=1), np.zeros(len(batch), bool)
    for group in batch.groups:
        if (relation := fit_for(relations, group)) and not relation.can_fill:
            only_links[group.rows] = True
    if count := (unfilled & only_links).sum():
        warnings.append(
            f"{count:,} rows were left with empty labels: features and labels were linked as two records of one thing, "
            "which gives no estimates. To estimate them from the linked rows, run fill on the result."
        )
    if count := (unfilled & ~only_links).sum():
        warnings.append(f"{count:,} rows have no usable feature, or no fit for their group, and were left empty.")
    return warnings


STAGE = Stage(Filled, estimate_pseudo_labels)
