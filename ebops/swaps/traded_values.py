"""Two entities whose newest values each continue the other's series.

The evidence is the likelihood ratio of the two steps with the values exchanged, in all the columns where that helps.
Half of the prior is on neighbouring rows, and the rest on any two of one time. Where earlier steps show as much, as
those of a ranking do, entities trade values by nature.
"""

from typing import NamedTuple

import numpy as np

from ebops.numerics.arrays import Ints
from ebops.swaps.panels import Panel, Steps
from ebops.swaps.turned_series import SURPRISING

_MOST_STEPS = 200
_USUAL = 3.0  # the most surprise of a step that has been mended


class Trade(NamedTuple):
    rows: Ints  # the two
    before: Ints
    columns: Ints
    log_bayes: float


def find_trade(panel: Panel) -> Trade | None:
    if not len(panel.earlier.rows) or not (found := _likeliest(panel, panel.newest)):
        return None
    natural = _likeliest(panel, panel.earlier)
    return found._replace(log_bayes=found.log_bayes - max(natural.log_bayes if natural else 0, 0))


def _likeliest(panel: Panel, steps: Steps) -> Trade | None:
    surprises = panel.surprises(steps)
    most = surprises.max(axis=1, initial=0)
    chosen = np.argsort(-most, kind="stable")[: min(_MOST_STEPS, (most > SURPRISING).sum())]
    odd, is_odd = steps.among(chosen), surprises[chosen] > SURPRISING
    times = panel.times[odd.rows]
    pairs = np.argwhere(np.triu(times[:, None] == times, 1) & (is_odd @ is_odd.T))
    if not len(pairs):
        return None
    before, after, gaps = panel.values[odd.before[pairs]], panel.values[odd.rows[pairs]], odd.gaps[pairs][:, :, None]
    gains = (panel.model.log_chance(before, after[:, ::-1], gaps) - panel.model.log_chance(before, after, gaps)).sum(
        axis=1
    )
    is_mended = is_odd[pairs].all(axis=1) & (panel.model.surprise(before, after[:, ::-1], gaps) < _USUAL).all(axis=1)
    entities = len(steps.rows) / len(np.unique(panel.times[steps.rows]))
    rivals = np.where(np.abs(np.diff(odd.rows[pairs])[:, 0]) == 1, 2, entities) * len(steps.rows)
    # When many jump at once, as after a change of unit, some two fit each other by chance.
    crowd = (times[:, None] == times).sum(axis=1)[pairs[:, 0]]
    evidence = np.where(is_mended, gains, 0).sum(axis=1) - np.log(rivals * panel.values.shape[1])
    evidence[crowd > max(entities / 4, 2)] = -np.inf
    best = evidence.argmax()
    pair = pairs[best][np.argsort(odd.rows[pairs[best]])]
    return Trade(odd.rows[pair], odd.before[pair], np.flatnonzero(np.asarray(is_mended)[best]), float(evidence[best]))
