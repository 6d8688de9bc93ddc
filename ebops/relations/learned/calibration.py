"""Weights for scores of classes, which turn them into probabilities: temperature scaling (Guo and others, 2017)."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logit

from ebops.numerics.arrays import Bools, Floats, Ints

_MOST_CELLS = 1_000_000
_FEWEST_ROWS = 4000
_SUREST = 1 - 1e-9
_FIRMNESS = 4.0  # the precision of a normal prior about the curve that changes nothing


def calibrate(parts: list[Floats], shares: Floats, classes: Ints, weights: Floats, most: float) -> Floats:
    """The weights of the scores in `parts`, each (n, classes), that maximise the held-out likelihood."""
    scores, each, weights = np.array(parts), np.arange(len(classes)), weights / weights.sum()

    def loss(blend: Floats) -> tuple[float, Floats]:
        logs = log_softmax(np.log(shares) + np.tensordot(blend, scores, 1), axis=1)
        slopes = np.einsum("nc,pnc->pn", np.exp(logs), scores) - scores[:, each, classes]
        return -weights @ logs[each, classes], slopes @ weights

    return minimize(loss, np.ones(len(parts)), jac=True, bounds=[(0, most)] * len(parts), method="L-BFGS-B").x


def fit_sureness(highest: Floats, is_right: Bools, weights: Floats) -> Floats:
    """a and b in P(the likeliest class is right) = σ(a × logit(its probability) + b), as in Platt (1999)."""
    terms, plain = np.column_stack([_log_odds(highest), np.ones(len(highest))]), np.array([1.0, 0.0])

    def loss(curve: Floats) -> tuple[float, Floats]:
        odds, away = terms @ curve, curve - plain
        value = weights @ (np.logaddexp(0, odds) - is_right * odds) + _FIRMNESS * away @ away / 2
        return value, (weights * (expit(odds) - is_right)) @ terms + _FIRMNESS * away

    return minimize(loss, plain, jac=True, bounds=[(0, None), (None, None)], method="L-BFGS-B").x


def chance_of_being_right(highest: Floats, sureness: Floats) -> Floats:
    return expit(sureness[0] * _log_odds(highest) + sureness[1])


def _log_odds(probabilities: Floats) -> Floats:
    return logit(np.clip(probabilities, 1 - _SUREST, _SUREST))


def affordable_rows(count: int, width: int) -> Ints:
    """As many of `count` rows as a few weights need, where each row has so many scores."""
    return np.linspace(0, count - 1, min(count, max(_FEWEST_ROWS, _MOST_CELLS // width))).astype(np.intp)
