"""Run compiled kernels on all cores.

numba's own `parallel=True` uses OpenMP, which kills a forked child, and Airflow forks its tasks. So kernels are
serial, release the GIL, and share a short-lived thread pool.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from ebops.numerics.compiling import njit

Item = TypeVar("Item")
Output = TypeVar("Output")

kernel = njit(cache=True, nogil=True, error_model="numpy")


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


def serial_blas() -> AbstractContextManager[Any]:
    """The matrices here are small, and BLAS's own threads would only compete with the pool."""
    return _controller().limit(limits=1, user_api="blas")


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_threads(function: Callable[[Item], Output], items: Iterable[Item]) -> list[Output]:
    items = list(items)
    if len(items) < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(min(core_count(), len(items))) as pool:
        return list(pool.map(function, items))


def map_blocks(function: Callable[[slice], Output], count: int, size: int) -> list[Output]:
    """Call `function` on each run of `size` positions. The blocks, and so the results, are the same on any machine."""
    return map_threads(function, (slice(start, min(start + size, count)) for start in range(0, count, size)))
