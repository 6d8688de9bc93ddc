"""Dropped rows, inserted rows and shifts: learn the relation and the offsets in turn, then test each stretch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress, pairwise

import numpy as np

from ebops.numerics.arrays import Bools, Floats, Ints, runs_of
from ebops.numerics.budget import LEAST_PROBABILITY
from ebops.orders.cross_correlation import best_stretch
from ebops.orders.offsets import Path, Segment, decode
from ebops.orders.scores import Scorer
from ebops.orders.series import SAMPLED_ROWS, Series, spread_rows

_ROUNDS = 5
_SETTLED_SHARE = 0.02  # the rounds end when fewer of the rows change their offset
_SUSPICIOUS, _MOST_FROM_A_ROW = 9.0, 3.0  # log odds against a run of rows being in place, before it is decoded
_MOST_SURPRISE = 8.0  # the log odds that empty last rows can add: a footer is empty too
_LEAST_FIT = 0.3  # a shifted stretch fits about as well as the others do. This share of their mean score is asked
_PLACED = 0.95  # the chance of its offset above which a row is clear of a boundary
_WAVERING_TURNS = 2
_SHARP = 0.5  # an offset is settled if those next to it keep less than this share of its correlation
_CLEARLY_IN_PLACE, _CLEARLY_RELATED = 6.0, 100.0  # log odds
_WAVERING_SHARE = 0.3  # of the changes of offset, that undo the one before


@dataclass(frozen=True, eq=False)
class Stretch:
    """Consecutive rows whose labels are proven to be at an offset, which may change along the way."""

    segment: Segment
    start: int
    offset: Ints  # for each row
    partner: Ints  # −1 for a row whose label is gone
    probability: Floats  # that the row's label has the values of that one
    is_placed: Bools  # whether the row is clear of any doubt about where the offset changes
    score: Floats
    unsure: Ints  # rows beside the stretch that may well belong to it
    is_sharp: bool  # whether the offsets next to these are clearly worse
    has_anchor: bool  # whether something shows that the labels don't simply lag by nature

    @property
    def stop(self) -> int:
        return self.start + len(self.offset)

    @property
    def explains_the_end(self) -> bool:
        """Whether it ends with the offset that the empty last rows, or the two tables' lengths, call for."""
        return self.stop == self.segment.stop and self.offset[-1] == self.segment.surplus != 0


@dataclass(frozen=True, eq=False)
class Alignment:
    stretches: list[Stretch]
    strength: float  # the mean log likelihood ratio of a true pair; 0 if the sides show no relation
    is_in_place: bool = False  # whether the sides are clearly related as they stand, from end to end
    scorer: Scorer | None = None


@dataclass(frozen=True, eq=False)
class Search:
    """Two series of innovations, and what is known of them."""

    features: Series
    labels: Series
    segments: Sequence[Segment]
    contents: Callable[[], Ints]  # equal for labels with equal values
    false_alarm_rate: float
    normal: int = 0  # the offset of a sound row
    joins: bool = False  # two tables, so that even the normal offset has to be proven


def segment_of(start: int, rows: Bools, labels: Bools) -> Segment:
    """The segment whose `rows` and `labels` are present or not."""
    ends = [len(side) - int(side[::-1].argmax()) for side in (rows, labels)]
    shorter, surplus = (labels if ends[1] < ends[0] else rows)[: min(ends)], ends[1] - ends[0]
    by_chance = ((~shorter).sum() + 1) / (len(shorter) + 2)
    surprise = _MOST_SURPRISE if len(rows) != len(labels) else -abs(surplus) * np.log(by_chance)
    return Segment(start, start + len(rows), start + len(labels), surplus, min(surprise, _MOST_SURPRISE))


def find_alignment(search: Search) -> Alignment:
    """The stretches whose labels are not at the normal offset. Between two tables, those at any offset."""
    if not search.features.width or not search.labels.width:
        return Alignment([], 0)
    fits = [fit for pairs in _starts(search) if (fit := _learn(search, *pairs))]
    if not fits:
        return Alignment([], 0)
    scorer, paths = max(fits, key=lambda fit: sum(path.score[~path.lost].sum() for path in fit[1].values()))
    is_related = _is_related_in_place(search, scorer, paths)
    stretches = [stretch for part in paths.items() for stretch in _proven(search, scorer, *part, is_related=is_related)]
    strays = search.joins or any((path.lost | (path.offset != search.normal)).any() for path in paths.values())
    in_place = not strays and scorer.strength * min(len(search.features), SAMPLED_ROWS) > _CLEARLY_RELATED
    return Alignment(sorted(stretches, key=lambda stretch: -len(stretch.offset)), scorer.strength, in_place, scorer)


def _starts(search: Search) -> list[tuple[Ints, Ints]]:
    """First guesses at true pairs: the clearest stretch, and the two ends if rows are missing in between."""
    segment, starts = search.segments[0], []
    surplus = segment.surplus if len(search.segments) == 1 else 0
    if best := best_stretch(
        search.features, search.labels, [search.normal, search.normal + surplus], joins=search.joins
    ):
        starts.append((best[0], best[0] + best[1]))
    if surplus and segment.surprise > _MOST_FROM_A_ROW:
        rows = np.arange(segment.stop)
        guess = np.linspace(0, surplus + np.sign(surplus), len(rows), endpoint=False).astype(np.intp)
        starts.append((rows, rows + search.normal + guess))
    return starts


def _learn(search: Search, rows: Ints, partners: Ints) -> tuple[Scorer, dict[Segment, Path]] | None:
    """Hard EM. Segments in which nothing speaks against the normal offset have no path."""
    everyone, fit = np.arange(len(search.features)), None
    known = np.full(len(everyone), -1)
    known[rows] = partners
    changes = {segment: float(abs(segment.surplus)) for segment in search.segments}
    for _ in range(_ROUNDS):
        if not (scorer := Scorer.fit(search.features, search.labels, everyone, known)):
            break
        alarms = _alarms(search, scorer)
        suspicious = np.logical_or.reduceat(alarms, [segment.start for segment in search.segments])
        paths = {
            segment: decode(scorer, segment, search.normal, changes[segment], alarms, search.contents)
            for segment in compress(search.segments, suspicious)
        }
        fit, previous, known = (scorer, paths), known, everyone + search.normal
        for segment, path in paths.items():
            part = slice(segment.start, segment.stop)
            known[part] = np.where(path.lost, -1, everyone[part] + path.offset)
            changes[segment] = max(abs(segment.surplus), np.count_nonzero(np.diff(path.offset[~path.lost])) / 2)
        if (known == everyone + search.normal).all() or (known != previous).mean() < _SETTLED_SHARE:
            break
    return fit


def _alarms(search: Search, scorer: Scorer) -> Bools:
    """The rows that end a run which fits the normal offset badly, by Page's cumulative sum.

    That only saves time, so one short segment is decoded in any case. So are two tables, which have no normal offset.
    """
    rows = np.arange(len(search.features))
    if search.joins or (len(search.segments) == 1 and len(rows) <= SAMPLED_ROWS):
        return np.ones(len(rows), bool)
    against = np.append(0, np.minimum(-scorer(rows, rows[:, None] + search.normal)[:, 0], _MOST_FROM_A_ROW).cumsum())
    return np.asarray((against - np.minimum.accumulate(against))[1:] > _SUSPICIOUS)


def _is_related_in_place(search: Search, scorer: Scorer, paths: dict[Segment, Path]) -> bool:
    """Whether the rows that stay prove the relation by themselves, so that it is no artefact of the search."""
    stays = np.full(len(search.features), not search.joins)
    for segment, path in paths.items():
        stays[segment.start : segment.stop] &= ~path.lost & (path.offset == search.normal)
    rows = np.flatnonzero(stays)
    rows = rows[spread_rows(len(rows))]
    return bool(scorer(rows, rows[:, None] + search.normal).sum() / 2 > -np.log(search.false_alarm_rate))


def _proven(search: Search, scorer: Scorer, segment: Segment, path: Path, *, is_related: bool) -> list[Stretch]:
    """The runs of moved rows that beat both staying in place and following no offset.

    Under either, a product of out-of-fold likelihood ratios exceeds t with a chance of at most 1 / t (Ville's
    inequality). So the threshold is the number of paths that were open, over the false alarm rate.
    """
    rows, moved = np.arange(segment.start, segment.stop), ~path.lost & (search.joins | (path.offset != search.normal))
    if not moved.any():
        return []
    if wavers := not search.joins and _wavers(path.offset[moved]):
        path = _at_median_offsets(path, scorer, rows, moved)
    staying = np.zeros(len(rows)) if search.joins else scorer(rows, rows[:, None] + search.normal)[:, 0]
    partner, stretches = _one_to_one(rows, path, segment), []
    score, in_place = np.where(partner >= 0, path.score, 0), staying[~path.lost & ~moved].sum()
    for start, stop in runs_of(moved):
        part, offsets = slice(start, stop), path.offset[start:stop]
        ends = stop == len(rows) and offsets[-1] == search.normal + segment.surplus and segment.surplus != 0
        steps = np.count_nonzero(np.diff(offsets))
        evidence = score[part].sum() - max(staying[part].sum(), 0)
        # Folds that are fitted on each other share their luck, which doubles what chance can give a lone stretch.
        evidence /= 1 if is_related and (ends or in_place > evidence) else 2
        # Sound tables end in empty rows too, and unrelated ones differ in length. Neither can prove a relation.
        evidence += segment.surprise if is_related and ends else 0
        # Its place and its offset are chosen, unless the empty last rows give the offset or it takes all rows.
        # Between two tables any unbroken path takes them all, so there that says nothing.
        free = 1 if ends or (not search.joins and len(offsets) == len(search.features)) else 2
        choices = free * np.log(len(search.features)) + steps * np.log(len(offsets) / (steps + 1))
        fits = score[part].sum() > _LEAST_FIT * scorer.strength * np.count_nonzero(score[part])
        if not fits or evidence < choices - np.log(search.false_alarm_rate):
            continue
        exact, early, late, unmoved = _correlations(scorer, rows[part], offsets, search.normal)
        if search.joins or ends or unmoved < _SHARP * exact:
            is_sharp = not wavers and (max(early, late) < _SHARP * exact or (ends and not search.joins))
            anchored = in_place > _CLEARLY_IN_PLACE / (1 + ends) or search.joins or (ends and steps > 0)
            numbers = offsets, partner[part], path.probability[part], path.matched[part] >= _PLACED, score[part]
            unsure = rows[_unsure_beside(path, start, stop)]
            stretches.append(Stretch(segment, int(rows[start]), *numbers, unsure, bool(is_sharp), bool(anchored)))
    return stretches if search.joins else _with_rows_astray(stretches, rows, moved | path.lost, search.labels.present)


def _with_rows_astray(stretches: list[Stretch], rows: Ints, is_astray: Bools, present: Bools) -> list[Stretch]:
    """Where the path is lost before a stretch or after it, those rows are in doubt, and all belong to one fault."""
    if not stretches:
        return stretches
    run, stays = np.cumsum(~is_astray), is_astray & present[rows]
    for stretch in stretches:
        taken = np.r_[stretch.start : stretch.stop, stretch.partner[stretch.partner >= 0], stretch.unsure]
        stays[taken - rows[0]] = False
    widened, runs = [], [run[stretch.start - rows[0]] for stretch in stretches]
    anchored = {number for number, stretch in zip(runs, stretches, strict=True) if stretch.has_anchor}
    for number, stretch in zip(runs, stretches, strict=True):
        unsure = np.union1d(stretch.unsure, rows[stays & (run == number)])
        stays &= run != number
        widened.append(replace(stretch, unsure=unsure, has_anchor=number in anchored))
    return widened


def _wavers(offsets: Ints) -> bool:
    """Whether the offset keeps going back and forth between two neighbours, as it does when they fit alike."""
    changes = np.diff(offsets)
    changes = changes[changes != 0]
    turns = (changes[1:] == -changes[:-1]) & (np.abs(changes[1:]) == 1)
    return bool(turns.sum() >= _WAVERING_TURNS and turns.mean() > _WAVERING_SHARE)


def _at_median_offsets(path: Path, scorer: Scorer, rows: Ints, moved: Bools) -> Path:
    """The path with each run of moved rows at its middle offset."""
    offset = path.offset.copy()
    for start, stop in runs_of(moved):
        offset[start:stop] = np.sort(offset[start:stop])[(stop - start) // 2]
    return replace(path, offset=offset, score=scorer(rows, (rows + offset)[:, None])[:, 0])


def _unsure_beside(path: Path, start: int, stop: int) -> Ints:
    is_placed = path.matched >= _PLACED
    before, after = (np.append(side, True).argmax() for side in (is_placed[:start][::-1], is_placed[stop:]))
    beside = np.r_[start - before : start, stop : stop + after]
    return beside[(path.probability[beside] < LEAST_PROBABILITY) & ~path.lost[beside]]


def _one_to_one(rows: Ints, path: Path, segment: Segment) -> Ints:
    """Each row's label. Of two rows that claim one, the likelier has it, and the other's is gone."""
    partner = rows + path.offset
    partner[path.lost | (partner < segment.start) | (partner >= segment.label_stop)] = -1
    order = np.lexsort((-path.matched, partner))
    partner[order[1:][np.diff(partner[order]) == 0]] = -1
    return partner


def _correlations(scorer: Scorer, rows: Ints, offsets: Ints, normal: int) -> list[float]:
    """At these offsets, one before, one after, and in place.

    Smooth or cyclic series correlate at several lags. That one of those fits best is then no proof that it is right.
    """
    sample = spread_rows(len(rows))
    rows, offsets = rows[sample], offsets[sample]
    tried = (offsets, offsets - 1, offsets + 1, normal)
    return [float(np.multiply(*scorer.variates(rows, rows + offset)).sum()) for offset in tried]


def steps_of(stretch: Stretch) -> list[tuple[int, int, int]]:
    """The start, stop and offset of each part of the stretch that has one offset."""
    edges = [0, *(np.flatnonzero(np.diff(stretch.offset)) + 1).tolist(), len(stretch.offset)]
    return [(stretch.start + a, stretch.start + b, int(stretch.offset[a])) for a, b in pairwise(edges)]
