"""Orderings and bounds: those that were declared, those that the rows show, and which way round they put a batch."""

from itertools import combinations

import numpy as np

from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.swaps.permutations import is_slide, sum_over_columns
from ebops.swaps.rows import Rows

Orderings = list[tuple[int, int]]  # (low, high) among the swap columns

_FEWEST_GAPS = 60
_MOST_REVERSED = 0.4
_RARELY_REVERSED = 0.06
_LEAST_BREACH = 0.15  # of the rows, for bounds to speak for those that fit either way round
_FEWEST_BREACHES = 20
_NEAR_A_BOUND = 40  # distinct values
_WIDEST_GAP = 0.2  # at the bound, as a share of the range of those
_LEAST_OVERSHOOT = 0.2  # in interquartile ranges
_BELOW_EVEN = 3  # standard errors by which the smallest gaps must be reversed less than half the time
_EXCESS_SHARE, _EXCESS_ERRORS = 0.03, 2  # by which they may be reversed more often than all gaps are
_SMALL_AND_LARGE = [0.4, 0.95]  # the quantiles at which the small gaps end, and the large ones
_MOST_UNEVEN = 2.8  # standard errors between the rates at which those two are reversed


def count_broken(rows: Rows, orderings: Orderings, sources: Ints) -> Floats:
    """How many orderings and bounds each row would break under each repair, (m, n). A word breaks none."""
    numbers, width = rows.cells.numbers, sources.shape[1]
    broken = np.zeros((len(sources), len(rows)))
    if orderings:
        compared = np.zeros((len(sources), width + 1, width + 1))
        for low, high in orderings:
            compared[np.arange(len(sources)), sources[:, low], sources[:, high]] += 1
        above = (numbers[:, :, None] > numbers[:, None, :]).reshape(-1, width**2)
        broken += compared[:, :width, :width].reshape(-1, width**2) @ above.T.astype(float)
    if not (np.isnan(rows.lowest).all() and np.isnan(rows.highest).all()):
        outside = (numbers[:, :, None] < rows.lowest[:, None]) | (numbers[:, :, None] > rows.highest[:, None])
        broken += sum_over_columns(outside, sources)
    return broken


def keeps_rules(rows: Rows, orderings: Orderings) -> Bools:
    return count_broken(rows, orderings, np.arange(rows.cells.values.shape[1])[None])[0] == 0


def learn_orderings(numbers: Floats) -> Orderings:
    """The pairs whose gap has an edge at zero."""
    found = []
    for one, other in combinations(range(numbers.shape[1]), 2):
        gaps = numbers[:, other] - numbers[:, one]
        gaps = gaps[np.abs(gaps) > 0]
        if len(gaps) >= _FEWEST_GAPS:
            pair, gaps = ((one, other), gaps) if (gaps > 0).mean() >= 0.5 else ((other, one), -gaps)
            found += [pair] * _has_edge(gaps, is_alone=numbers.shape[1] == 2)
    return found


def _has_edge(gaps: Floats, *, is_alone: bool) -> bool:
    """Whether small gaps are negative about as often as large ones, as they are if only scrambles make them so.

    Where a gap is merely positive as a rule, the smallest go both ways about evenly. Margins are in standard errors.
    """
    sizes, is_reversed = np.abs(gaps) / (1 + 1e-9), gaps < 0
    usual, few = is_reversed.mean(), max(_FEWEST_GAPS // 2, len(gaps) // 50)
    smallest = is_reversed[sizes <= np.partition(np.abs(gaps), few)[few]]
    limit = min(
        0.5 - _BELOW_EVEN * 0.5 / np.sqrt(len(smallest)),
        usual + _EXCESS_SHARE + _EXCESS_ERRORS * np.sqrt(usual / len(smallest)),
    )
    # The largest gaps are left out of the comparison, since wild values are among them.
    middle, top = np.quantile(np.abs(gaps), _SMALL_AND_LARGE)
    small, large = is_reversed[sizes <= middle], is_reversed[(sizes > middle) & (sizes <= top)]
    error = np.sqrt(usual * (1 - usual) * (1 / len(small) + 1 / max(len(large), 1)))
    is_even = not len(large) or abs(small.mean() - large.mean()) <= _MOST_UNEVEN * error
    # With a third column, a reversed pair may hold that one's value, so its gaps need not be like the sound ones.
    is_even = is_even or (not is_alone and usual < _RARELY_REVERSED)
    # Small counts have no gaps near zero, where an edge would show. Only rare reversals speak for an ordering then.
    most = _RARELY_REVERSED if len(smallest) > max(len(gaps) / 4, 2 * few) else _MOST_REVERSED
    return bool(usual < most and smallest.mean() < limit and is_even)


def anchored_by_rules(rows: Rows, orderings: Orderings, sources: Ints) -> Rows | None:
    """The rows as the declared rules would have them, if the rules overturn "most rows are right"."""
    sources = sources[~is_slide(sources)]
    kept = count_broken(rows, orderings, sources) == 0
    mended = (~kept[0] & kept).sum(axis=1)
    spoilt = (kept[0] & ~kept).sum(axis=1)
    best = int(np.argmax(mended - spoilt))
    if (~kept[0] & kept.any(axis=0)).mean() < _MOST_REVERSED and not (
        mended[best] > spoilt[best] and _bounds_cut_through(rows)
    ):
        return None
    # Each row takes the batch's way round if the rules allow it, and else the simplest repair that they do.
    preferred = best if mended[best] > spoilt[best] else 0
    return rows.arranged(sources[np.where(kept[preferred], preferred, kept.argmax(axis=0))])


def _bounds_cut_through(rows: Rows) -> bool:
    """Whether some column runs on far past its bound with no gap there, as longitudes do past 90.

    Then the rows within the bound are of the same population. Sentinels and a second source leave a gap, and a sensor
    that overshoots doesn't get far.
    """
    numbers = rows.cells.numbers
    for column, excess in zip(numbers.T, np.fmax(rows.lowest - numbers, numbers - rows.highest).T, strict=True):
        distinct = np.unique(excess[~np.isnan(excess)])
        if (distinct > 0).sum() >= _FEWEST_BREACHES and (excess > 0).mean() >= _LEAST_BREACH:
            nearest = distinct[np.argsort(np.abs(distinct))[:_NEAR_A_BOUND]]
            spread = np.subtract(*np.nanquantile(column, [0.75, 0.25]))
            gap = distinct[distinct > 0].min() - distinct[distinct <= 0].max(initial=-np.inf)
            if gap < _WIDEST_GAP * np.ptp(nearest) and np.median(distinct[distinct > 0]) > _LEAST_OVERSHOOT * spread:
                return True
    return False
