"""What every kind of relation offers. Check, link and fill consult nothing else."""

from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, Self

import msgspec
import numpy as np

from ebops.matching.likelihood import Likelihood
from ebops.matching.sides import Sides
from ebops.matching.twins import RATE_WITH_NO_PAIRS
from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.options import Options

# Where a relation was learnt. "nothing" means that none could be shown.
Source = Literal["given", "standing pairs", "reference", "links", "moments", "nothing"]


@dataclass(frozen=True, eq=False)
class Task:
    """What there is to learn a relation from."""

    sides: Sides
    reference: Sides  # trusted pairs; there may be none
    options: Options
    noise_covariance: Floats | None
    links: bool  # whether rows are to be matched, and not only filled
    fills: bool = False  # whether some labels are to be filled
    weights: Floats | None = None  # for each row, the chance that the label on it is its own
    copies_rate: float = RATE_WITH_NO_PAIRS  # the chance that standing pairs may be taken for shuffled copies in error
    has_every_column: bool = False  # nobody named the features, so they are all the other columns

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.options.seed)


class Prediction(NamedTuple):
    """Estimates of n rows' e labels, each part (n, e), with NaN or None where there is none."""

    value: Floats
    low: Floats
    high: Floats
    level: np.ndarray  # a class, as text
    probability: Floats  # of that class

    @classmethod
    def empty(cls, count: int, width: int) -> "Prediction":
        value, low, high, probability = np.full((4, count, width), np.nan)
        return cls(value, low, high, np.full((count, width), None, object), probability)


class Relation(msgspec.Struct, frozen=True, eq=False, kw_only=True):
    """A fitted relation between features and labels. Each kind is a tagged struct, and so is stored as data."""

    is_cross_fitted: ClassVar[bool] = False  # whether each pair is judged by a fit that never saw it
    can_fill: ClassVar[bool] = True
    misfits_fade: ClassVar[bool] = True  # or else a sound pair may look just like a random one
    source: Source
    overlap: float = 0.5  # of two tables; where the next estimate starts
    lag: int = 0  # by how many rows the labels trail the features by nature

    @classmethod
    def fit(cls, task: Task) -> Self | None:
        """The relation, or None if this kind doesn't suit the task."""
        raise NotImplementedError

    def likelihood(self, sides: Sides, columns: Bools | None = None) -> Likelihood:
        """The evidence for pairs of `sides`. `columns` limits it to some of the features."""
        raise NotImplementedError

    def explain(self, sides: Sides, row: int, labels: Ints) -> tuple[list[Floats], dict[str, list[str]]]:
        """The log ratios that each feature alone gives a row with these labels, and what else there is to show."""
        alone = sides.select(np.array([row]), np.arange(len(sides.labels)))
        features = np.eye(sides.features.shape[1], dtype=bool)
        return [self.likelihood(alone, only).log_ratio(np.zeros_like(labels), labels) for only in features], {}

    def predict(self, sides: Sides, level: float) -> Prediction:
        """The labels of the rows of one table, with intervals that hold the truth with probability `level`."""
        return Prediction.empty(len(sides.features), sides.labels.shape[1])

    def without_misplaced(self, task: Task) -> "Relation":
        """The relation as it is once `task.weights` tell the misplaced labels, for a kind that needs telling."""
        return self

    @property
    def has_likelihood(self) -> bool:
        return self.source not in ("moments", "nothing")

    @property
    def reads_words(self) -> bool:
        return False

    @property
    def can_link(self) -> bool:
        """Under a natural lag, a single label's place can't be judged."""
        return self.has_likelihood and not self.lag

    @property
    def noise_covariance(self) -> Floats | None:
        return None
