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
_SLIGHT = 0.25  # of the range of a column's middle 80%: a shift that another source may well have
_WIDTHS = (4, 8, 16, 32, 64)
_MOST_PLACES, _SHUFFLES = 600, 100
_FEWEST_PLACES = 3  # that don't overlap
_NOISE = 3.0  # standard errors, which a step may always have
_BINS, _BUCKETS = 24, 32
_STIR = 2_654_435_761  # Knuth's multiplicative hash
_FEW_NUMBERS = 0.1  # of the rows have two that differ
_OVERLAP = 4.0  # places at which one step shows
_MOST_STEPS, _EXACT = 12, 1e-12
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


def evidence_against_a_crossing(mended: Looks, seams: Seams) -> float:
    """That two columns of numbers have not crossed by nature. It is infinite for other columns.

    Those that cross close in on each other at the seam. Or their gap takes steps of that order elsewhere, as from one
    entity or date to the next, on each of three scales.
    """
    gaps = np.nan_to_num(mended.ranks[:, 0] - mended.ranks[:, 1])
    if _FEW_NUMBERS * len(gaps) >= np.count_nonzero(gaps):
        return np.inf
    if _closes_in(gaps, seams):
        return 0.0
    sizes = np.abs(mended.numbers)
    logs = np.arcsinh(mended.numbers / np.quantile(sizes[sizes > 0], 0.1))
    plain, relative = (np.nan_to_num(scale[:, 0] - scale[:, 1]) for scale in (mended.numbers, logs))
    ranked = np.sign(plain) * pd.Series(np.abs(plain)).rank(pct=True).to_numpy()
    level = np.nan_to_num(mended.ranks.mean(axis=1), nan=0.5)
    return max(_evidence_of_a_jump(gap, level, seams) for gap in (plain, relative, ranked))


def _closes_in(gaps: Floats, seams: Seams) -> bool:
    """Whether one column is usually the larger, and hardly anywhere by as little as beside a seam."""
    if np.sign(gaps * (usual := np.median(gaps))).sum() <= _IN_ORDER * np.count_nonzero(gaps):
        return False
    sums = np.append(0, np.cumsum(np.clip(gaps / usual, -1, 1)))
    for width, others in seams.windows():
        starts = np.append(seams.places - width, seams.places), others
        here, elsewhere = ((sums[at + width] - sums[at]) / width for at in starts)
        if here.min() < min(np.quantile(elsewhere, _DIP), elsewhere.mean() / 2):
            return True
    return False


def _evidence_of_a_jump(mended: Floats, level: Floats, seams: Seams) -> float:
    """That a gap jumps to its mirror image: k log ρ, if it steps ρ times as far as anywhere else.

    The ratio to the largest of k steps has a tail like ρ^(−k), as Student's t has. A table of a few entities has only a
    few steps that count, so k is their participation ratio (Σ s²)² / Σ s⁴, less the windows' overlap. Among
    many pairs some gap is steady by chance, so the steps of the columns' common `level` bound k too.
    """
    standing = mended.copy()
    standing[seams.start : seams.stop] *= -1
    scale, best = np.abs(mended).max(), 0.0
    sums, *usual = (np.append(0, np.cumsum(part)) for part in (standing / scale, mended / scale, level))
    for width, others in seams.windows():
        squares = np.array([_steps(part, others, width) for part in usual]) ** 2 + _EXACT
        count = (squares.sum(axis=1) ** 2 / (squares**2).sum(axis=1)).min() / _OVERLAP
        ratio = np.abs(_steps(sums, seams.places, width)).min() / np.sqrt(squares[0].max())
        best = max(best, min(count, _MOST_STEPS) * np.log(max(ratio, 1)))
    return best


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


def keep_their_scale(mended: Looks, seams: Seams) -> Bools:
    """The columns whose numbers take no unusual step at a seam. Ranks hide another unit in a column that drifts."""
    kept = np.ones(mended.numbers.shape[1], bool)
    for column, numbers in enumerate(mended.numbers.T):
        outside = np.delete(numbers, slice(seams.start, seams.stop))
        if np.isfinite(outside).mean() < 0.5 or not (spread := np.ptp(np.nanquantile(outside, [0.1, 0.9]))):
            continue
        sizes = pd.Series(np.arcsinh((numbers - np.nanmedian(outside)) / spread)).ffill().bfill().to_numpy()
        sums = np.append(0, np.cumsum(sizes))
        for width, others in seams.windows():
            here, elsewhere = (np.abs(_steps(sums, places, width)).max() for places in (seams.places, others))
            chance = _NOISE * np.delete(sizes, slice(seams.start, seams.stop)).std() * np.sqrt(2 / width)
            kept[column] &= here <= max(SWING * elsewhere, chance, _SLIGHT)
    return kept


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
