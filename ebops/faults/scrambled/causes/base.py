"""What a cause of scrambled values is given, and what it proposes."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from ebops.batch.batch import Batch
from ebops.detection.alarms import Budget
from ebops.faults.cause import Cause
from ebops.faults.damage import Trial
from ebops.numerics.arrays import Floats, Ints
from ebops.rulebook.book import Rulebook
from ebops.swaps.rows import Rows

_LEAST_CHANCE = 0.2  # for a row beside a seam to be offered
_AT_THE_BAR = 1.0  # the log odds of a seam that is only just proven, against a cause that is not known


class Inquiry(NamedTuple):
    batch: Batch
    rows: Rows  # its swap columns
    book: Rulebook


@dataclass(frozen=True, eq=False)
class Rearrangement:
    """Ways to put a row's values back, which the learnt scores weigh for every row."""

    sources: Ints  # (m, d): column k takes the value of column `sources[:, k]`, or none for −1


@dataclass(frozen=True, eq=False)
class Placed(Rearrangement):
    """One way, for certain rows, which their cause has evidence of its own for."""

    rows: Ints
    among: Ints  # all the rows that were looked at. The others are taken to be the right way round
    probability: float
    place: str  # where the rows lie, in words
    is_one_of_two: bool = False  # the judge finds it as likely that the other rows are the wrong way round


@dataclass(frozen=True, eq=False, kw_only=True)
class Seamed(Placed):
    """The rows beyond a seam. They are put back before any row is judged on its own."""

    chances: Floats  # that each of `rows` lies beyond the seam
    doubt: str  # why it can only be proposed, as a sentence

    @classmethod
    def of(cls, source: Ints, order: Ints, chances: Floats, spare: float, place: str, doubt: str) -> Self:
        """`chances` are for the rows in `order`, and `spare` is the evidence beyond what an alarm needs."""
        kept, probability = chances > _LEAST_CHANCE, float(expit(spare + _AT_THE_BAR))
        return cls(source[None], order[kept], order, probability, place, chances=chances[kept], doubt=doubt)


@dataclass(frozen=True, eq=False)
class Scrambles:
    """What the judge chose."""

    rows: Ints  # those that are probably scrambled
    sources: Ints  # the repair of each
    share: float  # of the batch, with the rows that can't be told one by one
    columns: tuple[str, ...]  # those at fault
    placed: Sequence[Placed] = ()  # the cause's own candidates that stand, the longest first

    def about(self, batch: Batch) -> str:
        return f"About {self.share:.2%} of the rows ({self.share * len(batch):,.0f})"


class ScrambleCause(Cause[Inquiry, Rearrangement, Scrambles], ABC):
    finds_seams = False  # its candidates are `Seamed`

    @abstractmethod
    def explained(self, chosen: Scrambles) -> int:
        """How many of the rows it accounts for. The last cause with over half of them names the finding."""

    def has_own_test(self, subject: Inquiry) -> bool:
        """Whether it may propose `Placed` candidates, and so needs a part of the budget."""
        return False

    def nominees(self, batch: Batch, names: Sequence[str], alarm: Budget) -> Iterable[Ints]:
        """With no swap columns named: the sources (d,) among all the `names` for which it would propose a seam."""
        return ()

    def pattern(self, chosen: Scrambles) -> str:
        return self.patterns[0].name


def exchanged(trial: Trial, rows: Ints, pairs: Ints) -> dict[str, pd.Series]:
    """The trial's columns, with a pair of them exchanged in each of these rows."""
    table = trial.table[list(trial.columns)]
    cells = table.to_numpy(object, copy=True)
    cells[rows[:, None], pairs] = cells[rows[:, None], np.flip(pairs, axis=1)]
    swapped = pd.DataFrame(cells, table.index, list(trial.columns), dtype=object)
    swapped = swapped.astype(table.dtypes.iloc[0]) if table.dtypes.nunique() == 1 else swapped.infer_objects()
    return {name: swapped[name] for name in trial.columns}
