"""Each record's nearest others by the cosine of TF-IDF vectors, through an inverted index.

The tokens are the words, and the 3-grams of rare words. A query keeps only its rarest tokens, as many as a budget of
postings allows, so its cost doesn't grow with the table (the prefix filter of Chaudhuri, Ganti and Kaushik, 2006).
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from sparse_dot_topn import sp_matmul_topn

from ebops.columns.words import unit_vectors
from ebops.numerics.arrays import Floats, Ints
from ebops.numerics.threads import map_blocks
from ebops.relations.texts.records import Records, rarity

_AFFORDABLE_POSTINGS = 400_000_000  # for all records together
_FEWEST_POSTINGS = 1000  # for one
_LEAST_WEIGHT, _MOST_BUDGETS = 0.6, 16  # to keep that share of its weight, a query may spend so many budgets
_RARE = 30  # holders
_GRAM_WEIGHT = 0.5
_BLOCK_RECORDS = 10_000
_AFFORDABLE_PAIRS = 200_000
_FEWEST_CANDIDATES, _MOST_CANDIDATES = 6, 16
_CROWD = slice(2, 8)  # of a record's neighbours, the nearest first


class Index:
    def __init__(self, records: Records, members: Ints) -> None:
        """Of these records."""
        rare = sparse.diags_array((records.holders <= _RARE).astype(np.float32))
        grams = (rare @ records.grams) > 0
        self._tokens = sparse.hstack([sparse.eye_array(len(records.vocabulary), dtype=bool), grams], format="csr")
        weights = np.append(records.weights, _GRAM_WEIGHT * rarity(records.holders @ grams, len(records)))
        self._records, self._members, self._weights = records, members, weights.astype(np.float32)
        vectors = map_blocks(lambda block: self._vectors(members[block]), len(members), _BLOCK_RECORDS)
        self._postings = sparse.vstack(vectors, format="csr").T.tocsr()
        self._budget = max(_AFFORDABLE_POSTINGS // len(records), _FEWEST_POSTINGS)

    def nearest(self, queries: Ints, size: int) -> tuple[Ints, Floats]:
        """For each record, up to `size` members (−1 where there are no more) and their scores, the best first."""
        found, scores = np.full((len(queries), size), -1), np.zeros((len(queries), size))

        def search(block: slice) -> None:
            best = sp_matmul_topn(self._pruned(self._vectors(queries[block])), self._postings, size, sort=True)
            filled = np.arange(size) < np.diff(best.indptr)[:, None]
            found[block][filled], scores[block][filled] = self._members[best.indices[: best.nnz]], best.data[: best.nnz]

        map_blocks(search, len(queries), _BLOCK_RECORDS)
        return found, scores

    def _vectors(self, chosen: Ints) -> sparse.csr_matrix:
        return unit_vectors(self._records.held[chosen].astype(bool) @ self._tokens, self._weights)

    def _pruned(self, vectors: sparse.csr_matrix) -> sparse.csr_matrix:
        """The rarest tokens that the budget pays for. A text whose weight lies in common words may spend more."""
        costs = self._postings.indptr[vectors.indices + 1] - self._postings.indptr[vectors.indices]
        owners = np.repeat(np.arange(vectors.shape[0]), np.diff(vectors.indptr))
        order = np.argsort(owners * (len(self._members) + 1) + costs, kind="stable")
        weights = np.square(vectors.data, dtype=float) * (costs > 0)

        def running(values: Floats) -> Floats:
            total = np.append(0, np.cumsum(values[order]))
            return total[1:] - total[vectors.indptr[owners]]

        spent, before = running(costs) / self._budget, running(weights) - weights[order]
        is_needed = before < _LEAST_WEIGHT * np.bincount(owners, weights)[owners]
        vectors.data[order[(spent > np.where(is_needed, _MOST_BUDGETS, 1)) & (before > 1e-9)]] = 0
        vectors.eliminate_zeros()
        return vectors


class Nearest(NamedTuple):
    """Pairs of some rows with the few labels that are most like each."""

    rows: Ints
    labels: Ints
    crowds: Floats  # for every row of the table; 0 for the others

    @classmethod
    def of(cls, records: Records, rows: Ints, among: Ints) -> "Nearest":
        crowds = np.zeros(records.row_count)
        if not len(rows) or not len(among):
            return cls(rows[:0], among[:0], crowds)
        size = int(np.clip(_AFFORDABLE_PAIRS // len(rows), _FEWEST_CANDIDATES, _MOST_CANDIDATES))
        found, scores = Index(records, among + records.row_count).nearest(rows, max(size, _CROWD.stop))
        crowds[rows], found = scores[:, _CROWD].mean(axis=1), found[:, :size]
        return cls(rows[(found >= 0).nonzero()[0]], found[found >= 0] - records.row_count, crowds)


def crowding(records: Records, rows: Ints, labels: Ints, nearest: Nearest | None) -> Floats:
    """For each pair, how near the other table's records come to its row, plus the same for its label.

    Among many things that are described alike, a close match says less. The two nearest are left out, since one of
    them may be the partner. `nearest` saves a search for the rows.
    """
    if not len(rows):
        return np.empty(0)
    count, (asked, places) = records.row_count, np.unique(labels, return_inverse=True)
    nearest = nearest or Nearest.of(records, np.unique(rows), np.arange(len(records) - count))
    scores = Index(records, np.arange(count)).nearest(asked + count, _CROWD.stop)[1]
    return nearest.crowds[rows] + scores[:, _CROWD].mean(axis=1)[places]
