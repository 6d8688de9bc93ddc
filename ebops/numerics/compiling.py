"""numba's compiler, for an install that may have nowhere to keep what it compiles."""

from collections.abc import Callable
from typing import Any

import numba


def njit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit`, which drops `cache` where neither the package's folder nor the user's home can be written."""

    def compiled(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(**options)(function)
        except RuntimeError:
            uncached = {name: value for name, value in options.items() if name != "cache"}
            return numba.njit(**uncached)(function)

    return compiled
