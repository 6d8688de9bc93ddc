"""Ridge regressions, one for each fold. Trees can't extrapolate or add up a total exactly, and these can."""

import numpy as np

from ebops.numerics.arrays import Floats, Ints

_PENALTIES = np.array([1e-11, 1e-5, 1e-3, 0.01, 0.03, 0.1, 0.3, 1, 3, 30])  # for each row, on standardised terms
_REWEIGHTINGS = 10
_REWEIGHTED_ROWS = 4000
_CAUCHY_WIDTH = 2.0  # in median absolute residuals


def fit_ridge(design: Floats, targets: Floats, weights: Floats, folds: Ints) -> Floats:
    """Coefficients (folds, p, e) for a `design` (n, p) whose first term is constant, and `targets` (n, e).

    Each fold's are (XᵀWX + λI)⁻¹ XᵀWy without that fold, under the λ of least held-out squared error.
    """
    centre = weights @ design[:, 1:] / weights.sum()
    terms = design[:, 1:] - centre
    spread = np.sqrt(weights @ np.square(terms) / weights.sum())
    spread[spread < 1e-9] = np.inf
    terms /= spread
    parts = [_moments(terms[rows], targets[rows], weights[rows]) for rows in _members(folds)]
    totals = [np.sum(moments, axis=0) for moments in zip(*parts, strict=True)]
    slopes, intercepts, errors = [], [], np.zeros(len(_PENALTIES))
    for rows, part in zip(_members(folds), parts, strict=True):
        mass, x_sum, y_sum, gram, cross = (total - own for total, own in zip(totals, part, strict=True))
        x_mean, y_mean = x_sum / max(mass, 1e-300), y_sum / max(mass, 1e-300)
        values, vectors = np.linalg.eigh(gram - np.outer(x_sum, x_mean))
        gains = 1 / (np.maximum(values, 0) + _PENALTIES[:, None] * max(mass, 1e-300))
        slopes.append(vectors @ (gains[..., None] * (vectors.T @ (cross - np.outer(x_sum, y_mean)))))
        intercepts.append(y_mean - x_mean @ slopes[-1])
        residuals = targets[rows] - terms[rows] @ slopes[-1] - intercepts[-1][:, None]
        errors += np.square(residuals).sum(axis=2) @ weights[rows]
    best = errors.argmin()
    chosen = np.array(slopes)[:, best] / spread[:, None]
    return np.concatenate([(np.array(intercepts)[:, best] - centre @ chosen)[:, None], chosen], axis=1)


def robust_weights(design: Floats, target: Floats, weights: Floats) -> Floats:
    """Cauchy's weights 1 / (1 + (r / 2m)²) at the end of iteratively reweighted least squares, with m = median |r|."""
    some = slice(None, None, -(-len(target) // _REWEIGHTED_ROWS))
    terms, values, robust = np.ascontiguousarray(design[some]), target[some], weights[some]
    for _ in range(_REWEIGHTINGS):
        rooted = terms * np.sqrt(robust)[:, None]
        gram = rooted.T @ rooted
        coefficients = np.linalg.solve(gram + np.diag(1e-10 * np.diag(gram) + 1e-9), (robust * values) @ terms)
        robust = weights[some] * _cauchy(values - terms @ coefficients)
    return weights * _cauchy(target - design @ coefficients)


def _cauchy(residuals: Floats) -> Floats:
    return 1 / (1 + np.square(residuals / (_CAUCHY_WIDTH * np.median(np.abs(residuals)) + 1e-9)))


def predict_lines(coefficients: Floats, design: Floats, folds: Ints) -> Floats:
    """Each row under its fold's coefficients, or under their mean if its fold is −1."""
    predictions = np.empty((len(design), coefficients.shape[2]))
    for fold, own in enumerate([coefficients.mean(axis=0), *coefficients], -1):
        if (rows := folds == fold).any():
            predictions[rows] = (design[:, : len(own)] @ own)[rows]
    return predictions


def _members(folds: Ints) -> list[Ints]:
    return [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]


def _moments(terms: Floats, targets: Floats, weights: Floats) -> tuple[Floats, ...]:
    weighted = terms.T * weights
    return weights.sum(), weighted.sum(axis=1), weights @ targets, weighted @ terms, weighted @ targets
