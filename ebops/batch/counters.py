"""Tell serial numbers and calendars, which two tables share by chance because each counts its own rows."""

import numpy as np
import pandas as pd

from ebops.columns.reader import Reader
from ebops.numerics.arrays import Floats

_PROBED_CELLS = 50_000
_LAST_NUMBER = r"(?s)^(.*?)([0-9]{1,15})([^0-9]*)$"  # as in "INV-2024-0123" and "https://shop.example/item/7.html"
_MOST_PATTERNS = 3  # model numbers have more
_REPEATS = 3  # that so many numbers from their range would have by chance
_DENSE = 2  # the range of the numbers, for each
_STRAYS = 0.02  # of the cells, which may repeat a number or follow another pattern


def is_counter(column: pd.Series) -> bool:
    """Whether it holds whole numbers or times, perhaps inside a fixed text, that lie too close to differ by chance."""
    cells = Reader(column[:_PROBED_CELLS].dropna())
    if len(cells.distinct) < max((1 - _STRAYS) * len(cells.codes), 2):
        return False
    if cells.numeric_kind:
        numbers = cells.numbers[np.abs(cells.numbers) < 2.0**53]
        return not (numbers % 1).any() and _count_up(numbers)
    parts = cells.texts.str.extract(_LAST_NUMBER).dropna()
    patterns = (parts[0] + "0" + parts[2]).str.replace("[0-9]+", "0", regex=True)
    sizes = patterns.value_counts()
    if sizes[:_MOST_PATTERNS].sum() < (1 - _STRAYS) * len(cells.distinct):
        return False
    return _count_up(pd.to_numeric(parts[1][patterns == sizes.index[0]]).drop_duplicates().to_numpy(float))


def _count_up(numbers: Floats) -> bool:
    """In steps of any size, n numbers from a range of s would repeat about n² / 2s times."""
    gaps = np.diff(np.unique(numbers).astype(np.int64))
    if not len(gaps):
        return False
    span, repeats = gaps.sum() / np.gcd.reduce(gaps) + 1, len(numbers) - len(gaps) - 1
    return bool(span <= max(_DENSE * len(numbers), len(numbers) ** 2 / (2 * _REPEATS * (1 + repeats))))
