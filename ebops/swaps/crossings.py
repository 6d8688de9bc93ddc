"""Series that cross by nature, and then look exchanged for as long as the other one is on top.

An exchange that lasts for a stretch leaves a seam, where each value continues the other's series. So an entity that
looks exchanged in stretches, and sound in between, with no such step anywhere, has only crossed.
"""

import numpy as np
import pandas as pd

from ebops.numerics.arrays import Bools, Ints
from ebops.swaps.panels import Panel

_SEAM = 3.0  # the log likelihood ratio of a step with the columns exchanged to the step as it stands
_IN_STRETCHES = 0.5  # of an entity's suspects follow another


def have_crossed(panel: Panel, suspects: Bools) -> Bools:
    """Those of the `suspects`, in a panel of two columns."""
    steps, values, size = panel.steps, panel.values, panel.entities.max() + 2
    if not len(panel.earlier.rows) or np.isnan((model := panel.model).spread).any():
        return np.zeros_like(suspects)
    before, after, gaps = values[steps.before], values[steps.rows], steps.gaps[:, None]
    ratios = (model.log_chance(before, after[:, ::-1], gaps) - model.log_chance(before, after, gaps)).sum(axis=1)
    now, then = suspects[steps.rows], suspects[steps.before]
    seams, lasting, turns = (
        np.bincount(panel.entities[steps.rows], counted, size) for counted in (ratios > _SEAM, now & then, now != then)
    )
    is_smooth = (seams == 0) & (turns > 0) & (lasting > _IN_STRETCHES * (lasting + turns / 2))
    return np.asarray(suspects & is_smooth[panel.entities])


def go_on_from_trusted_rows(panel: Panel, suspects: Bools, sources: Ints) -> Bools:
    """Those of the `suspects` that continue a trusted row's series as they stand, and would not after their repair."""
    steps, cleared = panel.steps.among(~panel.is_trusted[panel.steps.rows]), np.zeros_like(suspects)
    if not panel.is_trusted.any() or not len(steps.rows) or not len(panel.earlier.rows):
        return cleared
    before, after, gaps = panel.values[steps.before], panel.values[steps.rows], steps.gaps[:, None]
    mended, model = np.take_along_axis(after, sources[steps.rows], axis=1), panel.model
    ratios = np.nansum(model.log_chance(before, mended, gaps) - model.log_chance(before, after, gaps), axis=1)
    is_vouched = ~suspects[steps.rows] | (ratios < -_SEAM)
    chain = pd.DataFrame({"holds": is_vouched, "is_anchored": panel.is_trusted[steps.before]})
    by_entity = chain.groupby(panel.entities[steps.rows])
    cleared[steps.rows] = by_entity["holds"].cummin() & by_entity["is_anchored"].cummax()
    return cleared & suspects
