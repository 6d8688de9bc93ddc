"""Timing and memory. Each case runs in a process of its own, so that its peak memory is its own."""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor


def timed(function, *arguments, **options):
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def peak_gigabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def main(*cases):
    """Run the cases named on the command line, or all of them."""
    for case in cases:
        if case.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                print(f"{case.__name__}: {pool.submit(case).result()}", flush=True)
