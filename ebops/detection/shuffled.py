"""Test for labels on the wrong rows.

A misplaced label fits its row no better than any other label does, so its rank is uniform, while the ranks of sound
labels thin out towards 1. An outlier can rank badly too, but only a misplaced label fits another row that lost its own.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import bdtrc, chdtrc
from scipy.stats import spearmanr

from ebops.detection.evidence import Evidence, Untestable, share_interval
from ebops.detection.ranks import Fits, fits_under, predict_labels
from ebops.numerics.arrays import Floats, Ints, robust_scale, sample_rows
from ebops.numerics.gaussians import completed
from ebops.numerics.neighbours import Neighbours
from ebops.relations.linear.standing import corresponding_maps
from ebops.relations.linear.twins import find_twins

FEWEST_ROWS = 20
_WEAKEST_RELATION = 0.16  # the median rank of a sound label
_BINS = np.array([0.04, 0.06, 0.09, 0.13, 0.18, 0.25, 0.33, 0.42, 0.52, 0.63, 0.75, 0.87, 1.0])
_FOREIGN_SHARE = 0.1  # so many labels that fit no row are a fault whatever their origin


def detect_shuffle(
    pairs: tuple[Floats, Floats],
    reference: tuple[Floats, Floats],
    in_order: bool,
    rate: float,
    rng: np.random.Generator,
    *,
    is_sample: bool,
) -> Evidence:
    """`pairs` and `reference` are features and labels. `rate` is the chance of a false alarm."""
    features, labels = pairs
    count = len(features)
    trusted = predict_labels(*reference, None, rng) if len(reference[0]) >= FEWEST_ROWS else None
    trusted = trusted if trusted and trusted.is_related else None
    if count < (5 if trusted else FEWEST_ROWS):
        raise Untestable(f"Only {count} rows have both features and a label; the test needs {FEWEST_ROWS}.")
    own = predict_labels(features, labels, trusted.fit if trusted else None, rng) if count >= FEWEST_ROWS else None
    reason = "The features don't predict the labels here, so there is no relation to test. Give a reference."
    if own and own.is_related:
        try:
            return _partly(
                fits_under(own.fit, features, labels, in_order=in_order), labels, in_order, is_sample, rate, rng
            )
        except Untestable as weak:
            reason = str(weak)
    if trusted:
        usual = fits_under(trusted.fit, *reference, in_order=False)
        fits = fits_under(trusted.fit, features, labels, in_order=False)
        good = [part.ranks(np.arange(len(part.labels)), part.squares, rng) < 0.25 for part in (usual, fits)]
        # Drift weakens a relation, so the batch must fall below what half of the reference's would give.
        if 1 - bdtrc(good[1].sum(), count, (good[0].mean() + 0.25) / 2) < rate:
            return _wholly(labels, in_order, "the relation that the reference shows is gone")
        return _partly(fits, labels, in_order, is_sample, rate, rng)
    if _have_twins(features, labels, rate, rng):
        return _wholly(labels, in_order, "they match the features, but not row by row")
    raise Untestable(reason)


def _wholly(labels: Floats, in_order: bool, reason: str) -> Evidence:
    is_sorted = in_order and _is_sorted(labels)
    what = "were sorted apart from their rows" if is_sorted else "of the whole batch are on the wrong rows"
    message = f"The labels {what}: {reason}."
    return Evidence(True, 1.0, 0.8, 1.0, np.arange(len(labels)), message, "sorted" if is_sorted else "whole_batch")


def _partly(
    fits: Fits, labels: Floats, in_order: bool, is_sample: bool, rate: float, rng: np.random.Generator
) -> Evidence:
    count, squares = len(labels), fits.squares
    ranks = fits.ranks(np.arange(count), squares, rng)
    share, tail_p = _uniform_share(ranks[_ordinary(fits, rng)])
    exchange_p = _exchange_p(fits, ranks, rng)
    sound_below = (ranks < _WEAKEST_RELATION).mean() - share * _WEAKEST_RELATION
    is_strong = sound_below >= 0.5 * (1 - share)
    excess = is_strong and tail_p < rate / 2
    if excess and share <= _FOREIGN_SHARE:
        excess = not _wrong_in_one_column(fits, ranks, rng) and (is_sample or not _fit_no_other(fits, ranks))
    if not excess and exchange_p >= rate / 2:
        if not is_strong:
            raise Untestable("The features predict the labels too weakly to tell misplaced labels from sound ones.")
        high = _bounds(ranks, 0.0)[1]
        return Evidence(
            False,
            0.0,
            0.0,
            high,
            np.empty(0, np.intp),
            f"No shuffle shows; up to {high:.1%} of the labels could be misplaced unseen.",
        )
    share = max(share, 2 / count)
    rows = np.sort(np.lexsort((squares, ranks))[-round(share * count) :])
    pattern, where = "random", "scattered through the batch"
    if share > 0.9:
        return _wholly(labels, in_order, "hardly any fits its row")
    if in_order and len(rows) >= 8 and np.diff(np.quantile(rows, [0.1, 0.9]))[0] < min(1.5 * len(rows), 0.6 * count):
        pattern, where = "block", "in one stretch"
        if _is_sorted(labels[slice(*np.quantile(rows, [0.15, 0.85]).astype(int))]):
            pattern, where = "sorted", "in one stretch, where they were sorted apart from their rows"
    return Evidence(
        True,
        share,
        *_bounds(ranks, share),
        rows,
        f"About {share:.1%} of the labels are on the wrong rows, {where}.",
        pattern,
    )


def _bounds(ranks: Floats, share: float) -> tuple[float, float]:
    """Of the misplaced labels, half rank in the worse half. Sound ones there make the upper bound cautious."""
    low = 2 * share_interval(share * len(ranks) / 2, len(ranks))[0]
    return low, min(1.0, 2 * share_interval(max((ranks > 0.5).sum(), share * len(ranks) / 2), len(ranks))[1])


def _ordinary(fits: Fits, rng: np.random.Generator) -> Ints:
    """Some rows whose label, and whose expectation, are like many on the other side. Shuffling keeps them so."""
    rows, others = (sample_rows(len(fits.labels), size, rng) for size in (50_000, 1000))
    ordinary = np.ones(len(rows), bool)
    for one, other in ((fits.labels, fits.expected), (fits.expected, fits.labels)):
        reach = Neighbours(other[others]).nearest(one[rows], max(3, len(others) // 30))[0][:, -1]
        ordinary &= reach <= 4 * np.quantile(reach, 0.95)
    return rows[ordinary]


def _uniform_share(ranks: Floats) -> tuple[float, float]:
    """The share of uniform ranks, and the p-value of there being none.

    Sound ranks get the density r^−a (1 − r)^b, which holds power-law tails as well as Gaussian ones.
    """
    counts, widths = np.histogram(ranks, _BINS)[0], np.diff(_BINS)
    middles = np.sqrt(_BINS[1:] * _BINS[:-1])
    if not counts.any():
        return 0.0, 1.0
    # No model of the tail is exact, and enough rows would expose any. So the counts are capped.
    scale = min(1, 1000 / counts.sum())
    counts = counts * scale

    def loss(parameters: Floats) -> float:
        uniform, power, ending = parameters
        shape = widths * middles**-power * (1 - middles) ** ending
        return -counts @ np.log((1 - uniform) * shape / shape.sum() + uniform * widths / widths.sum() + 1e-300)

    shapes = [(0.0, 6.0), (1.0, 30.0)]
    null = minimize(loss, [0, 1, 1.5], bounds=[(0, 0), *shapes], method="SLSQP")
    best = min(
        (minimize(loss, [start, 1.5, 4], bounds=[(0, 1), *shapes], method="SLSQP") for start in (0.1, 0.8)),
        key=lambda fit: fit.fun,
    )
    share = best.x[0] * counts.sum() / scale / widths.sum() / len(ranks)
    return float(min(share, 1)), float(chdtrc(1, 2 * max(null.fun - best.fun, 0)) / 2)


def _nearest_other(fits: Fits, rows: Ints) -> Floats:
    """For each of `rows`, the squared distance to the best label on another of them."""
    squares, nearest = Neighbours(fits.labels[rows]).nearest(fits.expected[rows], 2)
    return np.where(nearest[:, 0] == np.arange(len(rows)), squares[:, 1], squares[:, 0])


def _exchange_p(fits: Fits, ranks: Floats, rng: np.random.Generator) -> float:
    """The p-value of the worst-fitting rows finding such good labels among each other's by chance."""
    count, squares = len(ranks), fits.squares
    misfit = squares > 4 * np.median(squares)
    order = np.lexsort((squares, ranks, misfit))[::-1][: misfit.sum()]
    doubtful = (misfit & (ranks > 5 / count)).sum()
    sizes, least = [size for size in (2, 4, 8, 16, 32, 64) if size < 2 * doubtful and doubtful > 1], 1.0
    for size in sizes:
        rows = order[:size]
        nearest = _nearest_other(fits, rows)
        rank = _fine_ranks(fits, rows, nearest, rng)
        # Rows that rank badly lie where labels are dense, which doubles the chance of a near one. And they come in
        # episodes of like rows, so another's label counts only if it fits as a sound one does.
        chance = 1 - np.clip(1 - 2 * rank, 0, 1) ** (len(rows) - 1)
        chance[nearest > np.minimum(squares[rows] / 4, np.quantile(squares, 0.9))] = 1
        tails = bdtrc(np.arange(len(rows)), len(rows), np.sort(chance))[1:]
        least = min(least, tails.min() * min(len(tails), 4))
    return least * max(len(sizes), 1)


def _fine_ranks(fits: Fits, rows: Ints, squares: Floats, rng: np.random.Generator) -> Floats:
    """Ranks that go below one label in all. Inside the five nearest, they shrink with the area, down to the noise's."""
    others = fits.labels[sample_rows(len(fits.labels), 20_000, rng)]
    fifth = Neighbours(others).nearest(fits.expected[rows], 5)[0][:, -1] + 1e-300
    near = np.maximum(squares, max(np.median(fits.squares), 1))
    fine = 5 / len(others) * (near / fifth) ** (min(others.shape[1], 2) / 2)
    counted = fits.ranks(rows, near, rng) + 0.5 / len(others)
    return np.where(counted < 2 / len(others), np.minimum(fine, counted), counted)


def _wrong_in_one_column(fits: Fits, ranks: Floats, rng: np.random.Generator) -> bool:
    """Whether the labels that fit worst are mostly right but for one cell, as a label from another row wouldn't be."""
    worst, rows = np.flatnonzero(ranks > 0.45), sample_rows(len(ranks), 2000, rng)
    if fits.labels.shape[1] < 2 or not len(worst):
        return False
    strangers = fits.labels[rng.permutation(rows)] - fits.expected[rows]
    sizes = np.square(strangers).sum(axis=1)
    residuals = (
        fits.labels[worst] - fits.expected[worst],
        fits.labels[rows] - fits.expected[rows],
        strangers[sizes >= np.median(sizes)],
    )
    seen, sound, shuffled = (np.median(np.sort(np.abs(part @ fits.to_columns))[:, -2]) for part in residuals)
    return bool(shuffled > 3 * sound and seen < 0.6 * sound + 0.4 * shuffled)


def _fit_no_other(fits: Fits, ranks: Floats) -> bool:
    """Whether the labels that fit worst mostly have no home among the other doubtful rows, as outliers don't."""
    squares = fits.squares
    doubtful = np.flatnonzero(squares >= np.quantile(squares, 0.9))
    worst = doubtful[ranks[doubtful] > 0.3][:2000]
    if len(worst) < 2:
        return True
    reach = np.quantile(squares[ranks <= 0.3], 0.85)
    nearest = Neighbours(fits.expected[doubtful[(ranks[doubtful] > 0.3) | (squares[doubtful] > 3 * reach)]]).nearest(
        fits.labels[worst], 1
    )[0]
    return bool((nearest <= reach).mean() < 0.4)


def _have_twins(features: Floats, labels: Floats, rate: float, rng: np.random.Generator) -> bool:
    features, labels = completed(features), completed(labels)
    scale = robust_scale(features[:20_000])
    asked = np.zeros(len(features), bool)
    asked[sample_rows(len(features), 20_000, rng)] = True
    for _, matrix, offset in corresponding_maps(features, labels)[::2]:
        twins = find_twins(features / scale, (labels @ matrix.T + offset) / scale, asked, rng)
        if twins.excess > 0.3 and chdtrc(1, max(twins.surprise, 0) ** 2) < rate:
            return True
    return False


def _is_sorted(labels: Floats) -> bool:
    columns = (column[~np.isnan(column)] for column in labels.T)
    return any(
        len(np.unique(column)) > 2 and abs(spearmanr(column, np.arange(len(column)))[0]) > 0.98 for column in columns
    )
