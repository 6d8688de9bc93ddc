"""Compiled counts over the codes of cells, in which −1 is an empty one."""

import numpy as np

from ebops.numerics.arrays import Ints
from ebops.numerics.threads import kernel


@kernel
def by_code(codes: Ints, size: int) -> tuple[Ints, Ints]:
    """The filled rows in the order of their codes, and where each code's rows start."""
    starts = np.zeros(size + 2, np.intp)
    for code in codes:
        if code >= 0:
            starts[code + 2] += 1
    for code in range(size):
        starts[code + 2] += starts[code + 1]
    order = np.empty(starts[size + 1], np.intp)
    for row in range(len(codes)):
        if codes[row] >= 0:
            order[starts[codes[row] + 1]] = row
            starts[codes[row] + 1] += 1
    return order, starts


@kernel
def joint_codes(one: Ints, one_size: int, other: Ints, other_size: int) -> tuple[Ints, int]:
    """A code for each pair of codes, and how many there are."""
    order, starts = by_code(one, one_size)
    joint, latest, count = np.full(len(one), -1, np.intp), np.full(other_size, -1, np.intp), 0
    for code in range(one_size):
        first = count
        for place in range(starts[code], starts[code + 1]):
            row = order[place]
            if other[row] >= 0:
                if latest[other[row]] < first:
                    latest[other[row]], count = count, count + 1
                joint[row] = latest[other[row]]
    return joint, count


@kernel
def commonest(groups: Ints, group_count: int, values: Ints, value_count: int) -> tuple[Ints, Ints, Ints]:
    """For each group: the first row with its commonest value (or −1), the rows with that value, and those with any."""
    order, starts = by_code(groups, group_count)
    counts, first = np.zeros(value_count, np.intp), np.zeros(value_count, np.intp)
    best, most, filled = (
        np.full(group_count, -1, np.intp),
        np.zeros(group_count, np.intp),
        np.zeros(group_count, np.intp),
    )
    for group in range(group_count):
        for place in range(starts[group], starts[group + 1]):
            value = values[order[place]]
            if value >= 0:
                if counts[value] == 0:
                    first[value] = order[place]
                counts[value] += 1
                filled[group] += 1
                if counts[value] > most[group]:
                    best[group], most[group] = first[value], counts[value]
        for place in range(starts[group], starts[group + 1]):
            if values[order[place]] >= 0:
                counts[values[order[place]]] = 0
    return best, most, filled
