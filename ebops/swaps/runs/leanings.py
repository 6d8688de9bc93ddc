"""Which way round each row looks, going by the rows outside a run.

Each view of the cells gives a log ratio of the row as it stands to the row rearranged, from how often each column has
each class. A row outside the run is judged without the fifth of the table that it lies in, since neighbouring rows are
alike, and the rows of the run have no such help. Non-negative least squares weighs the views (Breiman, 1996).
"""

import numpy as np
from scipy.optimize import nnls

from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.swaps.runs.looks import Looks, counts_by_column

_FOLDS = 5
_LEVELS = (4, 16, 64)
_RIDGE = 0.02
_LEAST_VARIANCE = 0.02
_MOST_NATS = 7.0  # for one row


def leanings(looks: Looks, source: Ints, is_taught: Bools) -> Floats:
    """From 1 for a row that looks right to −1 for one that needs `source`. Only the rows that are `is_taught` teach."""
    taught = np.flatnonzero(is_taught)
    views = (looks.forms, looks.values, _places_in_the_row(looks.ranks), *map(looks.levels, _LEVELS))
    votes = np.tanh(np.column_stack([_log_ratios(view, source, taught) for view in views]) / 2)
    root = np.linalg.cholesky(votes[taught].T @ votes[taught] / len(taught) + _RIDGE * np.eye(len(views)))
    weights = nnls(root.T, np.linalg.solve(root, votes[taught].mean(axis=0)))[0]
    return np.clip(votes @ weights, -1, 1)


def log_odds(leaning: Floats, is_taught: Bools) -> Floats:
    """That each row is right as it stands, if the leanings are normal about ±μ: 2μx / σ²."""
    mean, variance = leaning[is_taught].mean(), leaning[is_taught].var() + _LEAST_VARIANCE
    return np.asarray(leaning * min(2 * max(mean, 0) / variance, _MOST_NATS))


def _places_in_the_row(ranks: Floats) -> Ints:
    return np.where(np.isnan(ranks), 0, 1 + sum(ranks > column[:, None] for column in ranks.T))


def _log_ratios(classes: Ints, source: Ints, taught: Ints) -> Floats:
    size, columns = int(classes.max()) + 1, np.arange(len(source))

    def judged(rows: Ints | slice, counts: Floats) -> Floats:
        cells = classes[rows]
        return np.log((counts[columns, cells] + 0.5) / (counts[columns, cells[:, source]] + 0.5)).sum(axis=1)

    counts = counts_by_column(classes[taught], size)
    ratios = judged(slice(None), counts)
    for fold in np.array_split(taught, _FOLDS):
        ratios[fold] = judged(fold, counts - counts_by_column(classes[fold], size))
    return ratios
