"""Two columns of few classes changed places in some rows, as often for one pair of classes as for another."""

from collections.abc import Iterator

import numpy as np

from ebops.detection.alarms import Budget
from ebops.faults.damage import Damage, Trial
from ebops.faults.scrambled.causes.base import Inquiry, Placed, Scrambles
from ebops.faults.scrambled.causes.swaps import Swaps
from ebops.faults.scrambled.fitting import beside
from ebops.numerics.arrays import Ints
from ebops.swaps.mirrors import find_mirrored, testable_exchanges
from ebops.swaps.permutations import undoings
from ebops.swaps.rows import Cells


class Mirrors(Swaps):
    """To the user these are swaps like any others. Only their proof differs."""

    def has_own_test(self, subject: Inquiry) -> bool:
        return len(_exchanges(subject)) > 0

    def candidates(self, subject: Inquiry, alarm: Budget) -> Iterator[Placed]:
        batch, rows, exchanges = subject.batch, subject.rows, _exchanges(subject)
        if not len(exchanges):
            return
        reference = batch.table[:0] if batch.reference is None else batch.reference
        trusted = Cells.read(reference, batch.options.swap_columns)
        rows = beside(rows, batch.group_numbers[:, None].astype(float))
        for seen in find_mirrored(rows, trusted, exchanges, batch.rng()):
            if seen.log_bayes > -np.log(alarm.per(len(exchanges)).rate):
                yield Placed(seen.source[None], seen.rows, np.arange(len(batch)), seen.probability, place="")

    def explained(self, chosen: Scrambles) -> int:
        return sum(len(one.rows) for one in chosen.placed)

    def damages(self, trial: Trial) -> Iterator[Damage]:
        return iter(())


def _exchanges(subject: Inquiry) -> Ints:
    options = subject.batch.options
    return testable_exchanges(subject.rows.cells, undoings(options.swap_columns, options.permutations))
