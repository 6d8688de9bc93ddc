"""Whether the labels that an order gives fit their rows everywhere, and not only on the whole.

An order that is right for half the rows beats the damaged table too. So each row's label is set against those a few
places beside it in that order, which share all that it owes to its key and its position. With scores s, and a share ε
of rows that the relation can't explain, the own label is picked from K with the probability

    p = (1 − ε) exp(β s₀) / Σⱼ exp(β sⱼ) + ε / K.

Where the order is wrong, the K labels are exchangeable, so K p is the row's likelihood ratio for its being right. It is
1 where the labels are alike or the relation is silent. A hidden Markov model with the states "right" and "wrong" adds
these up, along the order and along the rows. It changes state most readily where the key changes.

In a panel, another order of the keys can put a run of labels whole on another key, at the right times. So each label
is also set against those at the same place in other runs of like length.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.numerics.threads import kernel, map_blocks
from ebops.orders.series import spread_rows

Scores = Callable[[Ints, Ints], Floats]  # of n rows, each with s labels, (n, s); NaN where either is empty
Pairs = tuple[Ints, Ints]  # rows, and their labels
StepScores = Callable[[Pairs, Pairs], Scores]  # of the later pairs, by how each differs from its earlier one

_BESIDE = np.array([0, -1, 1, -2, 2, -4, 4])
_SHARPNESSES = np.geomspace(0.1, 3, 8)  # β
_UNEXPLAINED = np.array([0.03, 0.06, 0.12, 0.25, 0.5, 0.75])  # ε
_LENIENCY = 0.5  # of β: in a sound stretch, the relation may be weaker than it is on the whole
_WRONG_STRETCHES = 0.05  # to expect beforehand that start anywhere, and as many that start with a key
_WRONG_RUNS = 1.0  # the same for runs that are alike: it takes evidence to prefer one order of the keys
_LONG_RUN, _LIKE_LENGTH = 30, 0.05
_EXCHANGED_SHARES = np.array([0.01, 0.02, 0.04, 0.08, 0.16, 0.3])
_MOST_FROM_AN_EXCHANGE, _EXCHANGES_PROVEN = 3.0, 4.0  # log odds
_BLOCK = 8192


def chance_wrong(scores: Scores, rows: Ints, labels: Ints, ties: Bools | None, claimed: Bools) -> Floats:
    """For each pair that an order makes, in that order, the chance that it is wrong. Only `claimed` pairs count."""
    count, places = len(rows), np.flatnonzero(claimed)

    def scored(at: Ints) -> Floats:
        return scores(rows[at], labels[(at[:, None] + _BESIDE) % count])

    ratio, sharpness = _ratios(scored, places, count)
    along_rows, by_row = np.empty(count), np.argsort(rows)
    along_rows[by_row] = _smooth(ratio[by_row], _changes(count, None), _WRONG_STRETCHES)
    sampled = places[spread_rows(len(places))]
    sample, following = scored(sampled), scored((sampled + 1) % count)
    gains = (sample[:, 2] + following[:, 1] - sample[:, 0] - following[:, 0])[claimed[(sampled + 1) % count]]
    along_order = _smooth(ratio, _changes(count, ties), _WRONG_STRETCHES)
    return np.maximum(np.maximum(along_order, along_rows), _exchanged_share(sharpness * gains))


def chance_of_another_run(scores_of_steps: StepScores, rows: Ints, labels: Ints, ties: Bools | None) -> Floats:
    """For each pair, the chance that its run of labels belongs to another key. It is 0 unless a run is as long.

    A relation that is fitted to the order learns whatever level each key was given, right or wrong. So the evidence
    is in the steps from one place of a run to the next, taken in pairs that share no row.
    """
    count = len(rows)
    starts = np.arange(count) if ties is None else np.flatnonzero(~ties)
    lengths = np.diff(starts, append=count)
    twins = _twins(lengths)
    has_twin = (twins[:, 1:] >= 0).any(axis=1) & (lengths > 1)
    # A few short runs could prove nothing, and the others hold them in their places.
    has_twin &= (lengths >= _LONG_RUN) | (2 * lengths[has_twin].sum() > count)
    run, wrong = np.repeat(np.arange(len(starts)), lengths), np.zeros(count)
    if not len(tested := np.flatnonzero(has_twin[run])):
        return wrong
    rank = np.arange(count) - starts[run]
    later = np.flatnonzero(rank % 2)
    scores = scores_of_steps((rows[later - 1], labels[later - 1]), (rows[later], labels[later]))

    def scored(places: Ints) -> Floats:
        at = tested[places]
        runs = twins[run[at]]
        is_there = (runs >= 0) & (rank[at, None] < lengths[runs])
        return np.where(is_there, scores(rows[at], labels[(starts[runs] + rank[at, None]) * is_there]), np.nan)

    ratio = _ratios(scored, np.flatnonzero(rank[tested] % 2), len(tested))[0]
    wrong[tested] = _smooth(ratio, _changes(len(tested), rank[tested] > 0), _WRONG_RUNS)
    return wrong


def _twins(lengths: Ints) -> Ints:
    """For each run, itself and then some that come nearest to its length, if they are close. −1 fills the rest."""
    by_length, places = np.argsort(lengths, kind="stable"), np.arange(len(lengths))[:, None] + _BESIDE
    near, twins = by_length[np.clip(places, 0, len(lengths) - 1)], np.empty(places.shape, np.intp)
    gap = np.where((places >= 0) & (places < len(lengths)), np.abs(lengths[near] - lengths[near[:, :1]]), np.inf)
    allowed = np.minimum(gap[:, 1:].min(axis=1, keepdims=True), _LIKE_LENGTH * lengths[near[:, :1]])
    twins[by_length] = np.where(gap <= allowed, near, -1)
    return twins


def _ratios(scored: Callable[[Ints], Floats], places: Ints, count: int) -> tuple[Floats, float]:
    """K p at the `places`, and 1 elsewhere; and β. `scored` gives the own label's score first."""
    sharpness, unexplained = _calibration(scored(places[spread_rows(len(places))]))
    picked = map_blocks(lambda block: _picked(scored(places[block]), _LENIENCY * sharpness), len(places), _BLOCK)
    ratio = np.ones(count)
    ratio[places] = unexplained + (1 - unexplained) * np.concatenate(picked)
    return ratio, sharpness


def _changes(count: int, ties: Bools | None) -> Floats:
    anywhere = np.append(0.5, np.full(count - 1, 1 / count))
    return anywhere if ties is None else np.minimum(anywhere + ~ties / (~ties).sum(), 0.5)


def _calibration(sample: Floats) -> tuple[float, float]:
    """β and ε by maximum likelihood."""
    picked = np.array([_picked(sample, sharpness) for sharpness in _SHARPNESSES])
    likelihood = np.log(_UNEXPLAINED[:, None] + (1 - _UNEXPLAINED[:, None]) * picked[:, None]).sum(axis=2)
    sharpness, unexplained = np.unravel_index(likelihood.argmax(), likelihood.shape)
    return float(_SHARPNESSES[sharpness]), float(_UNEXPLAINED[unexplained])


def _picked(scores: Floats, sharpness: float) -> Floats:
    """K times the own label's probability. An empty label takes no part, and a row whose own is empty says nothing."""
    known = ~np.isnan(scores)
    shares = softmax(np.where(known, sharpness * scores, -1e9), axis=1)
    return np.where(known[:, 0], shares[:, 0] * known.sum(axis=1), 1)


def _exchanged_share(gains: Floats) -> float:
    """The share of the rows that hold their neighbour's label, from what each exchange of neighbours gains.

    A near copy of the true key gives an order that is a little off everywhere, and so in no stretch. The likelihood
    ratio for a share π of exchanged pairs is Π (1 − π + π exp(gain)).
    """
    ratios = np.exp(np.clip(gains[~np.isnan(gains)], -_MOST_FROM_AN_EXCHANGE, _MOST_FROM_AN_EXCHANGE))
    odds = np.log1p(np.outer(_EXCHANGED_SHARES, ratios - 1)).sum(axis=1)
    return float(2 * _EXCHANGED_SHARES[odds.argmax()]) if odds.max() > _EXCHANGES_PROVEN else 0.0


@kernel
def _smooth(ratio: Floats, change: Floats, expected: float) -> Floats:
    """The posterior of "wrong", by the forward–backward algorithm. A wrong stretch ends before i at `change[i]`."""
    wrong, before = np.empty(len(ratio)), 0.0
    for row in range(len(ratio)):
        prior = before * (1 - change[row]) + (1 - before) * expected * change[row]
        before = wrong[row] = prior / (prior + (1 - prior) * ratio[row])
    ahead = 0.5  # the rows to come, given "wrong", as a share of that and the same given "right"
    for row in range(len(ratio) - 1, -1, -1):
        wrong[row] = wrong[row] * ahead / (wrong[row] * ahead + (1 - wrong[row]) * (1 - ahead))
        if_wrong, if_right, start = ahead, (1 - ahead) * ratio[row], expected * change[row]
        from_wrong = if_wrong * (1 - change[row]) + if_right * change[row]
        ahead = from_wrong / (from_wrong + if_wrong * start + if_right * (1 - start))
    return wrong
