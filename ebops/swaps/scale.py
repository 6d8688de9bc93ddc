"""A scale on which skewed columns are easier to model. All columns share it, so it changes no scramble's odds."""

import msgspec
import numpy as np

from ebops.numerics.arrays import Floats, has_all


class Scale(msgspec.Struct, frozen=True):
    """Logarithmic farther than `width` from `origin`, or plain if that is 0."""

    origin: float = 0.0
    width: float = 0.0

    @classmethod
    def of(cls, values: Floats) -> "Scale":
        """The logarithmic scale if it clearly lessens the skew. Sorting each row blinds the choice to scrambles."""
        values = np.sort(values[has_all(values)], axis=1)
        if len(values) < 30:
            return cls()
        origin = np.quantile(values, 0.01)
        above = values[values > origin]
        bent = cls(float(origin), float(np.quantile(above, 0.08) - origin) if len(above) else 0.0)
        marks = np.quantile(values, [0.05, 0.5, 0.95], axis=0)
        return bent if _skew(marks) > max(0.4, _skew(bent(marks)) + 0.2) else cls()

    def __call__(self, values: Floats) -> Floats:
        return np.arcsinh((values - self.origin) / self.width) if self.width else values


def _skew(marks: Floats) -> float:
    low, middle, high = marks
    return float(np.abs((high + low - 2 * middle) / np.maximum(high - low, 1e-300)).mean())
