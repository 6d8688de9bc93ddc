"""Whether rows that were judged one by one, and turn out to fill a run, look sound once they are put back.

Each of them fits better for the repair. So do those of a source that has new values in one column, or another unit.
"""

import numpy as np

from ebops.numerics.arrays import Bools, Ints
from ebops.swaps.permutations import as_a_rotation, moved_by
from ebops.swaps.rows import Cells
from ebops.swaps.runs.looks import Looks
from ebops.swaps.runs.seams import Seams, keep_their_scale, misfit

_SHORTEST = 16  # distinct rows
_DENSE = 0.7  # of the run's rows are suspects


def unsound_run(cells: Cells, suspects: Bools, sources: Ints) -> slice | None:
    """For rows in their order, each with its repair: the run with most of the `suspects`, if it stays unlike the rest.

    It must be unlike its neighbours, which allows for drift, and unlike any rows, which allows for a sort that has
    gathered scattered ones.
    """
    if not suspects.any():
        return None
    kinds, counts = np.unique(sources[suspects], axis=0, return_counts=True)
    source = kinds[counts.argmax()]
    suspects = suspects & (sources == source).all(axis=1)
    sums = np.append(0, np.cumsum(suspects - _DENSE))
    stop = int((sums - np.minimum.accumulate(sums)).argmax())
    start, count = int(sums[: stop + 1].argmin()), len(suspects)
    distinct = len(np.unique(cells[start:stop].row_hashes()))
    if min(distinct, count - stop + start) < _SHORTEST or 2 * suspects[start:stop].sum() <= suspects.sum():
        return None
    columns = np.flatnonzero(moved_by(source))
    looks, turn = Looks.of(cells[:, columns]), np.searchsorted(columns, as_a_rotation(source)[columns])
    rng, rest = np.random.default_rng(0), np.r_[:start, stop:count]
    anyhow = looks[np.append(rng.permutation(rest), start + rng.permutation(stop - start))]
    for rows, seams in ((looks, Seams(start, stop, count)), (anyhow, Seams(len(rest), count, count))):
        if not any(seams.windows()):
            return None
        mended = rows.put_back(turn, slice(seams.start, seams.stop))
        if (misfit(rows, mended, seams).fits() & keep_their_scale(mended, seams))[source[columns] >= 0].all():
            return None
    return slice(start, stop)
