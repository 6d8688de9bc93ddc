"""A stretch of labels was pasted a few rows off, over those at one end. It left copies or blanks at the other."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ebops.detection.alarms import Budget
from ebops.faults.damage import Damage, Trial
from ebops.faults.shuffled.causes.base import Inquiry, OrderCause, Rearrangement
from ebops.faults.shuffled.causes.shifts import SHIFT
from ebops.faults.shuffled.lineups import Lineup
from ebops.numerics.arrays import Bools, Floats
from ebops.orders.cross_correlation import NEAR
from ebops.wording import counted, listed

_NO_TRACE = 1e-3  # the chance that the paste left neither copies nor blanks


class PastedStretches(OrderCause[int]):
    """Its detail is the offset."""

    patterns = (SHIFT,)

    def candidates(self, subject: Inquiry, alarm: Budget) -> Iterator[Rearrangement[int]]:
        lineup, scorer, rows = subject.lineup, subject.alignment.scorer, np.arange(subject.lineup.size)
        if not subject.is_one_run or scorer is None:
            return
        offsets = np.array([offset for offset in range(-NEAR, NEAR + 1) if offset])
        gains = scorer(rows, rows[:, None] + offsets) - scorer(rows, rows[:, None])
        sums = np.vstack([0 * offsets, gains.cumsum(axis=0)])
        best = int((sums - np.minimum.accumulate(sums)).max(axis=0).argmax())
        offset, way = int(offsets[best]), int(np.sign(offsets[best]))
        # Read from the end, a paste too high is one too low.
        traces = _traces(lineup, abs(offset), way)
        inside, is_traced = _chance_inside(gains[::way, best], traces, abs(offset))
        if not is_traced or not (run := np.flatnonzero(inside > 0.5)).size or run[0] <= NEAR or run[-1] >= rows[-NEAR]:
            return
        partner, probability = rows.copy(), np.maximum(inside, 1 - inside)
        partner[run], partner[run[-1] + 1 : run[-1] + 1 + abs(offset)] = run + abs(offset), -1
        contents = lineup.contents[::way]
        probability[run[contents[run] == contents[partner[run]]]] = 1
        partner = partner if way > 0 else np.where(partner < 0, -1, rows[-1] - partner)[::-1]
        chosen = Rearrangement.of_all(SHIFT, offset, lineup, partner, probability[::way] * (1 - alarm.rate))
        yield replace(chosen, cost=float(np.log(len(offsets) * len(rows) * max(traces.sum(), 1))))

    def words(self, subject: Inquiry, chosen: Rearrangement[int]) -> str:
        lineup, offset = subject.lineup, chosen.detail
        first, last = (lineup.batch.row_name(lineup.rows[place]) for place in chosen.rows[[0, -1]])
        were = "was" if len(lineup.moved_columns) == 1 else "were"
        return (
            f"From {first} to {last}{lineup.within}, {listed(lineup.moved_columns)} {were} pasted "
            f"{'something like ' * bool(chosen.misfits)}{counted(abs(offset))} too {'low' if offset > 0 else 'high'}"
        )

    def damages(self, trial: Trial) -> Iterator[Damage]:
        def pasted(members: np.ndarray) -> np.ndarray:
            places = np.arange(len(members))
            return members[places - ((3 * places > len(members)) & (3 * places < 2 * len(members)))]

        yield trial.misplaced("a stretch pasted one row too low", trial.within_groups(pasted))


def _traces(lineup: Lineup, distance: int, way: int) -> Bools:
    """The places at which so many labels are blank, or the same as the next so many."""
    contents, present = lineup.contents[::way], lineup.label_series[0].present[::way]
    spare = np.append(contents[:-distance] == contents[distance:], np.zeros(distance, bool)) | ~present
    return np.convolve(spare, np.ones(distance))[distance - 1 :] == distance


def _chance_inside(gain: Floats, traces: Bools, distance: int) -> tuple[Floats, bool]:
    """For each row, over all stretches, each weighed by exp(Σ gain); and whether the likeliest start has a trace."""
    sums = np.append(0, gain.cumsum())
    starts = np.log(traces / max(traces.sum(), 1) + _NO_TRACE / len(traces)) - sums[:-1]
    stops = np.where(np.arange(len(gain)) < len(gain) - distance, sums[1:], -np.inf)
    before, after = np.logaddexp.accumulate(starts), np.logaddexp.accumulate(stops[::-1])[::-1]
    total = np.logaddexp.reduce(starts + after)
    return np.minimum(np.exp(before + after - total), 1), bool(np.exp(starts + after - total)[traces].sum() > 0.5)
