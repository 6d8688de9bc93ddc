"""How a finding tells of columns that are in each other's place beyond a seam."""

from collections.abc import Sequence

import numpy as np

from ebops.batch.batch import Batch
from ebops.faults.scrambled.causes.base import Seamed
from ebops.swaps.permutations import is_slide, moved_by
from ebops.wording import listed

_MOST_MOVES = 4


def seam_in_words(batch: Batch, placed: Sequence[Seamed], step: str) -> str:
    """`step` is what would have done it."""
    (first, *others), names = placed, batch.options.swap_columns
    source = first.sources[0]
    moved = np.flatnonzero(moved_by(source))
    if is_slide(source):
        is_right = source[-1] < 0
        state = (
            f"the rows have their fields from {names[moved[0]]} on one place too far {'right' if is_right else 'left'}"
        )
        deed = "had one more field" if is_right else "lacked a field"
    elif len(moved) == 2:
        state = f"{listed([names[column] for column in moved])} are in each other's place"
        deed = "listed them the other way round"
    else:
        moves = [f"{names[source[column]]} holds {names[column]}" for column in moved]
        is_long = len(moved) > _MOST_MOVES
        state = (
            f"{listed([names[column] for column in moved])} are in each other's places"
            if is_long
            else listed(moves, _MOST_MOVES)
        )
        deed = "listed them in another order"
    more = f" Further runs like it: {len(others):,}." * bool(others)
    return f"{first.place}, {state}, as if {step} {deed}.{first.doubt and ' '}{first.doubt}{more}"
