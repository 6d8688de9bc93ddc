"""Runs of rows in which columns are exchanged or rotated, and whether the rows look sound once they are put back.

Three things must hold. The rows lean the other way at the seam, far more sharply than anywhere else in the table. No
column fits its neighbours worse for the repair. And what is left of the seam is a step like those that the table takes
by nature. A run with only the first two is unlike the rest in more than the order of its columns, so it is not sound.

If other steps have an exponential tail whose scale is set by the largest of N, one that is ρ times as large has a
chance of N^(1 − ρ). The evidence is the negative log of that, with N bounded since real tails are heavier. Rows
are mostly appended, so a run that is not the last pays for the places where it could end.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from ebops.columns.reader import WORD
from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.swaps.permutations import SHORTEST_SLIDE, as_a_rotation, is_slide, moved_by
from ebops.swaps.rows import Cells
from ebops.swaps.runs.extent import Extent, extent_of
from ebops.swaps.runs.leanings import leanings
from ebops.swaps.runs.looks import Looks, counts_by_column
from ebops.swaps.runs.screen import Nominee, nominees
from ebops.swaps.runs.seams import (
    LEVELS,
    SWING,
    Misfit,
    Seams,
    evidence_against_a_crossing,
    keep_their_scale,
    misfit,
    prominence,
)

FEWEST_ROWS = 30
_SPREAD_ROWS, _LAST_ROWS = 3000, 500  # of a long table
_MOST_WINDOWS = 12
_FEWEST_NUMBERS, _FEWEST_WORDS = 5, 4  # distinct rows of the run; distinct values outside it
_AS_CLEAR = 0.6  # the run's mean leaning, of that outside
_NEARLY = 0.6  # of a seam's steps may be left, for a run that is not sound to be reported
_NEEDED_MOVE = 5.0  # the prominence of the seam that a column would leave by staying
_WORSE = 0.1  # in usual steps
_STEADY = 0.45  # a column's largest step in level, where 1 is from its lowest values to its highest
_MOST_RIVALLED = 4  # columns
_TOLD_APART = 0.2  # the mean leaning of sound rows
_FOR_A_JUMP = 0.6  # of the evidence needed. The rest is that the jump ends at the gap's mirror image
_SAME_RUN = 0.9  # of their rows
_SAME_FORMS = 0.4  # the share of their cells' forms that two columns have in common
_TOUCHING = 0.2  # the smallest gaps between two columns, of the median one


@dataclass(frozen=True, eq=False)
class Run:
    source: Ints  # (d,): column k takes the value of this column, or none for −1
    chances: Floats  # that each row lies in it
    log_bayes: float
    gain: float  # by how much the repair lessens the steps at its seams
    is_sound: bool  # once it is put back
    could_be_a_mirror: bool  # its columns are of one kind, like a winner's and a loser's, and may turn round by nature
    rival: Ints | None = None  # a longer rotation that may be what happened

    @property
    def inside(self) -> Bools:
        return self.chances > 0.5


def probed_rows(count: int) -> Ints:
    """Rows in order that stand for all. The newest are all among them."""
    last = max(count - _LAST_ROWS, 0)
    return np.append(np.arange(0, last, max(-(-last // _SPREAD_ROWS), 1)), np.arange(last, count))


def find_runs(cells: Cells, needed: float, *, may_slide: bool = True) -> list[Run]:
    """For rows in their order: those with more evidence than `needed`. No column is in two of them."""
    count, probed = len(cells.values), probed_rows(len(cells.values))
    if count < FEWEST_ROWS:
        return []
    probe, found = cells[probed], list[Run]()
    for nominee in nominees(Looks.of(probe)):
        run = _judged(probe, nominee, needed, may_slide)
        if run and len(probed) < count:
            first, last = np.flatnonzero(run.inside)[[0, -1]]
            start, stop = np.append(probed, count)[[first, last + 1]].tolist()
            run = _judged(cells, Nominee(nominee.columns, start, stop), needed, may_slide)
        found += [run] if run else []
    return list(_joined(_without_rivals(found)))


def share_like(run: Run, cells: Cells, trusted: Cells) -> float:
    """Of the trusted rows that lean either way, the share that lean as the run does. NaN if few lean at all."""
    columns = np.flatnonzero(moved_by(run.source))
    outside = np.flatnonzero(~run.inside)
    taught, others = cells[outside[probed_rows(len(outside))]], trusted[probed_rows(len(trusted.values))]
    is_taught = np.arange(len(taught.values) + len(others.values)) < len(taught.values)
    source = np.searchsorted(columns, as_a_rotation(run.source)[columns])
    leaning = leanings(Looks.of(taught.joined(others, axis=0)[:, columns]), source, is_taught)[~is_taught]
    leaning = leaning[np.abs(leaning) > _AS_CLEAR / 2]
    return float((leaning < 0).mean()) if 2 * len(leaning) > len(others.values) else np.nan


def _judged(cells: Cells, nominee: Nominee, needed: float, may_slide: bool) -> Run | None:
    columns, width = np.array(nominee.columns), cells.values.shape[1]
    own, turn = cells[:, columns], np.roll(np.arange(len(columns)), -1)
    looks = Looks.of(own)
    if not (extent := extent_of(looks, turn, nominee.start, nominee.stop)):
        return None
    seams = extent.seams
    ratio, windows = prominence(extent.leaning, seams)
    search = np.log(windows) * (seams.stop < seams.size)
    log_bayes = float((ratio - 1) * np.log(min(windows, _MOST_WINDOWS)) - search)
    if log_bayes <= needed or _is_natural(own, looks, extent):
        return None
    mended = looks.put_back(turn, slice(seams.start, seams.stop))
    if _may_have_crossed(mended, seams, _FOR_A_JUMP * needed + search):
        return None
    if (needs := _needs_to_move(mended, columns, seams)).min() < _NEEDED_MOVE:
        fewer = Nominee(tuple(np.delete(columns, needs.argmin())), seams.start, seams.stop)
        run = _judged(cells, fewer, needed, may_slide)
        if needs.min() < SWING or (run and (run.is_sound or not _is_a_shift(columns))):
            return run
    source, steps = np.arange(width), misfit(looks, mended, seams)
    source[columns] = columns[turn]
    is_kept = columns != (_stray_place(source) if may_slide else -1)
    if not is_kept.all() and _is_at_home(own, turn, int(is_kept.argmin()), seams):
        is_kept[:] = True
    source[columns[~is_kept]] = -1
    if not _unharmed(steps)[is_kept].all():
        return None
    rival, gain = _rival(cells, source, seams), float((steps.standing - steps.mended).sum())
    is_sound = rival is None and bool((steps.fits() & keep_their_scale(mended, seams))[is_kept].all())
    if not is_sound and (seams.stop < seams.size or not steps.fits(_NEARLY)[is_kept].all()):
        return None
    return Run(source, extent.chances, log_bayes, gain, is_sound, _are_of_one_kind(mended), rival)


def _may_have_crossed(mended: Looks, seams: Seams, needed: float) -> bool:
    """Whether a cycle's links show too little of a jump, in forms or in numbers. Any jump shows in two of them."""
    links = (mended[:, np.array([column - 1, column])] for column in range(mended.forms.shape[1]))
    jumps = (np.inf if _differ_in_form(pair) else evidence_against_a_crossing(pair, seams) for pair in links)
    return sum(jumps) < 2 * needed


def _is_natural(cells: Cells, looks: Looks, extent: Extent) -> bool:
    """Whether the seam is one that sorting or a single odd class would make."""
    inside = extent.chances > 0.5
    if -extent.leaning[inside].mean() < _AS_CLEAR * extent.leaning[~inside].mean():
        return True
    outside, run = looks.values[~inside], looks.values[inside]
    # A column that only one kind of row fills, such as a ledger's debit, is the mirror image of the other kind's.
    if any((part == part[0]).all(axis=0).any() for part in (outside, run)) and _has_a_filler(cells[inside]):
        return True
    if (outside == outside[0]).all(axis=0).any() and _are_of_one_kind(looks[~inside]):
        return True
    if any(_is_sorted(numbers) for numbers in cells.numbers.T if np.isfinite(numbers[inside]).any()):
        return True
    distinct = len(np.unique(run[probed_rows(len(run))], axis=0))
    if (cells.forms[inside] >= WORD).any():
        return len(np.unique(outside)) < _FEWEST_WORDS or (distinct == 1 and not inside[-1])
    return distinct < _FEWEST_NUMBERS


def _has_a_filler(cells: Cells) -> bool:
    return cells.values.shape[1] == 2 and bool((np.nan_to_num(cells.values) == 0).all(axis=0).any())


def _is_sorted(numbers: Floats) -> bool:
    steps = np.diff(numbers[~np.isnan(numbers)])
    return 2 * len(steps) > len(numbers) and bool((steps >= 0).all() != (steps <= 0).all())


def _unharmed(steps: Misfit) -> Bools:
    """The columns that the repair does no harm."""
    return np.asarray(((steps.mended - steps.standing) / steps.usual).mean(axis=1) < _WORSE)


def _differ_in_form(looks: Looks) -> bool:
    counts = counts_by_column(looks.forms, int(looks.forms.max()) + 1)
    return bool(counts.min(axis=0).sum() < _SAME_FORMS * len(looks))


def _needs_to_move(mended: Looks, columns: Ints, seams: Seams) -> Floats:
    """For each column of a rotation, the prominence of the seam that would show if it stayed.

    A long shift of neighbouring columns is one mistake, and likelier than the same with a column left out.
    """
    if len(columns) == 2 or (len(columns) > SHORTEST_SLIDE and _is_a_shift(columns)):
        return np.full(len(columns), np.inf)
    rows, turn, ratios = np.arange(seams.size), np.array([1, 0]), list[float]()
    for place in range(len(columns)):
        staying = mended[:, np.array([place - 1, place])].put_back(turn, slice(seams.start, seams.stop))
        ratios.append(prominence(leanings(staying, turn, (rows < seams.start) | (rows >= seams.stop)), seams)[0])
    return np.array(ratios)


def _rival(cells: Cells, source: Ints, seams: Seams) -> Ints | None:
    """The rotation with one more neighbouring column, if that still looks exchanged with one of the mended ones."""
    moved, rows, turn = np.flatnonzero(moved_by(source)), np.arange(seams.size), np.array([1, 0])
    if is_slide(source) or len(moved) > _MOST_RIVALLED:
        return None
    inside, beside = (rows >= seams.start) & (rows < seams.stop), np.setdiff1d([moved - 1, moved + 1], moved)
    for other, column in product(beside[(beside >= 0) & (beside < len(source))], moved):
        pair = cells[:, np.array([column, source[column], other])].arranged(np.where(inside[:, None], [1, 2], [0, 2]))
        leaning = leanings(Looks.of(pair), turn, ~inside)
        if (usual := leaning[~inside].mean()) > _TOLD_APART and leaning[inside].mean() < -usual / 2:
            longer = source.copy()
            longer[[column, other]] = other, source[column]
            return longer
    return None


def _is_a_shift(cycle: Ints) -> bool:
    return bool((np.abs(cycle - np.roll(cycle, 1)) == 1).sum() == len(cycle) - 1)


def _are_of_one_kind(looks: Looks) -> bool:
    """Whether two columns have the same forms and, if they are numbers, ranges that touch."""
    if looks.forms.shape[1] > 2 or _differ_in_form(looks):
        return False
    gaps = np.abs(looks.ranks[:, 0] - looks.ranks[:, 1])
    gaps = gaps[gaps > 0]
    if 2 * len(gaps) < len(looks):
        return True
    low, high = sorted(looks.ranks.T, key=np.nanmedian)
    return bool(np.nanmax(low) >= np.nanmin(high) or np.quantile(gaps, 0.02) < _TOUCHING * np.median(gaps))


def _stray_place(source: Ints) -> int:
    """If it turns the last columns round by one place, the column that gets the value from the other end. Else −1."""
    moved = np.flatnonzero(moved_by(source))
    if len(moved) < SHORTEST_SLIDE or moved[0] != len(source) - len(moved):
        return -1
    if (source[moved[:-1]] == moved[1:]).all():
        return int(moved[-1])
    return int(moved[0]) if (source[moved[1:]] == moved[:-1]).all() else -1


def _is_at_home(cells: Cells, turn: Ints, column: int, seams: Seams) -> bool:
    """Whether the values that a rotation gives this column pass for its own, on the finer scale of that column alone.

    If it swings so widely that any would, they may as well be a new field's, and it is safer left empty.
    """
    sources = np.tile(np.arange(len(turn)), (seams.size, 1))
    sources[seams.start : seams.stop] = turn
    alone = Looks.of(cells.arranged(sources)[:, column : column + 1])
    steps = misfit(alone, alone, seams)
    return bool(steps.fits().all() and steps.usual[0, LEVELS].min() < _STEADY)


def _without_rivals(runs: Sequence[Run]) -> list[Run]:
    """Of those that share a column, a sound one wins, and then the one that gains most."""
    kept = list[Run]()
    for run in sorted(runs, key=lambda run: (not run.is_sound, -run.gain)):
        if not any((moved_by(run.source) & moved_by(other.source)).any() for other in kept):
            kept.append(run)
    return kept


def _joined(runs: Sequence[Run]) -> Iterator[Run]:
    """Those with the same rows are one fault."""
    left = list(runs)
    while left:
        run = left.pop(0)
        for other in list(left):
            if (run.inside & other.inside).sum() >= _SAME_RUN * (run.inside | other.inside).sum():
                left.remove(other)
                run = replace(
                    run,
                    source=np.where(moved_by(other.source), other.source, run.source),
                    chances=np.minimum(run.chances, other.chances),
                    is_sound=run.is_sound and other.is_sound,
                    could_be_a_mirror=run.could_be_a_mirror and other.could_be_a_mirror,
                )
        yield run
