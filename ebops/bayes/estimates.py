"""What every estimator of labels takes and gives."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ebops.numerics.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Observations:
    """What is known of each row. NaN marks an empty cell."""

    features: Floats  # (n, d)
    context: Floats  # (n, p), where p may be 0
    variances: Floats | None = None  # of each feature cell's own error
    exposure: Floats | None = None
    labels: Floats | None = None  # the cells of a partly empty label that are there

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, rows: Ints | Bools | slice) -> "Observations":
        rest = (None if values is None else values[rows] for values in (self.variances, self.exposure, self.labels))
        return Observations(self.features[rows], self.context[rows], *rest)

    def followed_by(self, other: "Observations") -> "Observations":
        both = zip(vars(self).values(), vars(other).values(), strict=True)
        return Observations(*(None if mine is None else np.concatenate([mine, theirs]) for mine, theirs in both))  # type: ignore[arg-type]


def interval_tails(level: float) -> tuple[float, float]:
    """The quantiles at which a central interval ends."""
    return (1 - level) / 2, (1 + level) / 2


class Estimate(NamedTuple):
    """Each label cell's posterior mean, and its central interval."""

    mean: Floats
    low: Floats
    high: Floats

    def mixed(self, other: "Estimate", weight: float) -> "Estimate":
        """Equation 4 of Dytso and Poor: `weight` on this estimate and the rest on `other`."""
        return Estimate(*(weight * mine + (1 - weight) * theirs for mine, theirs in zip(self, other, strict=True)))

    def stretched(self, factor: Floats) -> "Estimate":
        """With each column's interval widened about its middle."""
        more = (factor - 1) * (self.high - self.low) / 2
        return Estimate(self.mean, self.low - more, self.high + more)
