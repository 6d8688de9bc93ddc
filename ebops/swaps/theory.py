"""How hard unscrambling is, after Parise, Smyth and Kirshner."""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from ebops.errors import InputError
from ebops.numerics.mixtures import fit_mixture, normalise


def swap_error(mean_gap: float, variance: float, covariance: float = 0.0) -> float:
    """E_P* for two Gaussian columns of equal variance, swapped half the time: the paper's two closed forms."""
    if not -variance < covariance < variance:
        raise InputError("The covariance must lie strictly between −variance and variance.")
    return float(ndtr(-abs(mean_gap) / np.sqrt(2 * (variance - covariance))))


def column_overlap_error(values: ArrayLike, seed: int = 0) -> float:
    """E_C*: the least error in telling which column a lone value came from, estimated from sound rows (n, d)."""
    columns = [column[~np.isnan(column), None] for column in np.asarray(values, float).T]
    if len(columns) < 2 or min(map(np.size, columns)) < 2:
        raise InputError("column_overlap_error needs at least two columns with two values each.")
    densities = [fit_mixture(column, np.random.default_rng(seed)) for column in columns]
    shares = (normalise(np.array([density.log_density(column) for density in densities]))[0] for column in columns)
    return float(np.mean([1 - share.max(axis=0).mean() for share in shares]))


def key_indices(permutations: Sequence[Sequence[Hashable]]) -> list[int]:
    """The positions, counted from 0, at which the permutations hold every column once.

    If there is one and the permutations are equally likely, then E_P* ≤ E_C*.
    """
    places = zip(*permutations, strict=True)
    return [index for index, held in enumerate(places) if len(held) == len(set(held)) == len(permutations[0])]
