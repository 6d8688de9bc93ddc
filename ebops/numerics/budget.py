"""The rule that decides which changes are made."""

import numpy as np

from ebops.numerics.arrays import Bools, Floats

LEAST_PROBABILITY = 0.8


def within_budget(probability: Floats, max_error_rate: float) -> Bools:
    """The largest set of the surest changes whose expected share of errors is at most `max_error_rate`.

    Equally probable changes are taken or left together, so the order of the rows decides nothing.
    """
    levels, counts = np.unique(probability[probability >= LEAST_PROBABILITY], return_counts=True)
    levels, counts = levels[::-1], counts[::-1]
    affordable = np.cumsum((1 - levels) * counts) <= max_error_rate * np.cumsum(counts) + 1e-12
    return probability >= (levels[affordable][-1] if affordable.any() else np.inf)
