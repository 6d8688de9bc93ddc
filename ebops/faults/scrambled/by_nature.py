"""Rows that the scores take for scrambled, and that their own series show to be as they should."""

import numpy as np

from ebops.faults.panels import in_row_order, panel_of
from ebops.faults.scrambled.causes.base import Inquiry
from ebops.numerics.arrays import Bools
from ebops.swaps.crossings import go_on_from_trusted_rows, have_crossed
from ebops.swaps.permutations import moved_by
from ebops.swaps.verdicts import Verdicts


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
