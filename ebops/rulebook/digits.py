"""How finely numbers are written."""

import numpy as np

from ebops.numerics.arrays import Floats
from ebops.numerics.threads import kernel

MOST_DIGITS = 10  # beyond so many, a number was computed and not written


@kernel
def last_places(numbers: Floats) -> Floats:
    """The power of ten of each number's last digit that is not 0: −2 for 19.99, and 2 for 300. NaN for 0."""
    places = np.full(len(numbers), np.nan)
    for row in range(len(numbers)):
        size = abs(numbers[row])
        if size > 1e-200:
            place = np.floor(np.log10(size)) - MOST_DIGITS + 1
            digits = np.int64(size / 10.0**place + 0.5)
            while digits > 0 and digits % 10 == 0:
                digits, place = digits // 10, place + 1
            places[row] = place
    return places
