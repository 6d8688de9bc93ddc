"""How much each pair of columns depends on each other, and the best way to cut the columns in two."""

from collections.abc import Sequence

import numpy as np

from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.orders.lookups import Nature, lookup_odds
from ebops.orders.series import SAMPLED_ROWS, Series

_MOST_FEATURES = 400
_WINDOWS = 8
_NOISE_Z = 3.0  # so many standard deviations of a pair's statistic count for nothing
_BOUNDARY_COST = 4.0  # in log odds: columns that came from one source tend to stand together
_COLUMN_COST = 0.2  # a column that nothing speaks for stays


def windows(count: int) -> Ints:
    """All rows of a short table, or runs of rows spread from end to end of a long one."""
    if count <= SAMPLED_ROWS:
        return np.arange(count)
    size = SAMPLED_ROWS // _WINDOWS
    return (np.linspace(0, count - size, _WINDOWS).astype(np.intp)[:, None] + np.arange(size)).ravel()


def levels_of(values: Floats, natures: Sequence[Nature]) -> Series:
    """With few rows, only pairs of columns are ever fitted, so each can have more features than a joint fit allows."""
    return Series.of(values, natures, _MOST_FEATURES, rows_per_feature=8 / max(1, len(natures) / 2))


def innovations_of(values: Floats, natures: Sequence[Nature]) -> Series:
    return levels_of(values, natures).innovations(values)


def information(one: Series, rows: Ints, other: Series, partners: Ints, width: int, *, own: bool = False) -> Floats:
    """For each column a of `one` and b of `other`, (width, width), the log odds that they depend on each other.

    That is ‖Σ xᵢ yᵢᵀ‖² / 2n over their features, less its diagonal terms and less what chance can give. A
    column is compared with itself only if `own`.
    """
    x, y = one.take(rows), other.take(partners)
    x, y = x - x.mean(axis=0), y - y.mean(axis=0)
    of_x, of_y = (np.eye(width, dtype=np.float32)[series.column] for series in (one, other))
    x_sizes, y_sizes = np.square(x) @ of_x, np.square(y) @ of_y
    excess = (of_x.T @ np.square(x.T @ y) @ of_y - x_sizes.T @ y_sizes).astype(float) / (2 * len(x))
    noise = np.sqrt(np.outer(x_sizes.mean(axis=0), y_sizes.mean(axis=0)) / 2)
    odds = np.maximum(excess - _NOISE_Z * noise - np.log(width), 0)
    if not own:
        np.fill_diagonal(odds, 0)
    return odds


def sharp_information(one: Series, rows: Ints, other: Series, partners: Ints, width: int) -> Floats:
    """As `information`, or what the exact values say if that is more."""
    odds = lookup_odds(one.cells, rows, other.cells, partners) if one.cells and other.cells else np.zeros((width,) * 2)
    np.fill_diagonal(odds, 0)
    return np.maximum(odds, information(one, rows, other, partners, width))


def best_cut(gain: Floats, allowed: Bools, bonus: Floats | None = None) -> tuple[Bools, float]:
    """The block B of `allowed` columns with the highest Σ gain[a, b] over a outside and b inside, and that sum.

    Each column in B adds its `bonus`, and each boundary between B and the rest has a cost. The search starts from the
    best run of adjacent columns and from the columns that gain on their own, and then flips one column at a time.
    """
    width = len(gain)
    own = (0 if bonus is None else bonus) - _COLUMN_COST + np.zeros(width)

    def values(blocks: Bools) -> Floats:
        boundaries = (blocks[:, 1:] != blocks[:, :-1]).sum(axis=1)
        return ((~blocks @ gain + own) * blocks).sum(axis=1) - _BOUNDARY_COST * boundaries

    first, last = np.triu_indices(width + 1, 1)
    runs = (np.arange(width) >= first[:, None]) & (np.arange(width) < last[:, None]) & allowed
    gains, best = np.maximum(gain, 0), []
    for start in (runs[values(runs).argmax()], allowed & (gains.sum(axis=0) + own > gains.sum(axis=1))):
        block = start
        while True:
            near = np.vstack([block, block ^ np.eye(width, dtype=bool)[allowed]])
            if (step := int(values(near).round(9).argmax())) == 0:
                break
            block = near[step]
        best.append((block, float(values(block[None])[0])))
    return max(best, key=lambda pair: pair[1])
