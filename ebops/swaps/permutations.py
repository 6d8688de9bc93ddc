"""Sets of scrambles. A scramble ρ gives y[i] = x[ρ[i]], so y[argsort(ρ)] undoes it."""

import itertools
from collections.abc import Sequence

import numpy as np

from ebops.errors import InputError, LimitError
from ebops.numerics.arrays import Ints

MOST_PERMUTATIONS = 1000
MOST_COLUMNS = 40
_MOST_FOR_ALL = 6
_MOST_FOR_CYCLES = 12


def scrambles(columns: Sequence[str], given: Sequence[Sequence[str]] | None) -> Ints:
    """The scrambles to consider (m, d), from the simplest to the most elaborate: the identity comes first."""
    width = len(columns)
    if width > MOST_COLUMNS or len(given or ()) > MOST_PERMUTATIONS:
        raise LimitError(f"ebops unscrambles at most {MOST_COLUMNS} columns, under {MOST_PERMUTATIONS:,} permutations.")
    for names in given or ():
        if sorted(names) != sorted(columns):
            raise InputError(f"The permutation {tuple(names)} must name each of swap_columns {list(columns)} once.")
    if given is not None:
        orders = {tuple(map(list(columns).index, names)) for names in given}
    elif width <= _MOST_FOR_ALL:
        orders = set(itertools.permutations(range(width)))
    else:
        lengths = (2, 3) if width <= _MOST_FOR_CYCLES else (2,)
        orders = {
            _cycle(members, width) for length in lengths for members in itertools.permutations(range(width), length)
        }
    return np.array(sorted(orders | {tuple(range(width))}, key=_elaborateness))


def _cycle(members: tuple[int, ...], width: int) -> tuple[int, ...]:
    order = np.arange(width)
    order[list(members)] = np.roll(members, 1)
    return tuple(order.tolist())


def _elaborateness(order: tuple[int, ...]) -> tuple[int, int, tuple[int, ...]]:
    """How many values move, and then how far."""
    distances = [abs(place - source) for place, source in enumerate(order)]
    return sum(map(bool, distances)), sum(distance**2 for distance in distances), order
