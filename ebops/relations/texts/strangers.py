"""Whether two tables' texts could be those of strangers, judged by how alike the texts within each table are."""

import numpy as np

from ebops.matching.twins import Twins, count_twins
from ebops.numerics.arrays import Ints, sample_rows
from ebops.relations.texts.records import Records
from ebops.relations.texts.search import Index

_POOLED_RECORDS = 2000
_MOST_QUERIES = 50_000
_FEWEST_HOLDERS, _LEAST_SHARE = 4, 0.005  # of a common word
_ALIKE = 0.05


def are_written_alike(records: Records) -> bool:
    """Whether the common words are as frequent in the rows, p, as in the labels, q.

    The measure is Σ (p − q)² / (p + q) over Σ (p + q), less what sampling adds to it. It lies between 0 and 1.
    """
    sizes = np.array([[records.row_count], [len(records) - records.row_count]])
    common = np.flatnonzero(records.holders >= max(_FEWEST_HOLDERS, _LEAST_SHARE * len(records)))
    in_rows = np.bincount(
        records.held.indices[: records.held.indptr[records.row_count]], minlength=len(records.holders)
    )
    ours, theirs = np.array([in_rows, records.holders - in_rows])[:, common] / sizes
    pooled = records.holders[common] / len(records)
    apart = (ours - theirs) ** 2 - pooled * (1 - pooled) * (1 / sizes).sum()
    return bool((apart / (ours + theirs)).sum() <= _ALIKE * (ours + theirs).sum())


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
