"""Whether two tables' texts could be those of strangers, judged by how alike the texts within each table are."""

import msgspec
import numpy as np

from ebops.matching.twins import Twins, count_twins
from ebops.numerics.arrays import Floats, Ints, sample_rows
from ebops.relations.texts.likeness import Likeness
from ebops.relations.texts.records import Records
from ebops.relations.texts.search import Index

_POOLED_RECORDS = 2000
_MOST_QUERIES = 50_000
_COMMON_COUNT, _COMMON_SHARE = 4, 0.005  # the least, of the records that hold a common word
_ALIKE, _LONGER = 0.05, 1.5
_FEW_RECORDS = 100
_NEIGHBOURS = 5
_FEWEST_LOOK_ALIKES = 3
# Where each table has a style of its own, its records are more alike than strangers from both would be. They
# then count for little, and not at all against an equal code.
_MOST_STRANGERS = {True: 30.0, False: 0.4}  # for each true pair, by whether the tables are written alike


def are_written_alike(records: Records) -> bool:
    """Whether records are about as long, and common words as frequent, in the rows, p, as in the labels, q.

    The measure is Σ (p − q)² / (p + q) over Σ (p + q), less what sampling adds to it. It lies between 0 and 1. Words
    that only one table has, from a salutation or a further column, are left out unless the tables are very short.
    """
    sizes = np.array([[records.row_count], [len(records) - records.row_count]])
    lengths = np.diff(records.held.indptr[[0, records.row_count, -1]]) / sizes[:, 0]
    if lengths.max() > _LONGER * lengths.min():
        return False
    common = np.flatnonzero(records.holders >= max(_COMMON_COUNT, _COMMON_SHARE * len(records)))
    in_rows = np.bincount(
        records.held.indices[: records.held.indptr[records.row_count]], minlength=len(records.holders)
    )
    ours, theirs = np.array([in_rows, records.holders - in_rows])[:, common] / sizes
    pooled = records.holders[common] / len(records)
    apart = (ours - theirs) ** 2 - pooled * (1 - pooled) * (1 / sizes).sum()
    counted = (np.minimum(ours, theirs) > 0) | (len(records) < _FEW_RECORDS)
    return bool(counted @ (apart / (ours + theirs)) <= _ALIKE * counted @ (ours + theirs))


def find_twins(records: Records, rng: np.random.Generator) -> Twins:
    """From the nearest neighbours of some records in both tables. Tables that are written differently hide theirs."""
    count, rows = len(records), records.row_count
    index, nearest, isolation = Index(records, np.arange(count)), np.full(count, -1), np.zeros(count)

    def look_about(queries: Ints) -> None:
        found, scores = index.nearest(queries, 3)
        # A record is its own best match, or one of several equal ones.
        others = np.argsort(found == queries[:, None], axis=1, kind="stable")
        found, scores = np.take_along_axis(found, others, 1), np.take_along_axis(scores, others, 1)
        nearest[queries], isolation[queries] = found[:, 0], scores[:, 0] - scores[:, 1]

    sampled = sample_rows(count, min(_POOLED_RECORDS * count // (2 * min(rows, count - rows)), _MOST_QUERIES), rng)
    look_about(sampled)
    look_about(np.setdiff1d(nearest[sampled], np.append(sampled, -1)))
    return count_twins(nearest, isolation, rows)


class LookAlikes(msgspec.Struct, frozen=True):
    """Pairs that differ somewhat and score below `level` are as common within the tables as between them."""

    level: float
    are_alike: bool  # the tables, in how they are written

    @classmethod
    def of(cls, records: Records, best: Likeness, row_count: int, rng: np.random.Generator) -> "LookAlikes | None":
        """`best` has the nearest label of each of `row_count` rows.

        If a of the rows and b of the labels have such a neighbour in their own table, then chance gives √(a b) such
        pairs between the tables. A spouse or a variant has no rival, and shows only in this way.
        """
        rows, labels = records.without_repeats()
        samples = [(best, records.row_count / row_count)]
        samples += [_nearest_within(records, members, rng) for members in (rows, labels + records.row_count)]
        levels, are_alike = np.sort(best.score)[::-1], are_written_alike(records)
        between, *within = (
            scale * _total_above(levels, pairs.score, _suspicion(pairs, are_alike)) for pairs, scale in samples
        )
        explained = np.sqrt(within[0] * within[1]) >= np.maximum(between / 2, _FEWEST_LOOK_ALIKES)
        if not explained.any():
            return None
        return cls(float(levels[explained.argmax()]), are_alike)

    def rate(self, likeness: Likeness) -> Floats:
        log_odds = np.minimum(self.level - likeness.score, np.log(_MOST_STRANGERS[self.are_alike]))
        return _suspicion(likeness, self.are_alike) * np.exp(log_odds)


def _suspicion(pairs: Likeness, are_alike: bool) -> Floats:
    return pairs.difference * (1 if are_alike else 1 - pairs.equal_code)


def _nearest_within(records: Records, members: Ints, rng: np.random.Generator) -> tuple[Likeness, float]:
    """Some `members`, each with its nearest other, and for how many each stands."""
    asked = members[sample_rows(len(members), _POOLED_RECORDS, rng)]
    found = Index(records, members).nearest(asked, _NEIGHBOURS)[0]
    places = ((found >= 0) & (found != asked[:, None])).nonzero()
    pairs = Likeness.of(records, asked[places[0]], found[places] - records.row_count)
    return pairs.best_of(places[0]), len(members) / len(asked)


def _total_above(levels: Floats, scores: Floats, weights: Floats) -> Floats:
    order = np.argsort(-scores)
    return np.append(0, weights[order].cumsum())[np.searchsorted(-scores[order], -levels, "right")]
