"""The choice among relations where no pair is known, so that none can be held out."""

from collections.abc import Sequence

import numpy as np

from ebops.matching.sides import Sides
from ebops.numerics.arrays import Floats, sample_rows
from ebops.relations.base import Relation, Task
from ebops.relations.texts.relation import SharedWords

_COMPARED_ROWS = 2000
_LEAST_ADVANTAGE = 0.005  # in separation, that a later relation needs over a simpler one


def choose_without_pairs(task: Task, relations: Sequence[Relation]) -> Relation:
    """The relation that best tells a row's partner from a decoy. They come simplest first, and that wins a tie."""
    if len(relations) == 1:
        return relations[0]
    if isinstance(words := relations[-1], SharedWords):
        # Its candidates are other ones, so the ranks can't be compared.
        simpler = choose_without_pairs(task, relations[:-1])
        return simpler if simpler.overlap >= words.claim else words
    sides = task.sides.unpaired()
    rows, labels = np.flatnonzero(sides.usable_rows), np.flatnonzero(sides.usable_labels)
    sample = sides.select(rows[sample_rows(len(rows), _COMPARED_ROWS, task.rng())], labels)
    scores = np.array([_separation(relation, sample) for relation in relations])
    return relations[int(np.argmax(scores >= scores.max() - _LEAST_ADVANTAGE))]


def _separation(relation: Relation, sides: Sides) -> float:
    """The chance that one row's best label scores above another's decoy: its best once the first is hidden.

    Only ranks enter, so a relation gains nothing by being overconfident.
    """
    best, decoy = _two_best(relation, sides)
    return float(np.sort(decoy).searchsorted(best).mean() / len(decoy))


def _two_best(relation: Relation, sides: Sides) -> Floats:
    """Each row's two highest log ratios, (2, n). Those that speak against a pair count as 0."""
    candidates = relation.likelihood(sides).candidates()
    order = np.lexsort((-candidates.log_ratio, candidates.rows))
    place = np.arange(len(order)) - candidates.starts[candidates.rows]
    top = np.zeros((2, len(sides.features)))
    top[place[place < 2], candidates.rows[place < 2]] = np.maximum(candidates.log_ratio[order][place < 2], 0)
    return top
