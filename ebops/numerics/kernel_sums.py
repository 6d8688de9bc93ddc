"""Exact sums of Gaussian kernels, in memory that grows with the points and not with the pairs."""

import numpy as np

from ebops.numerics.arrays import Floats
from ebops.numerics.compiling import njit
from ebops.numerics.threads import map_blocks


def kernel_means(queries: Floats, points: Floats) -> tuple[Floats, Floats]:
    """With weights exp(−|query − point|² / 2): each query's weighted mean of `points`, and the log of its total weight.

    The mean less the query is the gradient of that log. Weights are taken relative to the nearest point's, so both
    stay finite however far out a query lies.
    """
    centre = points.mean(axis=0)
    columns, queries = np.ascontiguousarray((points - centre).T), np.ascontiguousarray(queries - centre)
    means, logs = np.empty(queries.shape), np.empty(len(queries))
    map_blocks(lambda block: _sum(queries[block], columns, means[block], logs[block]), len(queries), 500)
    return means + centre, logs


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _sum(queries: Floats, columns: Floats, means: Floats, logs: Floats) -> None:
    width, count = columns.shape
    weights = np.empty(count)
    bits = weights.view(np.int64)
    for row in range(len(queries)):
        weights[:] = 0
        for axis in range(width):
            column, value = columns[axis], queries[row, axis]
            for point in range(count):
                weights[point] += (column[point] - value) ** 2
        # Non-negative floats order as their bits do, and a minimum of integers vectorises.
        least = bits[0]
        for point in range(count):
            least = min(least, bits[point])
        nearest, total = np.array([least]).view(np.float64)[0], 0.0
        for point in range(count):
            # exp(x) as exp(x / 128) ** 128, good to 1e-13. The library's exp doesn't vectorise.
            x = (nearest - weights[point]) / 256
            x = x if x > -0.5 else -0.5
            tail = 1 / 720 + x * (1 / 5040 + x * (1 / 40320 + x * (1 / 362880 + x * (1 / 3628800))))
            weight = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * tail)))))
            for _ in range(7):
                weight *= weight
            weights[point] = weight
            total += weight
        for axis in range(width):
            column, moment = columns[axis], 0.0
            for point in range(count):
                moment += weights[point] * column[point]
            means[row, axis] = moment / total
        logs[row] = np.log(total) - nearest / 2
