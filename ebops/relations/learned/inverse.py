"""Labels that are prose, such as titles: nothing predicts them, but their words predict the row's features.

The ratio p(u, v) / p(u) p(v) is the same from either side, so this is the learned relation with the sides exchanged.
"""

from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy import sparse

from ebops.columns.kinds import Column
from ebops.matching.candidates import find_candidates
from ebops.matching.likelihood import Candidates, Space
from ebops.matching.sides import Sides
from ebops.numerics.arrays import Bools, Floats, Ints, sample_rows
from ebops.relations.base import Prediction, Relation, Task
from ebops.relations.learned.copies import RECURRING, hashes_of
from ebops.relations.learned.likelihood import LearnedLikelihood
from ebops.relations.learned.prose import is_worth_reading
from ebops.relations.learned.reading import joined, label_kinds
from ebops.relations.learned.relation import FEWEST_PAIRS, Learned

_MOST_COLUMNS = 6
_PROBED_PAIRS = 3000
_RANGES = 4  # that a number is cut into
_PERMUTATIONS = 20
_DEPENDENT = 5.0  # standard deviations


class Inverse(Relation, frozen=True, eq=False, tag="inverse"):
    is_cross_fitted: ClassVar[bool] = True
    columns: list[int]  # the features that the labels predict
    backward: Learned
    forward: Learned | None = None  # if labels are to be filled

    @classmethod
    def fit(cls, task: Task) -> "Inverse | None":
        if not task.links or not (columns := _described_features(task)):
            return None
        sides, weights = task.sides, None
        if task.weights is not None:
            weights = np.ones(len(sides.labels))
            weights[sides.own[sides.standing]] = task.weights[sides.standing]
        sides, reference = (_exchanged(each, columns) for each in (sides, task.reference))
        backward = Learned.fit(replace(task, sides=sides, reference=reference, weights=weights, fills=False))
        if not backward or not backward.prose or not backward.has_likelihood:
            return None
        forward = Learned.fit(replace(task, links=False)) if task.fills else None
        return cls(columns, backward, forward, source=backward.source)

    def without_misplaced(self, task: Task) -> "Inverse":
        return Inverse.fit(task) or self

    @property
    def reads_words(self) -> bool:
        return True

    def likelihood(self, sides: Sides, columns: Bools | None = None) -> "InverseLikelihood":
        shown = sides if columns is None else replace(sides, features=np.where(columns, sides.features, np.nan))
        return InverseLikelihood(sides, self.backward.likelihood(_exchanged(shown, self.columns)))

    def predict(self, sides: Sides, level: float) -> Prediction:
        return self.forward.predict(sides, level) if self.forward else super().predict(sides, level)


class InverseLikelihood:
    def __init__(self, sides: Sides, backward: LearnedLikelihood) -> None:
        self.sides, self._backward, self.folds = sides, backward, np.append(backward.folds, 0)[sides.own]

    def log_ratio(self, rows: Ints, labels: Ints) -> Floats:
        return self._backward.log_ratio(labels, rows)

    def candidates(self, looseness: Floats | None = None) -> Candidates:
        return find_candidates(self, looseness)

    @property
    def odd_share(self) -> float:
        return self._backward.odd_share

    def kinds(self) -> tuple[list[Ints], list[Ints]]:
        return self._backward.kinds()[::-1]

    def space(self, rows: Ints, labels: Ints) -> Space:
        space = self._backward.space(labels, rows)
        return Space(space.labels, space.rows, space.beyond)


def _exchanged(sides: Sides, columns: list[int]) -> Sides:
    """The labels as rows, and these features as their labels. A label's texts decide its fold, wherever it stands."""
    own, kinds = np.full(len(sides.labels), -1), label_kinds(sides)
    features = sides.features[:, columns]
    rows = np.flatnonzero((sides.own >= 0) & ~np.isnan(features).all(axis=1))
    own[sides.own[rows]] = rows
    hashes = [hashes_of(codes, kind) for codes, kind in zip(sides.labels.T, kinds, strict=True) if not kind.is_numeric]
    return Sides(
        sides.labels,
        features,
        own,
        place=sum(hashes, np.zeros(len(own))).astype(np.intp),
        feature_kinds=kinds,
        label_kinds=tuple(sides.feature_kinds[index] for index in columns),
    )


def _described_features(task: Task) -> list[int]:
    """The features that depend most on the words of the labels. Any other would only blur the search for pairs."""
    if all(kind.is_numeric for kind in task.sides.label_kinds):
        return []
    pairs, rng = joined(task.sides.standing_pairs(), task.reference.standing_pairs()), task.rng()
    strengths = np.zeros(pairs.features.shape[1])
    for codes, kind in zip(pairs.labels.T, pairs.label_kinds, strict=True):
        if is_worth_reading(codes, kind, codes[:0]):
            rows = np.flatnonzero(~pd.Series(codes).duplicated() & ~np.isnan(codes))
            rows = rows[sample_rows(len(rows), _PROBED_PAIRS, rng)]
            held, features = kind.words.of_cells(codes[rows]), zip(pairs.features.T, pairs.feature_kinds, strict=True)
            held = held[:, np.flatnonzero(held.sum(axis=0) >= RECURRING)]
            strengths = np.fmax(strengths, [_dependence(held, cells[rows], its, rng) for cells, its in features])
    strongest = np.argsort(-strengths, kind="stable")[:_MOST_COLUMNS]
    return sorted(strongest[strengths[strongest] > _DEPENDENT].tolist())


def _dependence(held: sparse.csr_array, cells: Floats, kind: Column, rng: np.random.Generator) -> float:
    """Pearson's χ² of words and classes, in standard deviations above what it is with the cells permuted."""
    known = ~np.isnan(cells)
    held, cells = held[known].T.astype(float), cells[known]
    if len(cells) < FEWEST_PAIRS:
        return 0.0
    if kind.is_numeric:
        cells = pd.Series(cells).rank().to_numpy() * _RANGES // (len(cells) + 1)
    classes = pd.factorize(cells)[0]
    of_words, of_classes = 1 / np.maximum(held.sum(axis=1), 1), 1 / np.bincount(classes)
    members = sparse.eye_array(len(of_classes), format="csr")[classes]
    orders = np.arange(len(cells)), *(rng.permutation(len(cells)) for _ in range(_PERMUTATIONS))
    seen, *chance = (of_words @ (held @ members[order]).power(2) @ of_classes for order in orders)
    return float((seen - np.mean(chance)) / (np.std(chance) + 1e-9))
