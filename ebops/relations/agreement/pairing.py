"""Which column of the labels holds the same thing as which feature."""

from itertools import product

import numpy as np
from rapidfuzz import fuzz, utils
from scipy.optimize import linear_sum_assignment

from ebops.columns.names import CLASH_SUFFIX
from ebops.errors import LimitError
from ebops.matching.sides import Sides
from ebops.relations.agreement.fields import Field, Pairs

MOST_ROWS = 5_000_000  # on either side of a group
MOST_COLUMNS = 50
_PROBED_ROWS = 3000
_NAME_WEIGHT, _PLACE_WEIGHT = 0.4, 0.1
_LEAST_AFFINITY = 0.6


def is_too_large(sides: Sides) -> bool:
    """For a comparison of records. A join of text has no other way, so there it is an error."""
    shapes = np.maximum(sides.features.shape, sides.labels.shape)
    if shapes[0] <= MOST_ROWS and shapes[1] <= MOST_COLUMNS:
        return False
    if sides.is_numeric or len(sides.standing):
        return True
    raise LimitError(
        f"Tables with text are joined on at most {MOST_COLUMNS} columns, and {MOST_ROWS:,} rows in a group. "
        "Name fewer columns, or use group_by."
    )


def in_order(width: int) -> Pairs:
    return [(place, place) for place in range(width)]


def pair_columns(sides: Sides) -> Pairs:
    """By their values first, then by their names, and last by their order. Unlike columns are left out."""
    ours, theirs = (
        [kind.name for kind in kinds] or [""] * cells.shape[1]
        for kinds, cells in ((sides.feature_kinds, sides.features), (sides.label_kinds, sides.labels))
    )
    if len(ours) == len(theirs) and all(map(_is_named_after, theirs, ours)):
        return in_order(len(ours))
    spread = (np.arange(0, count, -(-count // _PROBED_ROWS)) for count in (len(sides.own), len(sides.labels)))
    probe, affinity = sides.select(*spread), _PLACE_WEIGHT * np.eye(len(ours), len(theirs))
    for feature, label in product(range(len(ours)), range(len(theirs))):
        names = fuzz.partial_ratio(ours[feature], theirs[label], processor=utils.default_process) / 100
        affinity[feature, label] += _likeness(Field.of(probe, feature, label)) + _NAME_WEIGHT * names**2
    pairs = zip(*(places.tolist() for places in linear_sum_assignment(affinity, maximize=True)), strict=True)
    return [
        pair for pair in pairs if affinity[pair] >= _LEAST_AFFINITY or (len(ours) == len(theirs) and pair[0] == pair[1])
    ]


def _is_named_after(label: str, feature: str) -> bool:
    return label.removesuffix(CLASH_SUFFIX) == feature


def _likeness(field: Field) -> float:
    """The share of cells that have an equal in the other column, plus 1 less Kolmogorov's distance between the two."""
    if not ((field.rows >= 0).any() and (field.labels >= 0).any()):
        return 0.0
    size = len(field.vocabulary)
    ours, theirs = (
        np.bincount(cells[cells >= 0], minlength=size) / (cells >= 0).sum() for cells in (field.rows, field.labels)
    )
    return float(np.minimum(ours, theirs).sum() + 1 - np.abs(np.cumsum(ours - theirs)).max())
