"""Which columns and rows of a batch's sides the models read."""

from dataclasses import replace
from typing import Any

import numpy as np

from ebops.columns.kinds import Column
from ebops.matching.sides import Sides
from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.numerics.wild import FarCells, far_cells
from ebops.relations.learned.inputs import folds_of

_HIDDEN_SHARE = 0.2  # of the other labels' cells, so that a model also works without them
_PROBED_ROWS = 20_000


def label_kinds(sides: Sides) -> tuple[Column, ...]:
    return sides.label_kinds or (Column(""),) * sides.labels.shape[1]


def input_columns(sides: Sides, labels: Floats | None) -> tuple[Floats, tuple[Column, ...]]:
    kinds = sides.feature_kinds or (Column(""),) * sides.features.shape[1]
    parts = [part for part in (sides.features, sides.context, labels) if part is not None]
    return np.hstack(parts), (*kinds, *sides.context_kinds, *(() if labels is None else label_kinds(sides)))


def far_in_pairs(pairs: Sides) -> FarCells:
    """Among the features, the context and the labels, in that order."""
    values, kinds = input_columns(pairs, pairs.labels)
    return far_cells(values, [kind.kind for kind in kinds])


def are_tame(pairs: Sides) -> Bools:
    """The pairs with no wild feature or label."""
    context = pairs.features.shape[1] + np.arange(len(pairs.context_kinds))
    return np.asarray(~np.delete(far_in_pairs(pairs).wild, context, axis=1).any(axis=1))


def without_label(inputs: Floats, sides: Sides, index: int) -> Floats:
    """The inputs with label column `index` emptied, if the labels are among them."""
    place = sides.features.shape[1] + len(sides.context_kinds) + index
    return np.where(np.arange(inputs.shape[1]) == place, np.nan, inputs) if place < inputs.shape[1] else inputs


def shown_labels(sides: Sides, pairs: Sides, rng: np.random.Generator) -> Floats | None:
    """The pairs' labels, hidden as often as in the rows to be filled. None if no row lacks only some of them."""
    empty = np.isnan(sides.labels[: len(sides.own)])
    if not (empty.any(axis=1) & ~empty.all(axis=1)).any():
        return None
    share = max(_HIDDEN_SHARE, empty.all(axis=1).sum() / empty.any(axis=1).sum())
    return np.where(rng.random((len(pairs.labels), 1)) < share, np.nan, pairs.labels)


def unlabeled_inputs(sides: Sides) -> Floats:
    """The features and context of some of the rows that lack a label."""
    rows = np.flatnonzero(np.append(np.isnan(sides.labels).any(axis=1), True)[sides.own])
    return input_columns(sides.select(rows[:: len(rows) // _PROBED_ROWS + 1], rows[:0]), None)[0]


def row_folds(sides: Sides, count: int, seed: int) -> Ints:
    return folds_of(np.arange(len(sides.own)) if sides.place is None else sides.place, count, seed)


def joined(batch: Sides, reference: Sides) -> Sides:
    """Both sets of pairs as one. They share no clock, so drift is not allowed for."""
    if not len(reference.own):
        return batch
    both: dict[str, Any] = {
        name: np.concatenate([mine, getattr(reference, name)])
        for name in ("features", "labels", "context", "place")
        if (mine := getattr(batch, name)) is not None
    }
    return replace(batch, **both, own=np.arange(len(both["labels"])), time=None)
