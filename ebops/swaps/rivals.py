"""Repairs that mend a row equally well, because they differ only by columns that can't be told apart.

No number of rows can say how common each of them is, so the prior divides the probability between them.
"""

import numpy as np
from scipy.special import expit

from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.numerics.mixtures import normalise
from ebops.swaps.permutations import is_slide, sum_over_columns
from ebops.swaps.rows import Cells
from ebops.swaps.score import MOST_CONFUSION
from ebops.swaps.shares import class_weights, prior_counts

_CLEAR_MARGIN = 3.0  # in nats


def identified_shares(margins: Floats, sources: Ints) -> Floats:
    """EM's shares of the repairs. Between rivals it follows noise, so none falls below its prior part of another's."""
    prior, permutes = prior_counts(sources), ~is_slide(sources)
    learnt = class_weights(margins, len(sources), prior)
    margins = margins[:, margins.max(axis=0) > _CLEAR_MARGIN]
    best, shares = (margins + np.log(learnt)[:, None]).argmax(axis=0), learnt.copy()
    for repair in np.unique(best[(best > 0) & permutes[best]]):
        mended = margins[:, best == repair]
        rivals = (expit(mended - mended[repair]).mean(axis=1) > MOST_CONFUSION) & permutes
        shares[rivals] = np.maximum(shares[rivals], learnt[repair] * np.minimum(prior[rivals] / prior[repair], 1))
    return shares


def against_excluded(
    cells: Cells, margins: Floats, sources: Ints, shares: Floats, best: Ints, excluded: list[int], repeats: Bools
) -> Floats:
    """The chance that the cells which each row's `best` repair writes are right, and not those of an excluded one.

    One exchange that `repeats` along the row, as of start_lat with start_lon and end_lat with end_lon, is one mistake.
    Its rivals are haphazard, and so only as common as the rarest scramble that can be counted.
    """
    prior, made = prior_counts(sources), np.setdiff1d(np.flatnonzero(~is_slide(sources)), [0, *excluded])
    haphazard = (shares / prior)[made].min(initial=np.inf) / (shares / prior)[best]
    odds = np.log(prior[excluded, None] / prior[best] * np.where(repeats[best], haphazard, 1))
    odds += margins[excluded] - margins[best, np.arange(len(best))]
    given, written = cells.hashes(), cells.arranged(sources[best]).hashes()
    differs = (given[:, :, None] != written[:, None]) & (written != given)[:, None]
    chances = normalise(np.vstack([np.zeros(len(best)), odds]))[0][1:]
    return np.asarray(1 - (chances * (sum_over_columns(differs, sources[excluded]) > 0)).sum(axis=0))
