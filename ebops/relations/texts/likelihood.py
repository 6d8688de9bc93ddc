"""The evidence that a row and a label are of one thing, from their words and from their numbers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ebops.matching.candidates import with_own_labels
from ebops.matching.likelihood import Candidates
from ebops.matching.sides import Sides
from ebops.numerics.arrays import Floats, Ints
from ebops.numerics.threads import map_blocks
from ebops.relations.texts.likeness import Likeness
from ebops.relations.texts.odds import Odds, inputs_of
from ebops.relations.texts.records import Records
from ebops.relations.texts.search import Nearest, crowding

Scorer = Callable[[Ints, Ints], Floats]

_BLOCK_PAIRS = 50_000
_SEARCH_MISSES = 0.002  # the share of partners that are taken to be out of any search's reach


@dataclass(eq=False)
class WordLikelihood:
    sides: Sides
    records: Records
    fields: Sequence[Scorer]  # the log ratios of the numbers
    odds: Odds
    shown: int  # a bit for each worded feature that counts

    def log_ratio(self, rows: Ints, labels: Ints) -> Floats:
        return self._weighed(rows, labels, None)

    def candidates(self, looseness: Floats | None = None) -> Candidates:
        own, label_count = self.sides.own, len(self.sides.labels)
        loose = np.ones(label_count, bool) if looseness is None else looseness > 0
        asks = np.append(loose, True)[own]
        nearest = Nearest.of(self.records, np.flatnonzero(asks), np.flatnonzero(loose))
        rows, labels = with_own_labels(nearest.rows, nearest.labels, np.where(asks, own, -1))
        return Candidates(rows, labels, self._weighed(rows, labels, nearest), np.full(len(own), _SEARCH_MISSES))

    def _weighed(self, rows: Ints, labels: Ints, nearest: Nearest | None) -> Floats:
        crowd = crowding(self.records, rows, labels, nearest) if self.odds.minds_crowding else np.zeros(len(rows))

        def weigh(block: slice) -> Floats:
            likeness = Likeness.of(self.records, rows[block], labels[block], self.shown)
            inputs = inputs_of(likeness, crowd[block], [field(rows[block], labels[block]) for field in self.fields])
            return self.odds.log_odds(inputs, likeness) + self.odds.log_pairs

        return np.concatenate([np.empty(0), *map_blocks(weigh, len(rows), _BLOCK_PAIRS)])
