"""How much of a known tie between two columns a batch keeps, whatever has become of each column alone.

A row scores t = log(1 + 4 L), where L = p(x, y) / p(x) p(y) by the known counts. Raking those counts to the batch's own
margins (Deming and Stephan, 1940) gives the mean score if the tie is whole, and the margins' product gives it if the
tie is gone. The batch's place between the two is the share that it keeps. So drift, and a batch with little variety,
make the estimate vague and not low.
"""

from typing import NamedTuple

import numpy as np

from ebops.numerics.arrays import Floats, Ints

_ROUNDS = 8
_LOOSE = 0.05  # of the rows may pair at random, so that any margins can be met


class Kept(NamedTuple):
    share: float
    error: float


def kept_share(known_x: Ints, known_y: Ints, counts: Floats, x: Ints, y: Ints) -> Kept:
    """The known pairs of classes are sorted. Rows with a class that they lack, or with −1, say nothing."""
    width = max(known_x.max(initial=0), known_y.max(initial=0), x.max(initial=0), y.max(initial=0)) + 2
    of_x, of_y = np.bincount(known_x, counts, width), np.bincount(known_y, counts, width)
    x, y = x[seen := (of_x[x] > 0) & (of_y[y] > 0)], y[seen]
    if len(x) < 2:
        return Kept(0.0, np.inf)
    ratio = counts * counts.sum() / np.maximum(of_x[known_x] * of_y[known_y], 1)
    score, weight = np.log1p(4 * ratio), ratio * (1 - _LOOSE) / _LOOSE
    share_x, share_y = np.bincount(x, minlength=width) / len(x), np.bincount(y, minlength=width) / len(x)
    u, v = share_x, share_y
    for _ in range(_ROUNDS):
        v = share_y / (np.bincount(known_y, weight * u[known_x], width) + u.sum())
        u = share_x / (np.bincount(known_x, weight * v[known_y], width) + v.sum())
    whole, gone = (weight + 1) * u[known_x] * v[known_y], share_x[known_x] * share_y[known_y]
    if (span := (whole - gone) @ score) < 1e-6:
        return Kept(0.0, np.inf)
    cells, own = known_x * width + known_y, x * width + y
    places = np.minimum(np.searchsorted(cells, own), len(cells) - 1)
    mean, halfway = (score[places] * (cells[places] == own)).mean(), (whole + gone) / 2
    variance = max(halfway @ score**2 - (halfway @ score) ** 2, 1e-12)
    return Kept(float((mean - gone @ score) / span), float(np.sqrt(variance / len(x)) / span))
