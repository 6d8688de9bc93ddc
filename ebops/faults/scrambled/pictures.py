"""The charts that show values in each other's columns."""

import numpy as np

from ebops.drawing.painter import Painter, Picture
from ebops.drawing.quantities import Quantity
from ebops.faults.scrambled.causes.runs import RUN
from ebops.faults.scrambled.causes.stretches import BLOCK


def swap_pictures(painter: Painter) -> list[Picture]:
    pair, pictures = _swapped_pair(painter), []
    if len(pair) == 2:
        caption = "Each dot is a row. Rows whose values changed places lie apart from the rest, as in a mirror."
        pictures.append(Picture(caption, painter.before_and_after(*pair)))
    if painter.pattern in (BLOCK.name, RUN.name):
        name = pair[0].scale.title
        caption = f"{name} jumps to the other column's level where the stretch begins, and back if it ends."
        pictures.append(Picture(caption, painter.before_and_after(painter.along, pair[0])))
    return pictures


def _swapped_pair(painter: Painter) -> list[Quantity]:
    """The two columns in which most values moved."""
    before, after = painter.frames
    moves = {name: (before[name].astype(str) != after[name].astype(str)).sum() for name in painter.at_fault}
    names = sorted(moves, key=lambda name: -moves[name])[:2]
    names = [*names, *(name for name in painter.run.source.options.swap_columns if name not in names)][:2]
    pair, flagged = painter.quantities(names), painter.marks.rows[painter.rows]
    # A word among numbers, or an empty cell, has no place on an axis.
    if len(pair) == 2 and np.isfinite(pair[0].before + pair[1].before)[flagged].mean() >= 0.5:
        return pair
    return [Quantity.length(name, before, after) for name in names]
