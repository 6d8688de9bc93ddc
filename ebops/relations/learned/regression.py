"""A label that is a number: y = centre(x) + spread(x) × z, where z follows the held-out rows' own distribution.

The centre is a stack (Breiman, 1996) of linear fits and boosted trees. An interval takes its ends from the quantiles
of z over every labelled row, as in normalised conformal prediction, so that no trimming can narrow it.
"""

import msgspec
import numpy as np
from msgspec.structs import replace
from scipy.optimize import nnls

from ebops.bayes.estimates import interval_tails
from ebops.columns.support import Support
from ebops.numerics.arrays import Floats, rounding_step
from ebops.numerics.boosting import Trees, boost
from ebops.numerics.threads import map_threads
from ebops.numerics.wild import FarCells
from ebops.relations.learned.inputs import Numbers
from ebops.relations.learned.lines import fit_ridge, predict_lines, robust_weights
from ebops.relations.learned.rows import Rows
from ebops.relations.learned.word_lines import WordLine, lines_for_number

_EXACT = 1e-7  # of the label's spread: a smaller error is rounding in the arithmetic
_QUANTILES = np.linspace(0, 1, 401)
_STACK_TOLERANCE = 0.03  # in mean log error: a member that is sharper than the stack by more is used alone
_SPREAD_POWERS = (0.0, 0.5, 1.0)
_STRONG = 0.5  # a line that leaves less than this share of the variance
_PLENTY = 10_000  # rows, with which one set of trees does as well as a stack of three
_LEAST_WEIGHT = 0.01  # of a member of the stack
_EXACT_TYPICAL_ERROR = 0.02  # of the label's spread: an exact line's geometric mean error is below this
_MOST_ROUNDS = 300  # of boosting for the centre
_LEARNING_RATES = {False: 0.12, True: 0.2}  # without and with plenty of rows, which make longer steps safe
_MOST_SPREAD_ROUNDS = 60
_MOST_TOTAL_WEIGHT = 1.1  # of the stack's members
_SPREAD_OFFSET_QUANTILE = 0.1  # of |centre|, which keeps the spread from vanishing where the centre is near zero
_SUBGROUP_TREES = {"objective": "l2", "learning_rate": 0.5, "min_data_in_leaf": 2, "max_bin": 1023}


class Member(msgspec.Struct, frozen=True, eq=False):
    """A linear fit and the trees that correct it, on the label's standard scale or on its logarithm."""

    line: Floats  # (folds, terms, 1)
    logarithmic: bool = False
    exact: bool = False  # so it also holds for wild values
    trees: Trees = Trees()

    def predict(self, rows: Rows, label: Numbers) -> Floats:
        linear = predict_lines(self.line, rows.exact_design if self.exact else rows.design, rows.folds)[:, 0]
        scores = linear + self.trees.predict(rows.beside(linear), rows.folds)[:, 0] if self.trees.models else linear
        values = np.expm1(np.minimum(scores, 50)) * label.centre / label.scale if self.logarithmic else scores
        return values if self.exact else np.clip(values, *label.reach)


class Spread(msgspec.Struct, frozen=True, eq=False):
    """The mean absolute error: `factor` × (|centre| + `offset`) ^ `power`, corrected by trees, and at least `least`."""

    factor: float
    offset: float
    power: float
    least: float
    trees: Trees = Trees()

    def predict(self, rows: Rows, centre: Floats) -> Floats:
        correction = self.trees.predict(rows.beside(centre), rows.folds)[:, 0] if self.trees.models else 0
        return np.maximum(self.factor * (np.abs(centre) + self.offset) ** self.power * np.exp(correction), self.least)


class Regression(msgspec.Struct, frozen=True, eq=False, tag="regression"):
    label: Numbers
    members: list[Member]
    weights: Floats
    offset: float
    spread: Spread
    quantiles: Floats  # of z
    count: int  # of the rows behind those
    step: float  # the grid that the label's values lie on, or 0
    support: Support
    extrapolation: Member | None = None  # for rows with a wild cell, if the relation holds out there
    words: list[WordLine] = []  # whose scores are further inputs

    def locate(self, rows: Rows) -> tuple[Floats, Floats]:
        """Each row's centre and spread, in the label's own unit."""
        rows = rows.with_scores(self.words)
        stacked = self.weights @ [member.predict(rows, self.label) for member in self.members] + self.offset
        if self.extrapolation and not rows.tame.all():
            stacked = np.where(rows.tame, stacked, self.extrapolation.predict(rows, self.label))
        centre = self.label.centre + self.label.scale * stacked
        return centre, self.spread.predict(rows, centre)

    def estimate(self, rows: Rows, level: float) -> tuple[Floats, Floats, Floats]:
        centre, spread = self.locate(rows)
        # A new row is one more than the held-out ones, and may fall outside them all.
        widened = min(1.0, level * (self.count + 1) / max(self.count - 1, 1))
        low, high = np.interp(interval_tails(widened), _QUANTILES, self.quantiles)
        return self.support.confine(centre, centre + low * spread, centre + high * spread)


def fit_regression(rows: Rows, values: Floats, weights: Floats, far: FarCells, seed: int, *, sharp: bool) -> Regression:
    """Fit `values` (n,). A `sharp` fit prefers a small typical error, as linking needs, to a small squared one.

    `far` marks the rows with a wild cell, which may lie within fences that a subgroup has widened, and the subgroups'
    rows. Those get a member of their own, since their large errors would decide the fit for all the other rows.
    """
    label, step = Numbers.of(values, far.apart & ~far.wild), float(rounding_step(values[:, None])[0])
    target = (values - label.centre) / label.scale
    tame = weights * (rows.tame & ~label.is_wild(target) & ~far.wild)
    tame = tame if tame.sum() >= weights.sum() / 2 else weights
    tame, apart = tame * ~far.apart, tame * far.apart
    tame, apart = (tame, apart) if tame.sum() >= apart.sum() else (tame + apart, 0 * apart)
    resolution = max(step / label.scale / 4, _EXACT)
    rows = rows.with_scores(words := _word_lines(rows, label, target, tame) if rows.texts else [])

    def roughness(predictions: Floats) -> float:
        """The mean log error, which a few misplaced labels can't dominate."""
        return float(np.average(np.log(np.abs(target - predictions) + resolution), weights=tame))

    def squared_error(predictions: Floats) -> float:
        return float(np.average(np.square(target - predictions), weights=tame))

    members = _linear_members(rows, label, target, tame)
    predictions = [member.predict(rows, label) for member in members]
    base = int(np.argmin([(roughness if sharp else squared_error)(guess) for guess in predictions]))
    if np.quantile(np.abs(target - predictions[base])[tame > 0], 0.5 if sharp else 0.99) <= max(
        2 * resolution, 10 * _EXACT
    ):
        members[base] = replace(members[base], exact=roughness(predictions[base]) < np.log(_EXACT_TYPICAL_ERROR))
        predictions[base] = members[base].predict(rows, label)
    if not members[base].exact:
        # One level for all folds. Trees would learn to undo a fold's own, and so miss the mean of them.
        level = Member(np.full((len(members[base].line), 1, 1), np.average(target, weights=tame)))
        starts = [(members[base], False), (level, True), (level, False)]
        for start, randomised in starts[:1] if sharp else starts[2:] if len(target) > _PLENTY else starts:
            members.append(_boosted(start, rows, label, target, tame, seed, randomised=randomised))
    predictions += [member.predict(rows, label) for member in members[len(predictions) :]]
    shares, offset = _stack(np.array(predictions), target, tame)
    sharpest = int(np.argmin([roughness(guess) for guess in predictions]))
    is_sharper = roughness(predictions[sharpest]) < roughness(shares @ predictions + offset) - _STACK_TOLERANCE
    if members[base].exact or (sharp and is_sharper):
        shares, offset = np.eye(len(members))[base if members[base].exact else sharpest], 0.0
    stacked, extrapolation = shares @ predictions + offset, replace(members[base], exact=True)
    if apart.any():
        members.append(_for_subgroups(rows, label, target - stacked, tame, apart, resolution, seed))
        shares, stacked, tame = np.append(shares, 1), stacked + members[-1].predict(rows, label), tame + apart
    extrapolated = extrapolation.predict(rows, label)
    holds = _holds_for_wild_cells(rows, target, stacked, extrapolated)
    centre = label.centre + label.scale * np.where(rows.tame | (not holds), stacked, extrapolated)
    spread = _fit_spread(rows, centre, np.abs(values - centre), tame, resolution * label.scale, seed)
    z = (values - centre) / spread.predict(rows, centre)
    quantiles = np.quantile(z, _QUANTILES, weights=weights, method="inverted_cdf")
    used = [member for member, share in zip(members, shares, strict=True) if share]
    return Regression(
        label,
        used,
        shares[shares > 0],
        offset,
        spread,
        quantiles,
        round(weights.sum()),
        step,
        Support.of(values),
        extrapolation if holds else None,
        words,
    )


def _word_lines(rows: Rows, label: Numbers, target: Floats, weights: Floats) -> list[WordLine]:
    """For what a line on the other inputs leaves of the label, and for a positive label also of its logarithm."""
    lines = []
    for logarithmic in (False, True)[: 1 + (label.least > 0)]:
        design = rows.design if logarithmic else rows.design[:, : rows.plain_terms]
        scaled = _on_scale(target, label, logarithmic=logarithmic)[:, None]
        left = scaled - predict_lines(fit_ridge(design, scaled, weights, rows.folds), design, rows.folds)
        lines += lines_for_number(rows.texts, left[:, 0], weights)
    return lines


def _for_subgroups(
    rows: Rows, label: Numbers, errors: Floats, rest: Floats, apart: Floats, resolution: float, seed: int
) -> Member:
    """A line or trees for the stack's `errors` in the rows that weigh `apart`, and for zero in the `rest`.

    The one wins whose mean log errors in the two parts have the smaller sum.
    """
    wanted, weights = errors * (apart > 0), rest + apart
    line = fit_ridge(rows.design[:, : rows.plain_terms], wanted[:, None], weights, rows.folds)
    zero = np.zeros(len(wanted))
    trees = boost(rows.examples(zero, weights, seed), wanted, zero, _MOST_ROUNDS, **_SUBGROUP_TREES)

    def loss(member: Member) -> float:
        left = np.log(np.abs(errors - member.predict(rows, label)) + resolution)
        return float(np.average(left, weights=rest) + np.average(left, weights=apart))

    return min(Member(line), Member(0 * line[:, :1], trees=trees), key=loss)


def _holds_for_wild_cells(rows: Rows, target: Floats, stacked: Floats, extrapolated: Floats) -> bool:
    """Whether a wild input is a giant, such as a capital among towns, and not a sentinel.

    The rows that have one decide. Sentinels seldom spare every labelled row, so without any a strong line holds.
    """
    if rows.tame.all():
        return bool(np.mean(np.square(target - extrapolated)) < _STRONG * target.var())
    return bool(np.median((np.abs(target - extrapolated) - np.abs(target - stacked))[~rows.tame]) < 0)


def _on_scale(target: Floats, label: Numbers, *, logarithmic: bool) -> Floats:
    if not logarithmic:
        return target
    return np.log(np.maximum(1 + target * label.scale / label.centre, label.least / label.centre))


def _linear_members(rows: Rows, label: Numbers, target: Floats, weights: Floats) -> list[Member]:
    """Least squares and a robust fit; and for a positive label the same on logarithms, which finds products."""

    def fit(logarithmic: bool) -> list[Member]:
        design = rows.design if logarithmic else rows.design[:, : rows.plain_terms]
        scaled = _on_scale(target, label, logarithmic=logarithmic)
        trusts = weights, robust_weights(design, scaled, weights)
        return [Member(fit_ridge(design, scaled[:, None], trust, rows.folds), logarithmic) for trust in trusts]

    return [member for pair in map_threads(fit, (False, True)[: 1 + (label.least > 0)]) for member in pair]


def _boosted(
    start: Member, rows: Rows, label: Numbers, target: Floats, weights: Floats, seed: int, *, randomised: bool
) -> Member:
    linear = predict_lines(start.line, rows.design, rows.folds)[:, 0]
    settings = {"extra_trees": True, "min_data_in_leaf": 2, "num_leaves": 63, "max_bin": 1023} if randomised else {}
    scaled = _on_scale(target, label, logarithmic=start.logarithmic)
    examples = rows.examples(linear, weights, seed)
    rate = _LEARNING_RATES[len(target) > _PLENTY]
    return replace(
        start, trees=boost(examples, scaled, linear, _MOST_ROUNDS, objective="l2", learning_rate=rate, **settings)
    )


def _stack(predictions: Floats, target: Floats, weights: Floats) -> tuple[Floats, float]:
    """Non-negative shares of the members, and a constant, that give the least held-out squared error."""
    means, level, root = predictions @ weights / weights.sum(), np.average(target, weights=weights), np.sqrt(weights)
    members, wanted = (predictions.T - means) * root[:, None], (target - level) * root
    shares = nnls(members * (nnls(members, wanted)[0] >= _LEAST_WEIGHT), wanted)[0]
    shares[0] = shares[0] if shares.any() else _LEAST_WEIGHT
    # Shares that add up to more than 1 stretch the members, which held-out noise alone can ask for.
    shares /= max(shares.sum() / _MOST_TOTAL_WEIGHT, 1)
    return shares, float(level - shares @ means)


def _fit_spread(rows: Rows, centre: Floats, errors: Floats, weights: Floats, least: float, seed: int) -> Spread:
    """Maximum likelihood for errors that are exponential about the spread."""
    errors, offset = np.maximum(errors, least), float(np.quantile(np.abs(centre), _SPREAD_OFFSET_QUANTILE)) + least
    shapes = [(np.abs(centre) + offset) ** power for power in _SPREAD_POWERS]
    factors = [float(np.average(errors / shape, weights=weights)) for shape in shapes]
    best = np.argmin([weights @ np.log(factor * shape) for factor, shape in zip(factors, shapes, strict=True)])
    relative, start = errors / (factors[best] * shapes[best]), np.zeros(len(errors))
    settings = {
        "objective": "gamma",
        "learning_rate": 0.2,
        "num_leaves": 6,
        "min_data_in_leaf": 20,
        "max_delta_step": 2,
    }
    trees = boost(rows.examples(centre, weights, seed), relative, start, _MOST_SPREAD_ROUNDS, **settings)
    return Spread(factors[best], offset, _SPREAD_POWERS[best], least, trees)
