"""Rows as the series of their entities."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.swaps.steps import StepModel

_LONGEST_GAP = 7  # usual intervals
_FITTED_STEPS = 4000
_NEWEST_TIMES, _NEWEST_SHARE = 7, 0.25


class Steps(NamedTuple):
    rows: Ints  # in which each ends
    before: Ints
    gaps: Floats  # in usual intervals, and 1 at least

    def among(self, chosen: Bools | Ints | slice) -> "Steps":
        return Steps(self.rows[chosen], self.before[chosen], self.gaps[chosen])


@dataclass(frozen=True, eq=False)
class Panel:
    """The rows to judge are the last in time. Where they precede the trusted ones, `times` run backwards."""

    values: Floats  # (n, d)
    entities: Ints  # −1 for none
    times: Floats
    is_trusted: Bools

    @cached_property
    def steps(self) -> Steps:
        """In the order of time."""
        rows = np.flatnonzero((self.entities >= 0) & ~np.isnan(self.times))
        rows = rows[np.lexsort((self.times[rows], self.entities[rows]))]
        gaps = np.where(np.diff(self.entities[rows]) == 0, np.diff(self.times[rows]), np.nan)
        gaps = gaps / (np.median(gaps[gaps > 0]) if (gaps > 0).any() else np.nan)
        steps = Steps(rows[1:], rows[:-1], np.maximum(gaps, 1)).among((gaps > 0) & (gaps <= _LONGEST_GAP))
        return steps.among(np.argsort(self.times[steps.rows], kind="stable"))

    @cached_property
    def is_new(self) -> Bools:
        """The rows that are not trusted, or if none is, those of the last few times."""
        if self.is_trusted.any():
            return ~self.is_trusted
        times = np.unique(self.times[~np.isnan(self.times)])
        return np.isin(self.times, times[len(times) - min(_NEWEST_TIMES, int(_NEWEST_SHARE * len(times))) :])

    @cached_property
    def earlier(self) -> Steps:
        """The latest steps before the new rows."""
        return self.steps.among(
            np.flatnonzero(~self.is_new[self.steps.rows] & ~self.is_new[self.steps.before])[-_FITTED_STEPS:]
        )

    @cached_property
    def newest(self) -> Steps:
        """The steps into new rows: the first of them and the last, if they are many."""
        new = np.flatnonzero(self.is_new[self.steps.rows])
        return self.steps.among(np.union1d(new[:_FITTED_STEPS], new[-_FITTED_STEPS:]))

    @cached_property
    def model(self) -> StepModel:
        return StepModel.fit(self.values[self.earlier.before], self.values[self.earlier.rows])

    def surprises(self, steps: Steps) -> Floats:
        """(steps, d), and 0 where nothing is known."""
        return np.nan_to_num(
            self.model.surprise(self.values[steps.before], self.values[steps.rows], steps.gaps[:, None])
        )
