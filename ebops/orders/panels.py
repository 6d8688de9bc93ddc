"""Whether each run of labels that an order gives belongs to its key, and not to another with the same times.

In a panel, another order of the keys can put a run whole on another key, where each label still beats its neighbours.
So the test of `fit` is made again, against the labels at the same place in twins: other runs of like length.
"""

from collections.abc import Callable

import numpy as np

from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.orders.fit import BESIDE, Scores, changes, ratios, smooth
from ebops.orders.series import spread_rows

Pairs = tuple[Ints, Ints]  # rows, and their labels
StepScores = Callable[[Pairs, Pairs], Scores]  # of the later pairs, by how each differs from its earlier one

_WRONG_RUNS = 1.0  # stretches of them to expect beforehand: it takes evidence to prefer one order of the keys
_LONG_RUN, _LIKE_LENGTH, _IN_PACE = 30, 0.05, 0.15
_LEAST_PANEL = 0.25  # of the rows
_ALL_TWINS = 25  # up to so many runs are each set against all others
_MOST_STEPS = 50_000


def chance_of_another_run(scores_of_steps: StepScores, rows: Ints, labels: Ints, ties: Bools | None) -> Floats:
    """For each pair, the chance that its run of labels belongs to another key. It is 0 outside a panel.

    A relation that is fitted to the order learns whatever level each key was given, right or wrong. So the evidence
    is in the steps from one place of a run to the next, taken in pairs that share no row.
    """
    count = len(rows)
    if ties is None:
        return np.zeros(count)
    starts = np.flatnonzero(~ties)
    lengths = np.diff(starts, append=count)
    twins = _twins(lengths)
    run, wrong = np.repeat(np.arange(len(starts)), lengths), np.zeros(count)
    if not len(tested := np.flatnonzero(_is_in_a_panel(rows, starts, lengths, twins)[run])):
        return wrong
    rank = np.arange(count) - starts[run]
    later = np.flatnonzero(rank % 2)
    scores = scores_of_steps((rows[later - 1], labels[later - 1]), (rows[later], labels[later]))

    def scored(places: Ints) -> Floats:
        at = tested[places]
        runs = twins[run[at]]
        is_there = (runs >= 0) & (rank[at, None] < lengths[runs])
        return np.where(is_there, scores(rows[at], labels[(starts[runs] + rank[at, None]) * is_there]), np.nan)

    # A run can beat most twins by its scale alone. So a long one must beat the best of them.
    steps, totals = np.flatnonzero(rank[tested] % 2), np.zeros(twins.shape)
    sampled = steps[spread_rows(len(steps), _MOST_STEPS)]
    sample = scored(sampled)
    np.add.at(totals, run[tested[sampled]], np.nan_to_num(sample - sample[:, :1]))
    best = 1 + np.where(twins >= 0, totals, -np.inf)[:, 1:].argmax(axis=1)
    twins[:, 1:][(lengths >= _LONG_RUN)[:, None] & (np.arange(1, twins.shape[1]) != best[:, None])] = -1
    ratio = ratios(scored, steps, len(tested))
    wrong[tested] = smooth(ratio, changes(len(tested), rank[tested] > 0), _WRONG_RUNS)
    return wrong


def _is_in_a_panel(rows: Ints, starts: Ints, lengths: Ints, twins: Ints) -> Bools:
    """The runs that have the length which holds most rows, or are long and keep pace with a twin through the table.

    Any table has some runs of like length. If their L rows lie at random, they drift about 0.4 √L rows of a run apart.
    """
    has_twin = (twins[:, 1:] >= 0).any(axis=1) & (lengths > 1)
    found = has_twin & (2 * np.bincount(lengths, weights=lengths)[lengths] > len(rows))
    for run in np.flatnonzero(has_twin & ~found & (lengths >= _LONG_RUN)):
        others = twins[run, 1:][twins[run, 1:] >= 0]
        ranks = np.arange(lengths[[run, *others]].min())
        own = rows[starts[run] + ranks]
        apart = np.median(np.abs(rows[starts[others, None] + ranks] - own), axis=1).min()
        found[run] = apart <= np.ptp(own) / len(own) * max(1, _IN_PACE * np.sqrt(len(own)))
    return np.asarray(found & (lengths[found].sum() > _LEAST_PANEL * len(rows)))


def _twins(lengths: Ints) -> Ints:
    """For each run, itself and then some that come nearest to its length, if they are close. −1 fills the rest."""
    by_length, places = np.argsort(lengths, kind="stable"), np.arange(len(lengths))[:, None]
    places = (places + np.arange(len(lengths))) % len(lengths) if len(lengths) <= _ALL_TWINS else places + BESIDE
    near, twins = by_length[np.clip(places, 0, len(lengths) - 1)], np.empty(places.shape, np.intp)
    gap = np.where((places >= 0) & (places < len(lengths)), np.abs(lengths[near] - lengths[near[:, :1]]), np.inf)
    allowed = np.minimum(gap[:, 1:].min(axis=1, keepdims=True, initial=np.inf), _LIKE_LENGTH * lengths[near[:, :1]])
    twins[by_length] = np.where(gap <= allowed, near, -1)
    return twins
