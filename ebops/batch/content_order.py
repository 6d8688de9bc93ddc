"""An order for rows that have neither ids nor an order of their own. It is the same however they arrive."""

import numpy as np
import pandas as pd

from ebops.columns.reader import Reader
from ebops.numerics.arrays import Ints


def order_by_content(table: pd.DataFrame) -> Ints:
    """The rows by a hash of their cells. Artifacts go by position in this order, so it must never change.

    The hash is of ranks, which are the same in any unit and type.
    """
    hashes = np.zeros(len(table), np.uint64)
    for _, column in table.items():
        hashes = _stirred(hashes, _ranks(Reader(column)))
    # Copies of a row would else lie side by side, like a stretch of damage or the work of a join.
    copy_numbers = pd.Series(hashes).groupby(hashes, sort=False).cumcount().to_numpy()
    return _stirred(hashes, copy_numbers).argsort()


def _stirred(hashes: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    return pd.util.hash_array(hashes + (numbers + 1).astype(np.uint64))


def _ranks(cells: Reader) -> Ints:
    """From 1, and 0 for an empty cell. Unlike `cells.numbers`, they round no two values into one."""
    try:
        rising = cells.distinct.argsort()
    except (TypeError, NotImplementedError):
        rising = cells.texts.argsort()
    ranks = np.empty_like(rising)
    ranks[rising] = np.arange(1, len(rising) + 1)
    return cells.spread(ranks, 0)
