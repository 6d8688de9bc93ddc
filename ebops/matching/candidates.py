"""The few labels that could belong to each row, found without comparing every row with every label."""

import logging

import numpy as np

from ebops.matching.likelihood import Candidates, Space, SpatialLikelihood
from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.numerics.neighbours import Neighbours

_LOG = logging.getLogger(__name__)
_COUNTS = (4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
_AFFORDABLE_EDGES = 250_000
_ALWAYS_AFFORDABLE = 12
_MISSED_SHARE = 0.002


def find_candidates(
    likelihood: SpatialLikelihood, looseness: Floats | None = None, most: int = _COUNTS[-1]
) -> Candidates:
    """Each row's nearest labels: as many as the noise calls for, up to `most`.

    `looseness` is each label's chance of not standing on its own row. Loose labels are searched apart, so that the
    many which are in place don't crowd them out. Where it is 0, the label and its row are left out.
    """
    sides = likelihood.sides
    count, rng = len(sides.features), np.random.default_rng(0)
    looseness = np.ones(len(sides.labels)) if looseness is None else looseness
    asks = np.append(looseness, 1)[sides.own] > 0
    most = min(most, max(_ALWAYS_AFFORDABLE, _AFFORDABLE_EDGES // max(int(asks.sum()), 1)))
    row_sets, label_sets = likelihood.kinds()
    row_sets = [rows[asks[rows]] for rows in row_sets if asks[rows].any()]
    label_sets = [labels[looseness[labels] > 0] for labels in label_sets]
    label_sets = [part for labels in label_sets for part in _split(labels, looseness[labels] > 0.5)]
    found_rows, found_labels, missed = [np.empty(0, np.intp)], [np.empty(0, np.intp)], np.zeros(count)
    for rows in row_sets:
        for labels in label_sets:
            nearest, beyond = _search(likelihood.space(rows, labels), most, rng)
            found_rows.append(np.repeat(rows, nearest.shape[1]))
            found_labels.append(labels[nearest.ravel()])
            missed[rows] += beyond * looseness[labels].sum() / looseness.sum()
    rows, labels = with_own_labels(
        np.concatenate(found_rows), np.concatenate(found_labels), np.where(asks, sides.own, -1)
    )
    _LOG.log(
        logging.INFO if count > 50_000 else logging.DEBUG,
        "Weighing %s candidate pairs for %s rows",
        f"{len(rows):,}",
        f"{count:,}",
    )
    return Candidates(rows, labels, likelihood.log_ratio(rows, labels), missed)


def with_own_labels(rows: Ints, labels: Ints, own: Ints) -> tuple[Ints, Ints]:
    """These pairs and the standing ones, each once and in the order of their rows."""
    if len(labelled := np.flatnonzero(own >= 0)):
        other = labels != own[rows]
        rows, labels = np.concatenate([labelled, rows[other]]), np.concatenate([own[labelled], labels[other]])
    if (rows[1:] >= rows[:-1]).all():
        return rows, labels
    order = np.argsort(rows, kind="stable")
    return rows[order], labels[order]


def _split(members: Ints, chosen: Bools) -> list[Ints]:
    return [part for part in (members[chosen], members[~chosen]) if len(part)]


def _search(space: Space, most: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    # The jitter deals equal labels out among equal rows, and lets the tree split them.
    queries, points = (values + 1e-3 * rng.random(values.shape) for values in (space.rows, space.labels))
    index, everyone = Neighbours(points), np.arange(len(queries))
    probes = everyone[:: max(1, len(queries) // 200)]
    squares = index.nearest(queries[probes], most)[0]
    enough = (size for size in _COUNTS if size < squares.shape[1])
    size = next((size for size in enough if space.beyond(probes, squares[:, size - 1]).mean() < _MISSED_SHARE), most)
    squares, nearest = index.nearest(queries, size)
    return nearest, space.beyond(everyone, squares[:, -1]) if size < len(points) else np.zeros(len(queries))
