"""The evidence of all label columns together.

The columns' log ratios are added, with less weight for columns that repeat each other. Trees then correct the sum:
they learn to tell real pairs from random ones, whose log odds are the log ratio (Gutmann and Hyvärinen, 2010).
"""

from collections.abc import Sequence
from functools import cached_property

import msgspec
import numpy as np
import pandas as pd

from ebops.matching.candidates import find_candidates
from ebops.matching.likelihood import Candidates, Space
from ebops.matching.posterior import misfit_probability
from ebops.matching.sides import Sides
from ebops.numerics.arrays import Floats, Ints, random_partners
from ebops.numerics.boosting import Examples, Trees, boost
from ebops.relations.learned.evidence import ClassEvidence, NumberEvidence

Evidence = NumberEvidence | ClassEvidence

_FEWEST_FOR_TREES = 100
_RANDOM_PAIRS = 2  # for each real one
_SOFTEST = -6.0  # below this log ratio a pair is as good as impossible, and only its order matters
_TIED = 3  # so many equal labels show how common their value is
_BLOCK = 200_000


class Critic(msgspec.Struct, frozen=True, eq=False):
    column_weights: Floats
    trees: Trees = Trees()
    reach: Floats | None = None  # quantiles of the squared distance from a row to its own label


class LearnedLikelihood:
    def __init__(self, sides: Sides, columns: Sequence[Evidence], folds: Ints, critic: Critic) -> None:
        self.sides, self._columns, self.folds, self._critic = sides, columns, folds, critic

    def log_ratio(self, rows: Ints, labels: Ints) -> Floats:
        ratios = np.empty(len(rows))
        for start in range(0, len(rows), _BLOCK):
            block = slice(start, start + _BLOCK)
            described = self.describe(rows[block], labels[block])
            ratios[block] = described[:, 0] + self._critic.trees.predict(described, self.folds[rows[block]])[:, 0]
        # p(y | x) / p(y) can't exceed 1 / p(y). The excess is kept in order, but made negligible.
        excess = np.maximum(ratios - self._ceiling[labels], 0)
        return ratios - 0.999 * excess

    def describe(self, rows: Ints, labels: Ints) -> Floats:
        """The summed log ratio, and then every column's description of the pairs."""
        parts = [column.describe(rows, labels) for column in self._columns]
        total = self._critic.column_weights @ [part[0] for part in parts]
        total = np.maximum(total, _SOFTEST) - np.log1p(np.maximum(_SOFTEST - total, 0))
        return np.array([total, *(values for part in parts for values in part)]).T

    def candidates(self, looseness: Floats | None = None) -> Candidates:
        return find_candidates(self, looseness)

    def kinds(self) -> tuple[list[Ints], list[Ints]]:
        return [np.arange(len(self.sides.features))], [np.arange(len(self.sides.labels))]

    def space(self, rows: Ints, labels: Ints) -> Space:
        reach = self._critic.reach
        assert reach is not None
        tail = np.linspace(1, 0, len(reach))
        return Space(self.points[0][rows], self.points[1][labels], lambda _, squares: np.interp(squares, reach, tail))

    @cached_property
    def odd_share(self) -> float:
        """Counted only where words name the classes, since it takes a row that wants one class and no other."""
        columns = [column for column in self._columns if isinstance(column, ClassEvidence) and column.reads_words]
        if len(columns) < len(self._columns):
            return 1.0
        rows = self.sides.standing
        rows = rows[misfit_probability(self.log_ratio(rows, self.sides.own[rows])) > 0.5]
        return max(column.odd_share(rows, self.sides.own[rows]) for column in columns)

    @cached_property
    def points(self) -> tuple[Floats, Floats]:
        rows, labels = zip(*(column.coordinates() for column in self._columns), strict=True)
        return np.hstack(rows), np.hstack(labels)

    @cached_property
    def _ceiling(self) -> Floats:
        codes = pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(self.sides.labels), index=False))[0]
        copies = np.bincount(codes)[codes]
        return np.where(copies >= _TIED, np.log(len(codes) / copies), np.inf)


def fit_critic(pairs: Sides, columns: Sequence[Evidence], folds: Ints, weights: Floats, seed: int) -> Critic:
    """Label i belongs to row i of `pairs`, with probability `weights[i]`."""
    rows, rng = np.arange(len(weights)), np.random.default_rng(seed)
    errors = pd.DataFrame(np.array([column.describe(rows, rows)[1] for column in columns]).T)[weights > 0.5]
    overlap = np.square(errors.corr("spearman").fillna(0).to_numpy()).sum(axis=1)
    likelihood = LearnedLikelihood(pairs, columns, folds, plain := Critic(1 / np.maximum(overlap, 1)))
    squares = np.square(np.subtract(*likelihood.points)).sum(axis=1)
    reach = np.quantile(squares, np.linspace(0, 1, 201), weights=weights, method="inverted_cdf")
    if len(rows) < _FEWEST_FOR_TREES:
        return Critic(plain.column_weights, reach=reach)
    # A random pair takes its label from its row's own fold, so that neither half was seen by the trees that judge it.
    labels = np.concatenate([rows, *(random_partners(folds, rng) for _ in range(_RANDOM_PAIRS))])
    described, real = likelihood.describe(np.resize(rows, len(labels)), labels), np.arange(len(labels)) < len(rows)
    balanced = np.concatenate([weights, np.full(len(labels) - len(rows), weights.mean() / _RANDOM_PAIRS)])
    examples = Examples(described, [], np.resize(folds, len(labels)), balanced, seed)
    settings = {"objective": "binary", "learning_rate": 0.2, "num_leaves": 12, "max_delta_step": 2}
    return Critic(plain.column_weights, boost(examples, real.astype(float), described[:, 0], 80, **settings), reach)
