"""Values changed places within single rows, by any of the permutations."""

from collections.abc import Iterator

import numpy as np

from ebops.detection.alarms import Budget
from ebops.faults.cause import WHOLE_BATCH
from ebops.faults.damage import Damage, Trial
from ebops.faults.scrambled.causes.base import Inquiry, Rearrangement, ScrambleCause, Scrambles, exchanged
from ebops.swaps.permutations import is_slide, undoings

_NEARLY_ALL = 0.9
_REHEARSED_SHARE = 0.03


class Swaps(ScrambleCause):
    def candidates(self, subject: Inquiry, alarm: Budget) -> Iterator[Rearrangement]:
        options = subject.batch.options
        yield Rearrangement(undoings(options.swap_columns, options.permutations))

    def explained(self, chosen: Scrambles) -> int:
        return int((~is_slide(chosen.sources)).sum())

    def pattern(self, chosen: Scrambles) -> str:
        return WHOLE_BATCH.name if chosen.share > _NEARLY_ALL else "random"

    def words(self, subject: Inquiry, chosen: Scrambles) -> str:
        return (
            f"{chosen.about(subject.batch)} have their values of {', '.join(chosen.columns)} in each other's columns."
        )

    def damages(self, trial: Trial) -> Iterator[Damage]:
        """Two of the columns change places in some rows."""
        count, rng = len(trial.table), trial.rng
        rows = rng.choice(count, max(1, round(_REHEARSED_SHARE * count)), replace=False)
        pairs = np.array([rng.choice(len(trial.columns), 2, replace=False) for _ in rows])
        yield trial.damage(f"values swapped in {_REHEARSED_SHARE:.0%} of the rows", exchanged(trial, rows, pairs))
