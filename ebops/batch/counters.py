"""Tell serial numbers, which two tables share by chance because each counts its own rows."""

import numpy as np
import pandas as pd

from ebops.columns.reader import Reader

_PROBED_CELLS = 200_000
_SERIAL = r"^(\D{0,12})(\d{1,18})$"  # as in "SKU-00123"
_REPEATS = 3  # that so many numbers from their range would have by chance
_DENSE = 2  # the range of the numbers, for each


def is_counter(column: pd.Series) -> bool:
    """Whether it holds whole numbers, perhaps after one prefix, that lie too close together to differ by chance."""
    cells = Reader(column[:_PROBED_CELLS].dropna())
    if len(cells.distinct) < max(len(cells.codes), 2):
        return False
    if cells.numeric_kind == "count":
        numbers = cells.numbers
    elif cells.numeric_kind is None and cells.texts.str.match(_SERIAL).all():
        parts = cells.texts.str.extract(_SERIAL)
        if parts[0].nunique() > 1:
            return False
        numbers = pd.to_numeric(parts[1], errors="coerce").to_numpy(float)
    else:
        return False
    count, span = len(numbers), np.nanmax(numbers) - np.nanmin(numbers) + 1
    return bool(span <= max(_DENSE * count, count**2 / (2 * _REPEATS)))
