"""The one loop that every expectation-maximisation fit runs in."""

import warnings
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from ebops.errors import ConvergenceWarning

State = TypeVar("State")


def run_em(
    step: Callable[[State], tuple[State, float]], state: State, *, tolerance: float, most_steps: int, name: str | None
) -> tuple[State, float]:
    """Repeat `step`, which returns the next state and a log likelihood, until that changes by under `tolerance`.

    Args:
        name: What is being fitted, for the warning that `most_steps` were not enough. None for a rough fit that is
            meant to stop early, such as one of several starts.
    """
    reached = -np.inf
    for _ in range(most_steps):
        previous, (state, reached) = reached, step(state)
        if abs(reached - previous) < tolerance:
            return state, reached
    if name is not None:
        warnings.warn(f"The fit of {name} did not converge in {most_steps} steps.", ConvergenceWarning, stacklevel=2)
    return state, reached
