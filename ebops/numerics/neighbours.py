"""Nearest neighbours: by a tree in few dimensions, by blocks of matrix products in many."""

import numpy as np
from scipy.spatial import KDTree

from ebops.numerics.arrays import Floats, Ints
from ebops.numerics.threads import core_count, map_blocks

_MOST_TREE_DIMENSIONS = 8
_BLOCK_CELLS = 4_000_000
# Accepting a neighbour that is 2% too far spares the tree a full scan of any clump of near-equal points.
_SLACK = 0.02


class Neighbours:
    """An index of `points` (m, d)."""

    def __init__(self, points: Floats) -> None:
        self.count = len(points)
        self._centre = np.median(points[:: max(1, self.count // 1000)], axis=0)
        self._points = points - self._centre
        self._tree = None
        if points.shape[1] <= _MOST_TREE_DIMENSIONS:
            self._tree = KDTree(self._points, leafsize=24, balanced_tree=False)

    def nearest(self, queries: Floats, count: int) -> tuple[Floats, Ints]:
        """Squared distances and positions (n, count) of each query's nearest points, the nearest first."""
        queries, count = queries - self._centre, min(count, self.count)
        if self._tree is not None:
            workers = core_count() if len(queries) * count > 20_000 else 1
            distances, positions = self._tree.query(queries, count, eps=_SLACK, workers=workers)
            return np.square(distances, out=distances).reshape(-1, count), positions.reshape(-1, count)
        distances, positions = np.empty((len(queries), count)), np.empty((len(queries), count), np.intp)
        halves = 0.5 * np.einsum("ij,ij->i", self._points, self._points)

        def search(block: slice) -> None:
            costs = queries[block] @ self._points.T
            np.subtract(halves, costs, out=costs)
            found = np.argpartition(costs, count - 1, axis=1)[:, :count]
            lengths = np.einsum("ij,ij->i", queries[block], queries[block])[:, None]
            squares = np.maximum(2 * np.take_along_axis(costs, found, axis=1) + lengths, 0)
            order = np.argsort(squares, axis=1)
            distances[block] = np.take_along_axis(squares, order, axis=1)
            positions[block] = np.take_along_axis(found, order, axis=1)

        map_blocks(search, len(queries), max(1, _BLOCK_CELLS // self.count))
        return distances, positions


def spatial_order(points: Floats) -> Ints:
    """An order in which near points mostly follow each other (Morton's), so that they share the processor's cache."""
    if len(points) < 5000:
        return np.arange(len(points))
    columns = np.nan_to_num(points[:, :3]).T
    bits = np.arange(1024)
    spread = sum(((bits >> bit) & 1) << (bit * len(columns)) for bit in range(10))
    code = np.zeros(len(points), np.int64)
    for index, column in enumerate(columns):
        low, high = np.quantile(column[:: len(column) // 2000], [0.002, 0.998])
        cells = np.clip((column - low) * (1023 / (high - low or 1)), 0, 1023).astype(np.intp)
        code |= np.take(spread, cells) << index
    return np.argsort(code * len(points) + np.arange(len(points)))
