"""Scrambles and their repairs.

A scramble ρ gives y[i] = x[ρ[i]]. A repair is written as sources: column k takes the value of column sources[k], or
is left empty where that is −1. So argsort(ρ) repairs ρ.
"""

import itertools
import re
from collections.abc import Sequence

import numpy as np

from ebops.errors import InputError, LimitError
from ebops.numerics.arrays import Bools, Floats, Ints

MOST_PERMUTATIONS = 1000
MOST_COLUMNS = 40
_MOST_FOR_ALL = 6
_MOST_FOR_CYCLES = 12
_MOST_IN_A_GROUP = 120
SHORTEST_SLIDE = 3  # in columns: one value beside a stray one is too little to show that it slid
_WORD = re.compile(r"[A-Z]?[a-z]+|\d+|[^\W\d_a-z]+")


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


def repairs(columns: Sequence[str], given: Sequence[Sequence[str]] | None) -> Ints:
    """The sources (m, d) that undo the scrambles, the identity first, and then those that undo slides."""
    return np.vstack([undoings(columns, given), slides(columns, given)])


def undoings(columns: Sequence[str], given: Sequence[Sequence[str]] | None) -> Ints:
    """The sources (m, d) that undo the scrambles, the identity first."""
    return np.argsort(scrambles(columns, given), axis=1)


def slides(columns: Sequence[str], given: Sequence[Sequence[str]] | None) -> Ints:
    """The sources (m, d) that undo slides.

    In a slide, the fields from some column on are one place off: a stray value pushed them right, or a missing one
    let them slip left. Among `given` permutations, a rotation of the last columns stands for that slide too.
    """
    width, sources = len(columns), []
    allowed = None if given is None else set(map(tuple, undoings(columns, given).tolist()))
    for start in range(width - SHORTEST_SLIDE + 1):
        fixed, later, earlier = range(start), range(start + 1, width), range(start, width - 1)
        if allowed is None or (*fixed, *later, start) in allowed:
            sources.append((*fixed, *later, -1))
        if allowed is None or (*fixed, width - 1, *earlier) in allowed:
            sources.append((*fixed, -1, *earlier))
    return np.array(sources, np.intp).reshape(-1, width)


def completion(permutations: Ints) -> Ints:
    """The further permutations (k, d) that make these a group, or only their inverses if that takes too many."""
    given = list(map(tuple, permutations.tolist()))
    group, newest = set(given), set(given)
    while newest and len(group) <= _MOST_IN_A_GROUP:
        newest = {tuple(one[k] for k in other) for one in newest for other in given} - group
        group |= newest
    if len(group) > _MOST_IN_A_GROUP:
        group = set(map(tuple, np.argsort(permutations, axis=1).tolist()))
    return np.array(sorted(group - set(given)), np.intp).reshape(-1, permutations.shape[1])


def is_slide(sources: Ints) -> Bools:
    return np.asarray((sources < 0).any(axis=-1))


def as_a_rotation(source: Ints) -> Ints:
    """One repair (d,), in which the cell that a slide would empty takes the value that it would lose."""
    return np.where(source < 0, np.setdiff1d(np.arange(len(source)), source).sum(), source)


def is_exchange(sources: Ints) -> Bools:
    """The repairs in which just two values change places."""
    return np.asarray(moved_by(sources).sum(axis=-1) == 2)


def is_repeated_exchange(sources: Ints, names: Sequence[str]) -> Bools:
    """The repairs (m,) in which several pairs change places, whose names all differ in the same words."""
    words = [frozenset(map(str.casefold, _WORD.findall(name))) for name in names]
    pairs_only = (np.take_along_axis(sources, sources, axis=1) == np.arange(len(names))).all(axis=1)
    found = pairs_only & (moved_by(sources).sum(axis=1) > 2) & ~is_slide(sources)
    for index in np.flatnonzero(found):
        differences = {words[one] - words[other] for one, other in enumerate(sources[index]) if one != other}
        found[index] = len(differences) == 2
    return np.asarray(found)


def moved_by(sources: Ints) -> Bools:
    """The columns that each repair touches, in the shape of `sources`."""
    return sources != np.arange(sources.shape[-1])


def damage_of(sources: Ints) -> Ints:
    """The sources (m, d) that do to a sound row what each repair undoes."""
    damage = np.full((len(sources), sources.shape[1] + 1), -1)
    np.put_along_axis(damage, sources, np.arange(sources.shape[1])[None], axis=1)
    return damage[:, :-1]


def sum_over_columns(table: np.ndarray, sources: Ints) -> Floats:
    """Σₖ table[row, sources[k], k] for each repair and row, (m, n). An emptied cell adds nothing."""
    width = sources.shape[1]
    placed = sources[:, None, :] == np.arange(width)[:, None]
    return placed.reshape(-1, width**2).astype(float) @ table.reshape(-1, width**2).T.astype(float)


def _cycle(members: tuple[int, ...], width: int) -> tuple[int, ...]:
    order = np.arange(width)
    order[list(members)] = np.roll(members, 1)
    return tuple(order.tolist())


def _elaborateness(order: tuple[int, ...]) -> tuple[int, int, tuple[int, ...]]:
    """How many values move, and then how far."""
    distances = [abs(place - source) for place, source in enumerate(order)]
    return sum(map(bool, distances)), sum(distance**2 for distance in distances), order
