"""Whether the value in front of fields that are one place too far right is a stray, or the last column's own.

A rotation and a slide mend the same cells, and differ only in that value. The score compares the swap columns with
each other, so to it any word is at home in the only column of words. Here each such value is classed as

    known: the last column has it in a sound row, or it is a number within the range of a column of ever new ones;
    new:   it looks like that column's values, but is none of them, or is far rarer there;
    alien: the score itself would rather drop it.

If the rows were rotated, a value is new at the column's own rate of new values (Good, 1953). If they slid, the three
shares are unknown, and have a Dirichlet prior. The ratio of the two likelihoods decides for the whole batch.
"""

import numpy as np
import pandas as pd
from scipy.special import betaln, expit, gammaln

from ebops.columns.reader import EMPTY, WORD
from ebops.numerics.arrays import Ints
from ebops.swaps.permutations import SHORTEST_SLIDE, is_slide, moved_by
from ebops.swaps.rows import Cells, count_copies
from ebops.swaps.verdicts import Verdicts

_KNOWN, _NEW, _ALIEN = range(3)
_STRAYS = np.array([0.5, 1.0, 1.0])  # the Dirichlet prior of the three
_OUTLYING = (1.0, 19.0)  # the beta prior of the share of a column's own values that the score takes for alien
_EVER_NEW = 0.05  # the rate of new values from which numbers are measurements, and not codes
_MOST_COPIES, _MOST_EXCESS = 2, 5


def settle_strays(cells: Cells, sources: Ints, verdicts: Verdicts) -> None:
    """Turn rotations that would write a stray into slides, and lower the probability of those that might."""
    rows, slides, values = _pushed_rows(cells, sources, verdicts)
    if not len(rows):
        return
    sound = cells.values[(verdicts.scrambled < 0.5) & (cells.forms[:, -1] > EMPTY), -1]
    distinct, copies = np.unique(sound, return_counts=True)
    novelty = ((copies == 1).sum() + 0.5) / (len(sound) + 1)
    is_measured = (values.forms < WORD) & (novelty > _EVER_NEW)
    is_inside = (values.values >= sound.min(initial=np.inf)) & (values.values <= sound.max(initial=-np.inf))
    share = pd.Series(copies / len(sound), distinct).reindex(values.values, fill_value=0).to_numpy()
    # A value that comes back far more often than in the column is a code, wherever else it occurs.
    is_usual = count_copies(values.values) <= _MOST_COPIES + _MOST_EXCESS * len(rows) * share
    is_known = ((share > 0) | (is_measured & is_inside)) & is_usual
    kind = np.select([is_slide(verdicts.source[rows]), is_known], [_ALIEN, _KNOWN], _NEW)
    if (kind == _KNOWN).all():
        return
    rotated = _chance_of_rotation(
        np.bincount(kind, minlength=3), 2 / (len(sound) + 3) if is_measured.all() else novelty
    )
    # Among strays, one that is just like the column's values may be either.
    verdicts.probability[rows[kind == _KNOWN]] *= rotated + (1 - rotated) / 2
    verdicts.probability[rows[kind == _NEW]] *= max(rotated, 1 - rotated)
    if rotated < 0.5:
        verdicts.source[rows[kind == _NEW]] = slides[kind == _NEW]


def _pushed_rows(cells: Cells, sources: Ints, verdicts: Verdicts) -> tuple[Ints, Ints, Cells]:
    """The rows whose repair is a slide to the left but for its last cell, that slide, and the value that it drops."""
    rows = np.flatnonzero((verdicts.scrambled > 0.5) & (moved_by(verdicts.source).sum(axis=1) >= SHORTEST_SLIDE))
    given, slide = cells[rows], np.zeros(len(rows), np.intp)
    hashes, repaired = given.hashes(), given.arranged(verdicts.source[rows]).hashes()
    for index in np.flatnonzero(sources[:, -1] < 0):
        slide[(hashes[:, sources[index, :-1]] == repaired[:, :-1]).all(axis=1)] = index
    dropped = given[np.arange(len(rows)), moved_by(sources[slide]).argmax(axis=1)]
    pushed = (slide > 0) & (dropped.forms > EMPTY)
    return rows[pushed], sources[slide[pushed]], dropped[pushed]


def _chance_of_rotation(counts: Ints, novelty: float) -> float:
    known, new, alien = counts
    own = betaln(_OUTLYING[0] + alien, _OUTLYING[1] + known + new) - betaln(*_OUTLYING)
    own += new * np.log(novelty) + known * np.log1p(-novelty)
    stray = (gammaln(_STRAYS + counts) - gammaln(_STRAYS)).sum()
    stray -= gammaln(_STRAYS.sum() + counts.sum()) - gammaln(_STRAYS.sum())
    return float(expit(own - stray))
