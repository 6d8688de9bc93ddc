"""Labels that end in empty cells because they lost rows, where too many were lost to follow them one by one.

Empty last rows alone are no fault, since a sort puts them there. The labels must also have stopped fitting their rows,
and something must show that they once did: the first rows, the last labels beside the last rows, the whole column
stretched evenly over the table, or all the paths that skip so many rows.
"""

import numpy as np
from scipy.special import chdtri

from ebops.numerics.arrays import Ints
from ebops.orders.offsets import Segment
from ebops.orders.series import SAMPLED_ROWS, WARM_UP, Matrix, Series
from ebops.orders.sorts import dependence
from ebops.orders.subsequences import Skips, learnt_softly

_LEAST_SURPRISE = 6.0  # the log odds against the empty rows being chance
_SHORTEST_WINDOW = 16
_FITS, _TRACE = 10.0, 3.0  # in standard deviations of `dependence`
_LEAST_LEAD = 3.0  # times the dependence of the same rows at offsets that no lost row can cause
_DECOYS = (3, 7, 12)
_LEAST_VARIETY = 0.5  # of the first rows' variance; rows that vary less can't show the relation
_FEWEST_LOST = 10
_FEWEST_RUNS, _MOST_RUNS = 30, 1000


def has_lost_rows(features: Series, labels: Series, segment: Segment, rate: float, *, is_sorted: bool) -> bool:
    """Whether the segment's labels lost as many rows as they lack at the end. Both series are innovations."""
    start, lost = segment.start + WARM_UP, -segment.surplus
    filled = segment.stop - start - lost
    if min(lost, filled) <= 0 or segment.surprise < _LEAST_SURPRISE or not features.width or not labels.width:
        return False

    def fit(places: Ints, offset: int) -> float:
        return _dependence(features.white(places - offset), labels.white(places))

    def is_clear(places: Ints, offset: int, away: int) -> bool:
        z = fit(places, offset)
        return z > proven and z > _LEAST_LEAD * max(fit(places, offset + away * step) for step in _DECOYS)

    # At worst each side varies in one direction, and z is a standardised χ² of one degree.
    proven = (chdtri(1, rate / (2 * np.log2(filled + 2))) - 1) / np.sqrt(2)
    shown, size = False, _SHORTEST_WINDOW
    while size <= min(filled // 2, SAMPLED_ROWS):
        first, last = start + np.arange(size), start + np.arange(filled - size, filled)
        if (standing := fit(last, 0)) > _FITS:
            return shown
        if standing < _TRACE and all(
            _variance(side, last) > _LEAST_VARIETY * _variance(side, first) for side in (features, labels)
        ):
            # A label that lags by nature is as far off in the first rows as in the last.
            shown |= is_clear(first, 0, 1) or (is_clear(last, -lost, -1) and fit(first, -lost) < _TRACE)
        size *= 2
    shown = shown or _fits_when_stretched(features, labels, start, filled, lost)
    return shown or (not is_sorted and _fits_with_skips(features, labels, segment, rate))


def _dependence(x: Matrix, y: Matrix) -> float:
    """As `dependence`, over its spread under permutation: a few rows are far from white, even if the series is."""
    x, y = x - x.mean(axis=0), y - y.mean(axis=0)
    sizes = [np.square(side).sum(axis=1, dtype=float) for side in (x, y)]
    between = [np.square(side.T @ side).sum() - own @ own for side, own in zip((x, y), sizes, strict=True)]
    spread = np.sqrt(max(2 * between[0] * between[1], 0)) / len(x)
    return float((np.square(x.T @ y).sum() - sizes[0] @ sizes[1]) / (spread + 1e-6))


def _variance(series: Series, rows: Ints) -> float:
    return float(series.take(rows).var(axis=0).sum())


def _fits_with_skips(features: Series, labels: Series, segment: Segment, rate: float) -> bool:
    """Whether the paths that skip as many rows fit far better than they do with the labels in the wrong places.

    A path can bring any two series of runs into step, and the decoys show how much that is worth.
    """
    count, lost = segment.stop - segment.start, -segment.surplus
    if not _FEWEST_LOST <= lost <= count // 2:
        return False
    rows, skips = segment.start + np.arange(min(count, SAMPLED_ROWS)), Skips(np.ones(count), lost)
    x, y, filled = features.white(rows), labels.white(rows), min(count - lost, len(rows))

    def odds(order: Ints) -> float:
        path = learnt_softly(x, np.vstack([y[order], y[filled:]]), skips)
        return path.odds if path else 0

    places = np.arange(filled)
    standing = (
        _dependence(features.white(rows[at] + lag), y[at])
        for lag in (0, lost)
        for at in (places[filled // 4 :], places[filled // 2 :])
    )
    if max(standing) > _FITS:
        return False
    decoys = places[::-1], np.roll(places, filled // 3), np.roll(places, -filled // 3)
    own = odds(places)
    own += np.log(rate)
    return own > 0 and all(own > _LEAST_LEAD * odds(order) for order in decoys)


def _fits_when_stretched(features: Series, labels: Series, start: int, filled: int, lost: int) -> bool:
    """Rows that are lost at random leave each label within about √lost of its place in the stretched column.

    So the sums over runs of that length still depend on each other. A trend would do the same at a constant offset.
    """
    length = max(2, round(np.sqrt(lost)))
    if filled < _FEWEST_RUNS * length:
        return False
    places = np.arange(filled // length * length).reshape(-1, length)[:_MOST_RUNS]

    def sums(series: Series, at: Ints) -> Matrix:
        """Whitened again, since whatever the innovations keep of a slow drift adds up."""
        totals = series.white(start + at.ravel()).reshape(*at.shape, -1).sum(axis=1)
        left, sizes, _ = np.linalg.svd(totals - totals.mean(axis=0), full_matrices=False)
        return np.asarray(left * np.minimum(sizes / np.sqrt(length), np.sqrt(len(at))), np.float32)

    own = sums(labels, places)
    stretched, *constant = (
        dependence(sums(features, places + offset), own)
        for offset in (places[:, [length // 2]] * lost // filled, 0, lost)
    )
    return stretched > _FITS / 2 and stretched > _LEAST_LEAD * max(constant)
