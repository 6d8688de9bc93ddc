"""The labels lost rows before a join by position, and which rows can't be told."""

from collections.abc import Iterator

import numpy as np

from ebops.detection.alarms import Budget
from ebops.faults.shuffled.causes.base import Inquiry, OrderCause, Rearrangement
from ebops.faults.shuffled.causes.shifts import SHIFT
from ebops.faults.shuffled.causes.sort_search import sorted_label
from ebops.orders.offsets import Segment
from ebops.orders.tails import has_lost_rows
from ebops.wording import listed


class EmptyEnds(OrderCause[Segment]):
    patterns = (SHIFT,)

    def candidates(self, subject: Inquiry, alarm: Budget) -> Iterator[Rearrangement[Segment]]:
        """One for each segment whose empty tail no other cause accounts for."""
        lineup, covered = subject.lineup, np.zeros(len(subject.lineup.rows), bool)
        covered[subject.explained] = True
        rate = alarm.per(len(lineup.segments) * len(lineup.readings)).rate
        is_sorted = any(segment.surplus < 0 for segment in lineup.segments) and bool(sorted_label(lineup))
        for segment in () if subject.normal else lineup.segments:
            tests = (has_lost_rows(x[1], y[1], segment, rate, is_sorted=is_sorted) for x, y in lineup.readings)
            if not covered[segment.stop - 1] and any(tests):
                rows = segment.start + np.flatnonzero(~covered[segment.start : segment.stop])
                remark = "Which rows those were can't be told, so these were not moved."
                yield Rearrangement.unmoved(SHIFT, segment, rows, remark, least=min(-segment.surplus, len(rows)))

    def words(self, subject: Inquiry, chosen: Rearrangement[Segment]) -> str:
        lineup, segment = subject.lineup, chosen.detail
        columns, within = lineup.moved_columns, lineup.batch.within(lineup.group_at(segment.start))
        tail = "an empty row" if segment.surplus == -1 else f"{-segment.surplus:,} empty rows"
        ends, stops, its = ("ends", "stops", "its") if len(columns) == 1 else ("end", "stop", "their")
        return (
            f"The column{'s' * (len(columns) > 1)} {listed(columns)}{within} {ends} in {tail} and {stops} "
            f"fitting {its} rows before that, as if rows were dropped before a join by position"
        )
