"""The screen for lookups: rows that agree in one or two columns, and what else they agree in."""

from collections.abc import Sequence

import numpy as np

from ebops.numerics.arrays import Floats, Ints
from ebops.numerics.threads import kernel
from ebops.rulebook.table import Field

_PAIRS, _FEWEST_PAIRS = 128, 8
_MOST_DISAGREEMENT = 0.2  # of that of any two rows
_VISITS, _FEWEST_ROWS = 20_000_000, 1000  # to rows, by all the screens together, and at least by each


def agreement_of_peers(targets: Sequence[Field], givers: Sequence[tuple[Field, Field]]) -> np.ndarray:
    """(givers, targets): in how many pairs of rows a target nearly always agrees where both givers do, or else 0."""
    places = {one.name: index for index, one in enumerate(targets)}
    rows = max(_VISITS // max(len(givers), 1), _FEWEST_ROWS)
    codes = np.array([one.codes[:rows] for one in targets], np.int32)
    pairs = np.array([[places[one.name] for one in pair] for pair in givers], np.intp).reshape(-1, 2)
    return _screen(codes, np.array([1 - one.agreement for one in targets]), pairs)


@kernel
def _screen(codes: np.ndarray, differ: Floats, givers: Ints) -> np.ndarray:
    width, count = codes.shape
    slots = 1
    while slots < 3 * count:
        slots *= 2
    found = np.zeros((len(givers), width), np.uint8)
    stamp, holder = np.full(slots, -1, np.int32), np.zeros(slots, np.int32)
    rows, peers = np.zeros(_PAIRS, np.int32), np.zeros(_PAIRS, np.int32)
    for index in range(len(givers)):
        one, other, pairs = codes[givers[index, 0]], codes[givers[index, 1]], 0
        for row in range(count):
            if one[row] < 0 or other[row] < 0:
                continue
            slot = ((np.int64(one[row]) * 1_000_003 + other[row]) * 2_654_435_761 >> 11) & (slots - 1)
            while stamp[slot] == index and (one[holder[slot]] != one[row] or other[holder[slot]] != other[row]):
                slot = (slot + 1) & (slots - 1)
            if stamp[slot] == index:
                rows[pairs], peers[pairs] = row, holder[slot]
                pairs += 1
                if pairs == _PAIRS:
                    break
            stamp[slot], holder[slot] = index, row
        for target in range(width if pairs >= _FEWEST_PAIRS else 0):
            cells, most, seen, unlike = codes[target], _MOST_DISAGREEMENT * differ[target], 0, 0
            for pair in range(pairs):
                if cells[rows[pair]] >= 0 and cells[peers[pair]] >= 0:
                    seen += 1
                    unlike += cells[rows[pair]] != cells[peers[pair]]
                    if unlike > most * pairs:
                        break
            if unlike <= most * seen and seen * differ[target] >= _FEWEST_PAIRS:
                found[index, target] = seen
        found[index, givers[index, 0]] = found[index, givers[index, 1]] = 0
    return found
