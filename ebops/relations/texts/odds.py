"""The odds that a row and a label are of one thing, given how alike they are, and their fit to weighted pairs.

A score s adds up the measures. Things that differ may also look just like copies, at a rate ρ for each true pair, and
more often if their model numbers conflict, as those of a product's variants do. Each table's own look-alikes add a
rate λ. So the odds level off:

    odds = 1 / (exp(−s) + ρ + κ × conflict + λ).

Among all n m pairs, K of which are true, the likelihood ratio is odds × n m / K.
"""

import msgspec
import numpy as np
from msgspec.structs import replace
from scipy.optimize import lsq_linear
from scipy.special import expit

from ebops.numerics.arrays import Floats
from ebops.relations.texts.likeness import USUAL_WEIGHTS, Likeness
from ebops.relations.texts.strangers import LookAlikes

# The offset, the measures, conflict and crowding. A fit to few pairs strays only a little from them.
_USUAL_WEIGHTS = np.array([5.0, *USUAL_WEIGHTS, -2.0, -5.0])
_USUAL_FIELD_WEIGHT = 0.7  # of a pair of number columns' own log ratio, part of which the words have told already
_USUAL_LOG_RATE = -5.0
# The priors' standard deviations: of the offset, of the usual score's slope, and of each standardised input's weight.
_OFFSET_SPREAD, _SLOPE_SPREAD, _WEIGHT_SPREAD, _LOG_RATE_SPREAD = 3.0, 0.3, 0.3, 1.5
_IMAGINARY_LOOK_ALIKES = 0.5
_VARIANTS = 5.0  # for each true pair whose codes conflict
_LONGEST_STEP = 4.0  # in any pair's log odds


class Odds(msgspec.Struct, frozen=True, eq=False):
    weights: Floats  # of `inputs_of`
    log_rate: float  # log ρ
    variants: float  # κ
    look_alikes: LookAlikes | None
    minds_crowding: bool
    log_pairs: float = 0.0  # log (n m / K)

    def log_odds(self, inputs: Floats, likeness: Likeness) -> Floats:
        rate = np.exp(self.log_rate) + self.variants * likeness.conflict
        rate += self.look_alikes.rate(likeness) if self.look_alikes else 0
        return -np.logaddexp(-inputs @ self.weights, np.log(rate))


def inputs_of(likeness: Likeness, crowd: Floats, fields: list[Floats]) -> Floats:
    """What a score is linear in. `fields` are the log ratios of the columns that are compared as numbers."""
    parts = np.ones(len(crowd)), likeness.measures, likeness.conflict, crowd, likeness.columns, *fields
    return np.column_stack(parts)


class Regression:
    """The most probable `Odds` for some pairs, given each one's chance of being true, under normal priors."""

    def __init__(self, likeness: Likeness, crowd: Floats, fields: list[Floats]) -> None:
        self.inputs, self._likeness = inputs_of(likeness, crowd, fields), likeness
        rest = np.zeros(likeness.columns.shape[1]), np.full(len(fields), _USUAL_FIELD_WEIGHT)
        usual = np.concatenate([_USUAL_WEIGHTS, *rest])
        self.usual = Odds(usual, _USUAL_LOG_RATE, 0.0, None, minds_crowding=bool(crowd.any()))
        # Likeness never speaks against a pair, or EM could come to prefer a look-alike to a copy.
        signs, shares = np.sign(np.append(usual, 0)), len(_USUAL_WEIGHTS) + np.arange(likeness.columns.shape[1] // 2)
        signs[0], signs[shares], signs[-1] = 0, 1, -1
        self._bounds = np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)
        # The weights vary along the usual ones, and apart from those by an amount that suits each input's spread.
        spread = np.maximum(self.inputs.std(axis=0), 0.1)
        own = np.diag(_WEIGHT_SPREAD / spread)
        own[0] -= self.inputs.mean(axis=0) * _WEIGHT_SPREAD / spread
        own[0, 0] = _OFFSET_SPREAD
        covariance = own @ own.T + _SLOPE_SPREAD**2 * np.outer(usual, usual)
        self._mean = np.append(usual, _USUAL_LOG_RATE)
        self._precision = np.pad(np.linalg.inv(covariance), (0, 1))
        self._precision[-1, -1] = _LOG_RATE_SPREAD**-2

    def log_odds(self, odds: Odds) -> Floats:
        return odds.log_odds(self.inputs, self._likeness)

    def improved(self, odds: Odds, true: Floats, false: Floats, steps: int = 1) -> Odds:
        """Steps of Fisher's scoring from `odds`, where each pair stands for so many `true` and `false` ones.

        κ is high if true pairs tend to share codes, and near 0 if each table has codes of its own.
        """
        kin, coded = true @ self._likeness.kinship, true @ np.maximum(self._likeness.kinship, self._likeness.conflict)
        odds = replace(odds, variants=_VARIANTS * float(kin / (coded + 1)) ** 2)
        total = true + false
        for _ in range(steps):
            now, score = np.append(odds.weights, odds.log_rate), self.inputs @ odds.weights
            log_odds = self.log_odds(odds)
            slopes = np.column_stack([self.inputs * np.exp(log_odds - score)[:, None], -np.exp(log_odds + now[-1])])
            fitted = expit(log_odds)
            gradient = slopes.T @ (true - total * fitted) - self._precision @ (now - self._mean)
            information = (slopes.T * (total * fitted * (1 - fitted))) @ slopes + self._precision
            gradient[-1] += _IMAGINARY_LOOK_ALIKES
            information[-1, -1] += _IMAGINARY_LOOK_ALIKES
            root, (low, high) = np.linalg.cholesky(information), self._bounds
            step = lsq_linear(root.T, np.linalg.solve(root, gradient), (low - now, high - now), "bvls").x
            now = np.clip(now + step / max(1, np.abs(slopes @ step).max() / _LONGEST_STEP), low, high)
            odds = replace(odds, weights=now[:-1], log_rate=float(now[-1]))
        return odds
