"""Rows that the scores take for scrambled, and that their own series or another column show to be so by nature."""

import numpy as np
import pandas as pd

from ebops.columns.reader import ALWAYS_CLASSES, Reader
from ebops.faults.panels import in_row_order, panel_of
from ebops.faults.scrambled.causes.base import Inquiry
from ebops.numerics.arrays import Bools
from ebops.swaps.crossings import go_on_from_trusted_rows, have_crossed
from ebops.swaps.permutations import moved_by
from ebops.swaps.verdicts import Verdicts

_MOST, _NEARLY_ALL = 0.7, 0.9
_MARKED = "Only their words say so, and they are the rows with certain values of {}. They may be so by nature."
_WHOLE = "Only their words say so, and all rows are alike in that. The texts may have changed by nature."


def cleared_by_their_series(inquiry: Inquiry, verdicts: Verdicts) -> Bools:
    (batch, rows, book), suspects = inquiry, verdicts.scrambled > 0.5
    names, cleared = batch.options.swap_columns, np.zeros(len(batch), bool)
    if not suspects.any():
        return cleared
    if book.reference is not None and (found := panel_of(batch, book, names)) and found.columns == list(names):
        more = len(found.panel.values) - len(batch)
        padded = np.pad(suspects, (0, more)), np.pad(verdicts.source, ((0, more), (0, 0)))
        cleared |= go_on_from_trusted_rows(found.panel, *padded)[: len(batch)]
    pair = np.flatnonzero(2 * moved_by(verdicts.source[suspects]).sum(axis=0) > suspects.sum())
    if len(pair) == 2:
        found = panel_of(batch, book, np.array(names)[pair].tolist())
        panel = found.panel if found and len(found.columns) == 2 else in_row_order(batch, rows.cells.numbers[:, pair])
        cleared |= have_crossed(panel, np.pad(suspects, (0, len(panel.values) - len(batch))))[: len(batch)]
    return cleared


def doubt_about_words(inquiry: Inquiry, verdicts: Verdicts) -> str:
    """Why texts of one form may rightly have each other's words, as a translation has whose direction is noted."""
    (batch, rows, book), suspects = inquiry, verdicts.probability > 0.5
    if not suspects.any():
        return ""
    moved = np.flatnonzero(2 * moved_by(verdicts.source[suspects]).sum(axis=0) > suspects.sum()).tolist()
    forms = rows.cells.forms[suspects][:, moved]
    if len(moved) < 2 or not all(map(rows.cells.is_prose, moved)) or (forms == forms[:, :1]).all(axis=1).mean() < 0.5:
        return ""
    if suspects.mean() > _NEARLY_ALL:
        return _WHOLE
    for name in (name for name in book.names if name not in batch.options.swap_columns):
        cells = Reader(batch.table[name])
        if len(cells.distinct) <= ALWAYS_CLASSES:
            shares = pd.Series(suspects).groupby(cells.codes).transform("mean").to_numpy()
            if (shares[suspects] > _MOST).mean() > _NEARLY_ALL:
                return _MARKED.format(name)
    return ""
