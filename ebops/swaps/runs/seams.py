"""The step that columns take at a seam, against the steps that they take elsewhere in the table by nature.

A step is the distance between the mean features of the w rows before a place and the w rows after it: a kernel
two-sample statistic (Gretton et al., 2012). The table's other places are its null, so drift, seasons and blocks of like
rows all count as nature.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.swaps.runs.looks import Looks

LEVELS = slice(2, None, 3)  # the views of a `Misfit` that compare the sizes of numbers
SWING = 1.3  # a sound seam may step so many times as far as any other place
_LEFT_OVER = 0.3
_WIDTHS = (4, 8, 16, 32, 64)
_MOST_PLACES, _SHUFFLES = 600, 100
_FEWEST_PLACES = 3  # that don't overlap
_NOISE = 3.0  # standard errors, which a step may always have
_BINS, _BUCKETS = 24, 32
_STIR = 2_654_435_761  # Knuth's multiplicative hash
_CLEAR_JUMP = 1.5  # times the largest other step of a gap
_IN_ORDER = 0.5  # the mean sign of a gap, for one column to be usually the larger
_DIP = 0.02  # the share of windows in which two columns may be closer than at a seam


class Seams(NamedTuple):
    """The ends of a run among `size` rows."""

    start: int
    stop: int
    size: int

    @property
    def places(self) -> Ints:
        return np.array([place for place in (self.start, self.stop) if 0 < place < self.size])

    def windows(self) -> Iterator[tuple[int, Ints]]:
        """Each width that fits at the seams, with other places at which it fits."""
        room = min(size for size in (self.start, self.stop - self.start, self.size - self.stop) if size)
        for width in sorted({min(width, room) for width in _WIDTHS}):
            others = np.arange(width, self.size - width + 1, max(width // 4, 1))
            others = others[np.abs(others[:, None] - self.places).min(axis=1) >= width]
            if len(others) * max(width // 4, 1) >= _FEWEST_PLACES * width:
                yield width, others


def prominence(leaning: Floats, seams: Seams) -> tuple[float, float]:
    """How many times the largest other step the rows' leaning takes at each seam, and how many windows that beats."""
    mended = leaning.copy()
    mended[seams.start : seams.stop] *= -1
    standing, sums = (np.append(0, np.cumsum(part)) for part in (leaning, mended))
    best = (0.0, 1.0)
    for width, others in seams.windows():
        least = max(_NOISE * mended.std() * np.sqrt(2 / width), _NOISE * abs(mended.mean()) / width, 1e-9)
        usual = max(np.abs(_steps(sums, others, width)).max(), least)
        turns = _steps(standing, seams.places, width) * np.where(seams.places == seams.start, -1, 1)
        best = max(best, (float(turns.min() / usual), seams.size / width))
    return best


def is_a_crossing(mended: Looks, seams: Seams) -> bool:
    """Whether two columns of numbers may have crossed by nature.

    They then close in on each other at the seam, or their gap takes steps as large elsewhere, as from date to date.
    """
    gaps = np.nan_to_num(mended.ranks[:, 0] - mended.ranks[:, 1])
    usual = np.median(gaps)
    if mended.ranks.shape[1] > 2 or np.sign(gaps * usual).sum() <= _IN_ORDER * np.count_nonzero(gaps):
        return False
    sums = np.append(0, np.cumsum(np.clip(gaps / usual, -1, 1)))
    for width, others in seams.windows():
        starts = np.append(seams.places - width, seams.places), others
        here, elsewhere = ((sums[at + width] - sums[at]) / width for at in starts)
        if here.min() < min(np.quantile(elsewhere, _DIP), elsewhere.mean() / 2):
            return True
    if not _ranges_overlap(mended):
        return False
    sizes = np.sign(gaps * usual) * pd.Series(np.abs(gaps)).rank(pct=True).to_numpy()
    sizes[seams.start : seams.stop] *= -1
    return prominence(sizes, seams)[0] < _CLEAR_JUMP


def _ranges_overlap(looks: Looks) -> bool:
    """Whether the middle halves of two columns' numbers do."""
    low, high = np.quantile(np.nan_to_num(looks.ranks), [0.25, 0.75], axis=0)
    return bool(low.max() < high.min())


class Misfit(NamedTuple):
    """For each column, view and width, (d, k): the larger of its steps at the seams."""

    standing: Floats
    mended: Floats
    usual: Floats  # the largest elsewhere, or by chance

    def fits(self, left_over: float = _LEFT_OVER) -> Bools:
        """The columns whose mended seams are like steps of nature, or are at most this share of what they were."""
        return np.asarray((self.mended <= np.maximum(SWING * self.usual, left_over * self.standing)).all(axis=1))


def misfit(standing: Looks, mended: Looks, seams: Seams) -> Misfit:
    found, rng = [], np.random.default_rng(0)
    for width, others in seams.windows():
        others = others[:: -(-len(others) // _MOST_PLACES)]
        elsewhere, here = (places[:, None] + np.arange(-width, width) for places in (others, seams.places))
        # A short table has few other places, so the seam's own rows in random orders show what chance alone does.
        elsewhere = np.vstack([elsewhere, rng.permuted(np.repeat(here, _SHUFFLES, axis=0), axis=1)])
        at_seams = (_distances(looks[here]).max(axis=0) for looks in (standing, mended))
        found.append((*at_seams, np.maximum(_distances(mended[elsewhere]).max(axis=0), 1 / width)))
    return Misfit(*(np.hstack(parts) for parts in zip(*found, strict=True)))


def _steps(sums: Floats, places: Ints, width: int) -> Floats:
    return np.asarray((sums[places + width] - 2 * sums[places] + sums[places - width]) / width)


def _distances(near: Looks) -> Floats:
    """Between the halves of some windows (places, 2 w, d): in forms, values and levels, (places, d, 3)."""
    places, width = len(near), near.forms.shape[1] // 2
    signs, views = np.repeat([-1 / width, 1 / width], width), list[Floats]()
    hashed: Sequence[Ints] = near.forms % _BUCKETS, near.values * _STIR >> 16 & _BUCKETS - 1, near.levels(_BINS)
    for classes in hashed:
        slots = classes + _BUCKETS * np.arange(places * classes.shape[2]).reshape(places, 1, -1)
        weights = np.broadcast_to(signs[:, None], classes.shape)
        shifts = np.bincount(slots.ravel(), weights.ravel(), _BUCKETS * places * classes.shape[2])
        views.append(shifts.astype(float).reshape(places, -1, _BUCKETS))
    # Levels are compared as distribution functions (Cramér), so that a small shift is a small step.
    views[-1] = np.cumsum(views[-1][:, :, :0:-1], axis=2) / np.sqrt(_BINS / 2)
    return np.stack([np.linalg.norm(view, axis=2) for view in views], axis=2)
