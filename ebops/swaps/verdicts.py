"""What any method makes of a batch's rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy.special import expit

from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.numerics.threads import map_blocks
from ebops.swaps.comparing import Pairs, compare
from ebops.swaps.learning import Learner, Scores
from ebops.swaps.permutations import moved_by
from ebops.swaps.rows import Rows
from ebops.swaps.testimony import Testimony
from ebops.swaps.weighing import Weighed, weigh

_BLOCK = 50_000  # rows

Served = list[tuple[Scores, Ints]]  # each fit, with the positions of the rows that it is to judge


@dataclass(eq=False)
class Verdicts:
    """For each row. Repairs that give the same values count as one."""

    source: np.ndarray  # (n, d): the likeliest repair, or the identity if none is plausible
    probability: Floats  # of the values that this gives
    scrambled: Floats  # the chance that the row needs some repair; NaN if it was not judged
    wrong: Floats  # the chance that it is wrong in a way that no repair explains
    weights: dict[str, list[tuple[list[int], float]]] = field(default_factory=dict)  # each group's scrambles and shares
    alike: dict[str, list[list[int]]] = field(default_factory=dict)  # for each group that was judged

    @classmethod
    def blank(cls, count: int, width: int) -> Self:
        identity = np.tile(np.arange(width, dtype=np.int8), (count, 1))
        return cls(identity, np.zeros(count), np.full(count, np.nan), np.zeros(count))

    @property
    def sound(self) -> Floats:
        return np.maximum(1 - self.scrambled - self.wrong, 0)

    def shares(self, rows: Ints, permutations: Ints) -> list[tuple[list[int], float]]:
        """The scramble that each of `permutations` repairs, and the expected share of `rows` that have it."""
        chances = np.nan_to_num(self.scrambled[rows])
        sources, chances = self.source[rows[chances > 0]], chances[chances > 0] / len(rows)
        shares = [float(chances @ (sources == source).all(axis=1)) for source in permutations[1:]]
        sound = float(np.nansum(self.sound[rows]) / len(rows))
        return list(zip(np.argsort(permutations, axis=1).tolist(), [sound, *shares], strict=True))


def weigh_rows(
    learner: Learner,
    served: Served,
    rows: Rows,
    group: Ints,
    past: Mapping[int, Floats],
    vouched: Bools | None = None,
    testimony: Testimony | None = None,
) -> Weighed:
    """One floor for all the rows, whichever fit scores them. `group` numbers each row's group.

    No repair is considered that would move a `vouched` cell, unless most rows need one: their neighbours are then
    as wrong as they are.
    """
    known = learner.sources, learner.declared, learner.repeats
    compared = [
        compare(scores.for_rows(rows, members), rows, members, *known, rng, testimony)
        for scores, members in served
        for rng in [np.random.default_rng(learner.seed)]
    ]
    candidates, controls = (Pairs.joined(list(parts)) for parts in zip(*compared, strict=True))
    if vouched is not None and (candidates.margin > 0).sum() < len(rows) / 2:
        moved = moved_by(learner.sources)[candidates.fault // 2]
        candidates = candidates[np.flatnonzero(~(moved & vouched[candidates.row]).any(axis=1))]
    return weigh(candidates, controls, learner.sources, rows.cells.row_hashes(), group, past, learner.declared)


def verdicts_of(weighed: Weighed, needed: float, served: Served, rows: Rows, sources: Ints) -> Verdicts:
    """With a log Bayes factor short of `needed`, no row is more likely scrambled than not."""
    verdicts, candidates = Verdicts.blank(*rows.cells.values.shape), weighed.candidates
    for scores, members in served:
        verdicts.scrambled[members], verdicts.wrong[members] = 0, _is_wild(scores, rows, members)
    scrambled = weighed.scrambled * (1 if weighed.log_bayes > needed else expit(weighed.log_bayes - needed))
    verdicts.source[candidates.row] = sources[candidates.fault // 2]
    verdicts.scrambled[candidates.row], verdicts.probability[candidates.row] = scrambled, scrambled * candidates.weight
    verdicts.wrong[candidates.row] *= 1 - scrambled
    return verdicts


def _is_wild(scores: Scores, rows: Rows, members: Ints) -> Bools:
    return np.concatenate(map_blocks(lambda block: scores.plain.is_wild(rows[members[block]]), len(members), _BLOCK))
