"""The ways in which a job is split into chunks, and the order in which the labels have them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from ebops.numerics.arrays import Floats, Ints
from ebops.orders.scores import Scorer
from ebops.orders.series import spread_rows

_MOST_CHUNKS, _SHORTEST = 32, 12
_ROUND_SIZES = np.unique([*(np.outer(10 ** np.arange(1, 8), [1, 2, 2.5, 5]).ravel()), *(2 ** np.arange(4, 24))])
_PROBED_ROWS = 100  # at each end of a chunk
_TRIED = 8


class Tiling(NamedTuple):
    edges: Ints  # of the chunks of rows
    order: Ints  # in which the labels have them
    lead: Floats  # for each chunk: the log odds of its labels against the best others

    @property
    def partner(self) -> Ints:
        rows = np.concatenate([np.arange(*self.edges[chunk : chunk + 2]) for chunk in self.order])
        partner = np.empty_like(rows)
        partner[rows] = np.arange(len(rows))
        return partner


def splits(count: int) -> Iterator[Ints]:
    """The edges of chunks that are as equal as can be, or of one size with the rest in the last. The fewest first."""
    seen = set[bytes]()
    for chunks in range(2, min(_MOST_CHUNKS, count // _SHORTEST) + 1):
        size, extra, places = *divmod(count, chunks), np.arange(chunks + 1)
        sizes = [size, size + 1, *_ROUND_SIZES[np.ceil(count / _ROUND_SIZES) == chunks].astype(np.intp)]
        even = [places * size + np.minimum(places, extra), places * count // chunks]
        for edges in (*even, *(np.append(places[:-1] * one, count) for one in sizes)):
            if edges[-2] < count and edges.tobytes() not in seen:
                seen.add(edges.tobytes())
                yield edges


def find_tiling(scorer: Scorer, rows: Ints, labels: Ints) -> Tiling | None:
    """Given some pairs that are far apart. Only the splits that could put most of them so are tried."""
    count = len(scorer.features)
    offsets, weights = np.unique(np.abs(labels - rows), return_counts=True)
    offsets, weights = offsets[offsets >= _SHORTEST], weights[offsets >= _SHORTEST]
    explained = [(weights[_could_give(edges, offsets)].sum(), edges) for edges in splits(count)]
    if not (most := max((weight for weight, _ in explained), default=0)):
        return None
    likely = [edges for weight, edges in explained if 2 * weight > most][:_TRIED]
    if not (tilings := [tiling for edges in likely if (tiling := _tiled(scorer, edges))]):
        return None
    everyone = spread_rows(count)
    totals = np.array([scorer(everyone, tiling.partner[everyone, None]).sum() for tiling in tilings])
    totals = totals * count / len(everyone) - gammaln([len(tiling.order) + 1 for tiling in tilings])
    return tilings[int(totals.argmax())] if totals.max() > 0 else None


def _could_give(edges: Ints, offsets: Ints) -> np.ndarray:
    """An offset is some chunks less some others. All but the last are as long, to within a row."""
    sizes = np.diff(edges)
    size, slack = np.median(sizes[:-1]), np.count_nonzero(sizes[:-1] != sizes[0]) + (abs(sizes[-1] - sizes[0]) == 1)
    apart = (offsets[:, None] + np.array([0, sizes[-1], -sizes[-1]]) + size / 2) % size - size / 2
    return np.asarray(np.abs(apart).min(axis=1) <= slack)


def _tiled(scorer: Scorer, edges: Ints) -> Tiling | None:
    """From the first label on, the chunk that fits best there. Where it begins depends on those before it."""
    sizes, place, order = np.diff(edges), 0, list[int]()
    depth = np.arange(min(_PROBED_ROWS, sizes[0] // 2))
    within = np.clip(np.hstack([np.tile(depth, (len(sizes), 1)), sizes[:, None] - 1 - depth]), 0, sizes[:, None] - 1)
    weights, fits = np.minimum(sizes / within.shape[1], 1), np.empty((len(sizes),) * 2)
    for step in range(len(sizes)):
        scores = scorer((edges[:-1, None] + within).ravel(), (place + within).reshape(-1, 1))
        fits[step] = scores.reshape(within.shape).sum(axis=1) * weights
        order.append(int(np.where(np.isin(np.arange(len(sizes)), order), -np.inf, fits[step]).argmax()))
        place += sizes[order[-1]]
        if np.count_nonzero(fits[np.arange(step + 1), order] <= 0) > 1:
            return None
    fits = fits[:, order]
    exchanged = fits + fits.T - fits.diagonal() - fits.diagonal()[:, None]
    np.fill_diagonal(exchanged, -np.inf)
    return Tiling(edges, np.array(order), -exchanged.max(axis=1)[np.argsort(order)])
