"""How well a relation tells a row's own label from the labels of other rows."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
from scipy.special import expit

from ebops.matching.likelihood import Likelihood
from ebops.numerics.arrays import Floats, Ints, random_partners

_RANDOM_PAIRS = (20_000, 400_000)  # at least, and at most
_RANDOM_PAIRS_PER_ROW = 4
_FEWEST_IN_FOLDS = 50
_RELATED = 4.0  # standard deviations of the mean rank: 3 for chance, and 1 for choosing among fits on the same folds


@runtime_checkable
class CrossFitted(Protocol):
    folds: Ints  # of each row


@dataclass(frozen=True, eq=False)
class Ranking:
    """The log ratios of a table's standing pairs, and of random pairs of the same rows and labels."""

    own: Floats
    random: Floats  # ascending
    ranks: Floats  # for each pair, the share of random pairs that fit better. A misplaced label's is uniform

    @classmethod
    def of(cls, likelihood: Likelihood, rng: np.random.Generator, blocks: Ints | None = None) -> "Ranking":
        """Random pairs stay within the standing rows' `blocks`, as misplaced labels do.

        In a single block they stay within a fold, since a model has seen the labels of the other folds.
        """
        rows = likelihood.sides.standing
        labels, blocks = likelihood.sides.own[rows], np.zeros(len(rows), np.intp) if blocks is None else blocks
        if isinstance(likelihood, CrossFitted) and not blocks.any() and len(rows) >= _FEWEST_IN_FOLDS:
            blocks = likelihood.folds[rows]
        wanted = min(int(np.clip(_RANDOM_PAIRS_PER_ROW * len(rows), *_RANDOM_PAIRS)), 3 * len(rows) ** 2)
        partners = np.concatenate([random_partners(blocks, rng) for _ in range(-(-wanted // len(rows)))])
        chosen = np.flatnonzero(rng.random(len(partners)) * len(partners) < wanted)
        own = likelihood.log_ratio(rows, labels)
        random = np.sort(likelihood.log_ratio(rows[chosen % len(rows)], labels[partners[chosen]]))
        worse, no_better = (np.searchsorted(random, own, side) for side in ("left", "right"))
        # Ties are broken at random, which keeps a misplaced label's rank uniform.
        return cls(own, random, 1 - (worse + rng.random(len(own)) * (no_better - worse + 1)) / (len(random) + 1))

    @property
    def shows_relation(self) -> bool:
        """Whether the pairs do better than random ones do by chance: in rank, or in their chance of being real.

        The second sees a relation that concerns only a few rows, such as those of a rare class.
        """
        real, random = expit(self.own), expit(self.random)
        gains = (0.5 - self.ranks.mean()) * np.sqrt(12), (real.mean() - random.mean()) / (random.std() + 1e-12)
        return bool(max(gains) * np.sqrt(len(self.ranks)) > _RELATED)
