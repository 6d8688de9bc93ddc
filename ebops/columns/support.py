"""The values that a column of numbers can take, so that no estimate is a negative amount or half a count."""

import msgspec
import numpy as np

from ebops.numerics.arrays import Floats

_FEWEST_VALUES = 20  # to believe that a sign or a precision is the column's own
_MOST_DECIMALS = 6
_SLACK = 0.15  # of a step: where errors tie, an interval ends on a possible value, give or take the fit's own error
_PROBED_VALUES = 20_000


class Support(msgspec.Struct, frozen=True):
    least: float | None = None
    most: float | None = None
    decimals: int | None = None

    @classmethod
    def of(cls, values: Floats) -> "Support":
        """A column keeps its sign, a share stays within 0 and 1, and both keep their number of decimals."""
        values = values[~np.isnan(values)]
        if len(values) < _FEWEST_VALUES:
            return cls()
        least = 0.0 if values.min() >= 0 else None
        most = 0.0 if values.max() <= 0 else 1.0 if least == 0 and 0.5 < values.max() <= 1 else None
        some = values[:: max(1, len(values) // _PROBED_VALUES)]
        fitting = (places for places in range(_MOST_DECIMALS + 1) if (np.round(some, places) == some).all())
        return cls(least, most, next(fitting, None))

    def confine(self, value: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats, Floats]:
        """The nearest possible value, and the possible values within its interval, which always holds it."""
        if self.decimals is not None:
            unit = 10.0**self.decimals
            low, high = np.ceil(low * unit - _SLACK) / unit, np.floor(high * unit + _SLACK) / unit
            value = np.round(value, self.decimals)
        limits = -np.inf if self.least is None else self.least, np.inf if self.most is None else self.most
        value, low, high = (np.clip(part, *limits) + 0.0 for part in (value, low, high))
        return value, np.minimum(low, value), np.maximum(high, value)
