"""A scale on which skewed columns are easier to model. All columns share it, so it changes no scramble's odds."""

import msgspec
import numpy as np

from ebops.numerics.arrays import Floats


class Scale(msgspec.Struct, frozen=True):
    """Logarithmic farther than `width` from `origin`, or plain if that is 0."""

    origin: float = 0.0
    width: float = 0.0

    def __call__(self, values: Floats) -> Floats:
        return np.arcsinh((values - self.origin) / self.width) if self.width else values
