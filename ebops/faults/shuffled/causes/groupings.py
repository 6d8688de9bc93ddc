"""A merge, or a `groupby` that doesn't sort, left the labels grouped by a key in the order of its first appearance."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ebops.detection.alarms import Budget
from ebops.faults.damage import Damage, Trial
from ebops.faults.shuffled.causes.base import Inquiry, OrderCause, Rearrangement
from ebops.faults.shuffled.causes.sorts import REORDERED, name_of, order_words, undone
from ebops.orders.sorts import Sort

_FEWEST_GROUPS, _ROWS_IN_A_GROUP = 3, 5


class Groupings(OrderCause[Sort]):
    """Its orders are sought together with the sorts, which are their closest rivals."""

    patterns = (REORDERED,)

    def candidates(self, subject: Inquiry, alarm: Budget) -> Iterator[Rearrangement[Sort]]:
        if subject.sort and subject.sort.order.kind == "grouped":
            yield undone(subject.lineup, subject.sort)

    def words(self, subject: Inquiry, chosen: Rearrangement[Sort]) -> str:
        words = order_words(subject.lineup, chosen.detail, bool(chosen.misfits))
        name = name_of(chosen.detail.order)
        return words.replace(name, f"{name}, as a merge or a groupby leaves them", 1)

    def damages(self, trial: Trial) -> Iterator[Damage]:
        for name, cells in trial.table.drop(columns=list(trial.columns)).items():
            codes = pd.factorize(cells.astype(str))[0]
            if _FEWEST_GROUPS <= codes.max() + 1 <= len(codes) / _ROWS_IN_A_GROUP and (np.diff(codes) < 0).any():
                yield trial.misplaced(f"rows grouped by a merge on {name}", trial.sorted_by(codes))
                return
