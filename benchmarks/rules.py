"""Learning a table's rules, and checks with no column names: python -m benchmarks.rules [case ...]"""

import numpy as np
import pandas as pd

import ebops
from benchmarks.measuring import main, timed
from benchmarks.orders import flights


def _best_of(runs, function, *arguments, **options):
    """The first run also loads the compiled kernels."""
    return min((timed(function, *arguments, **options) for _ in range(runs)), key=lambda run: run[1])


def beside_desbordante():
    """Its approximate dependencies from up to two columns. Install it by hand, since its licence is the AGPL."""
    import desbordante

    def peer():
        pyro = desbordante.afd.algorithms.Pyro()
        pyro.load_data(table=table)
        pyro.execute(error=0.001, max_lhs=2)
        return pyro.get_fds()

    table = flights(50_000)
    (rules, ours), (listed, theirs) = _best_of(2, ebops.rules, table), _best_of(2, peer)
    return f"{ours:.2f} s, {len(rules)} rules; Desbordante {theirs:.1f} s, {len(listed)} dependencies"


def growth():
    return ", ".join(
        f"{rows:,} rows {_best_of(2, ebops.rules, flights(rows))[1]:.2f} s" for rows in (10**4, 10**5, 10**6)
    )


def check_2_000_rows():
    table, earlier = flights(4000)[2000:], flights(2000)
    alone, against = (_best_of(5, ebops.check, table, reference=reference)[1] for reference in (None, earlier))
    return f"{alone:.2f} s, {against:.2f} s with a reference"


def check_200_columns():
    """Twenty blocks of ten: classes, numbers that follow from them or from each other, and text."""
    rng, columns = np.random.default_rng(0), {}
    for block in range(20):
        kind, (x, y, z) = rng.integers(30, size=4000), rng.lognormal(3, 1, (3, 4000)).round(2)
        noisy, flag = (x * rng.lognormal(0, 0.2, 4000)).round(1), rng.random(4000) < 0.3
        text = [f"item {number}" for number in rng.permutation(4000)]
        cells = [f"kind {one}" for one in kind], kind * 7 % 11, x, y, (x + y).round(2), z, noisy, flag, text
        columns |= {f"c{block}_{place}": one for place, one in enumerate((*cells, rng.integers(9, size=4000)))}
    table = pd.DataFrame(columns)
    alone, against = (_best_of(2, ebops.check, table[:2000], reference=one)[1] for one in (None, table[2000:]))
    return f"{alone:.1f} s, {against:.1f} s with a reference"


if __name__ == "__main__":
    main(beside_desbordante, growth, check_2_000_rows, check_200_columns)
