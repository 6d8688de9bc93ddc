"""A row in doubt is emptied when a sure row fetches its label. That does harm if some of its cells were right."""

import numpy as np
import pandas as pd

from ebops.numerics.arrays import Bools, Floats, Ints

_ROUNDS = 40
_LEAST_KEPT = 0.75  # of the moves. With more given up, doubtful rows are everywhere, and the sure ones less sure
_UNAVOIDABLE = 2.0  # cells: within a run of equal labels, the row that lost its own can't be told


def sparing_right_cells(values: Floats, rows: Ints, labels: Ints, guess: Ints, chance: Floats, rate: float) -> Bools:
    """Which of the moves to make, so that the right cells lost are expected to be within `rate` of those that change.

    A cell is right if its row's `guess` holds and has the same value there, or else as often as cells agree.
    Giving up a move passes the gap on along its chain, to a row that may have less to lose.
    """
    codes = np.column_stack([pd.factorize(column)[0] for column in values.T])
    shares = np.column_stack([np.append(np.bincount(one[one >= 0]), 0)[one] for one in codes.T]) / len(codes)
    agrees = (codes == codes[guess]) & (codes >= 0)
    # Labels that are alike in runs agree with a wrong guess about as often as with a right one.
    usual = np.maximum(shares, agrees[(guess >= 0) & (guess != np.arange(len(guess)))].mean(axis=0) * (codes >= 0))
    at_stake = chance * agrees.sum(axis=1) * (guess >= 0) + (1 - chance) * usual.sum(axis=1)
    at_stake[np.isin(guess, labels)] = 0  # its own label is gone
    changed, kept = (codes[rows] != codes[labels]).sum(axis=1), np.ones(len(rows), bool)
    for _ in range(_ROUNDS):
        is_filled = np.bincount(rows[kept], minlength=len(codes)) > 0
        harm = at_stake[labels] * (kept & ~is_filled[labels])
        if harm.sum() <= rate * changed[kept].sum() + _UNAVOIDABLE:
            return kept & (kept.mean() > _LEAST_KEPT)
        kept &= harm < harm[harm > 0].mean() * (1 - 1e-9)
    return np.zeros(len(rows), bool)
