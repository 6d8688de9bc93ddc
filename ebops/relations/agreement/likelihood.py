"""The evidence that two records are of one thing: the sum of their columns' log ratios, less what those repeat."""

from collections.abc import Sequence

import numpy as np

from ebops.matching.candidates import with_own_labels
from ebops.matching.likelihood import Candidates
from ebops.matching.sides import Sides
from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.numerics.threads import map_blocks
from ebops.relations.agreement.blocking import shortlist
from ebops.relations.agreement.comparisons import Comparison
from ebops.relations.agreement.dependence import Lifts, agreeing, borne_by
from ebops.relations.agreement.fields import Field

_BLOCK_PAIRS = 100_000
_AFFORDABLE_PAIRS = 200_000
_FEWEST_CANDIDATES, _MOST_CANDIDATES = 4, 16
_HOPELESS_ODDS = 1e-4  # a pair with a rough ratio below this for each label is not weighed
_SURE_ODDS = 300  # and one with a ratio above this ends its row's search early
_BLOCKING_MISSES = 0.002  # the share of partners that are taken to be out of any search's reach


class AgreementLikelihood:
    def __init__(
        self,
        comparisons: Sequence[Comparison],
        fields: Sequence[Field],
        sides: Sides,
        lifts: Lifts | None = None,
        columns: Bools | None = None,
    ) -> None:
        """With `columns`, only their part of the evidence. The columns that agree bear equal parts of a lift."""
        chosen = np.arange(len(fields)) if columns is None else np.flatnonzero(columns)
        self.sides, self._columns = sides, [(comparisons[j], fields[j]) for j in chosen.tolist()]
        self._scorers = [comparison.scorer(field) for comparison, field in self._columns]
        self._fields, self._log_lifts = fields if lifts else [], borne_by(chosen, lifts or {})

    def log_ratio(self, rows: Ints, labels: Ints) -> Floats:
        def add_up(block: slice) -> Floats:
            total = sum((score(rows[block], labels[block]) for score in self._scorers), np.zeros(len(rows[block])))
            return total - self._log_lifts[agreeing(self._fields, rows[block], labels[block])]

        return np.concatenate([np.empty(0), *map_blocks(add_up, len(rows), _BLOCK_PAIRS)])

    def candidates(self, looseness: Floats | None = None) -> Candidates:
        own, label_count = self.sides.own, len(self.sides.labels)
        loose = np.ones(label_count, bool) if looseness is None else looseness > 0
        asks = np.append(loose, True)[own]
        asking, missed = np.flatnonzero(asks), np.full(len(own), _BLOCKING_MISSES)
        sketches = [comparison.sketch(field) for comparison, field in self._columns]
        size = int(np.clip(_AFFORDABLE_PAIRS // max(len(asking), 1), _FEWEST_CANDIDATES, _MOST_CANDIDATES))
        found, scores = shortlist(sketches, size, asking, np.flatnonzero(loose), np.log(_SURE_ODDS * label_count))
        hopeful = scores > np.log(_HOPELESS_ODDS * max(loose.sum(), 1))
        if loose.sum() > size:
            # A full list is taken to leave out as many labels again that are as good as its last.
            full = hopeful[:, -1]
            last = self.log_ratio(asking[full], found[full, -1])
            missed[asking[full]] += np.exp(np.minimum(last + np.log(size / label_count), 0))
        rows, labels = with_own_labels(asking[hopeful.nonzero()[0]], found[hopeful], np.where(asks, own, -1))
        return Candidates(rows, labels, self.log_ratio(rows, labels), np.minimum(missed, 1))
