"""How common each scramble is, given every row's density under each."""

import numpy as np

from ebops.numerics.arrays import Floats

_NONE_SEEN = 0.02  # rows, shared among the scrambles: a share of exactly 0 could never recover
_MOST_STEPS = 200
_TOLERANCE = 0.002  # relative, or in rows


def class_weights(terms: Floats, scrambles: int, imaginary: Floats | float = 0.0) -> Floats:
    """EM for the classes' shares, given their log densities (classes, n) and the counts of some `imaginary` rows.

    The first `scrambles` classes are the scrambles, from the identity on. Each step sets w ∝ Σᵢ P(class | row i).
    """
    density, classes = np.exp(terms - terms.max(axis=0)), len(terms)
    weights = np.full(classes, 0.1 / classes) + 0.9 * (np.arange(classes) == 0)
    for _ in range(_MOST_STEPS):
        counts = np.maximum(weights * (density @ (1 / (weights @ density))) + imaginary, _NONE_SEEN / scrambles)
        weights, previous = counts / counts.sum(), weights
        if (np.abs(weights - previous) < _TOLERANCE * (weights + 1 / counts.sum())).all():
            break
    return weights
