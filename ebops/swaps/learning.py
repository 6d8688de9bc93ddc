"""Fit scores to a batch and its groups, from rows that are turned the right way round first.

No likelihood can tell a table from its mirror image. Most rows are taken to be right, unless a reference, the declared
rules or the other groups say otherwise.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np

from ebops.numerics.arrays import Bools, Floats, Ints, has_all, sample_rows
from ebops.numerics.mixtures import normalise
from ebops.swaps.comparing import compare
from ebops.swaps.margins import changed_by
from ebops.swaps.permutations import is_repeated_exchange, is_slide
from ebops.swaps.rows import ABSENT, Rows
from ebops.swaps.rules import Orderings, anchored_by_rules
from ebops.swaps.score import Score
from ebops.swaps.shares import class_weights, prior_counts
from ebops.swaps.weighing import weigh

FEWEST_ROWS = 8  # distinct ones
_SAMPLE_CELLS = 100_000  # rows × repairs
_FEWEST_SAMPLED, _MOST_SAMPLED = 1000, 12_000
_PROBED_ROWS = 500
_FEWEST_MIRRORED = 20  # distinct rows, for their values alone to overrule the context
_CLEAR_MARGIN, _MIRROR_LOG_BAYES = 3.0, 7.0  # in nats: for each of them, and for all together
# If a score finds this much more of a batch wild, its context is no longer what it was fitted to. Less will do where a
# column of it is known to be absent.
_MOST_WILD = {False: 0.3, True: 0.02}
_MOST_SPREAD = (
    0.6  # how far a group's contrasts may lie from the usual ones, for their length, in groups that are alike
)
_LEAST_ALIKE = 0.9  # the share of the groups that must be


class Scores(msgspec.Struct, frozen=True, eq=False):
    """A score with the table's other columns as context, and one without for a batch where those have changed."""

    plain: Score
    informed: Score | None

    def for_rows(self, rows: Rows, positions: Ints) -> Score:
        if self.informed is None:
            return self.plain
        probe = rows[positions[:: max(1, len(positions) // _PROBED_ROWS)]]
        excess = (self.informed.is_wild(probe) & ~self.plain.is_wild(probe)).mean()
        return self.plain if excess > _MOST_WILD[bool((probe.context.forms == ABSENT).any())] else self.informed


@dataclass(frozen=True, eq=False)
class Learner:
    """What all groups of a batch share."""

    names: Sequence[str]
    sources: Ints
    declared: Orderings
    context: list[int]  # the columns of the rows' context to use
    seed: int
    trusts_context: bool = False  # the user named it, so rows that it explains are a kind of their own

    @cached_property
    def repeats(self) -> Bools:
        return is_repeated_exchange(self.sources, self.names)

    def learn(self, rows: Rows, reference: Rows, essential: list[int] | None = None) -> Scores | None:
        """None if there are too few distinct rows. Both scores get the `essential` columns of the context."""
        rows, reference, essential = self._sample(rows), self._sample(reference), essential or []
        if _has_enough(reference):
            rows = self._repaired_by(Score.fit(reference, essential, self.sources, self.declared), rows)
        elif len(rows):
            rows = anchored_by_rules(rows, self.declared, self.sources) or rows
        if not _has_enough(rows := rows.followed_by(reference)):
            return None
        plain = Score.fit(rows, essential, self.sources, self.declared)
        if not self.context:
            return Scores(plain, None)
        rows = rows if self.trusts_context else self._without_plain_faults(plain, rows)
        return Scores(plain, Score.fit(rows, essential + self.context, self.sources, self.declared))

    def turned_groups(self, score: Score, rows: Rows, groups: Mapping[str, Ints], medians: Floats) -> Ints | None:
        """For groups that are alike, the repair that each needs as a whole, by index; None if they are not alike.

        They are if their `medians` (groups, d) agree on how the columns differ. Sources of one reading do. Countries
        don't, and one can be another's mirror image.
        """
        turns = np.zeros(len(groups), np.intp)
        complete = has_all(medians)
        if not complete.any():
            return turns
        permutations = self.sources[~is_slide(self.sources)]
        for index, members in enumerate(groups.values()):
            probe = rows[members[:: max(1, len(members) // _PROBED_ROWS)]]
            turns[index] = np.median(score.margins(probe, permutations), axis=1).argmax() * complete[index]
        turned = np.take_along_axis(medians, permutations[turns], axis=1)[complete]
        contrasts = turned - turned.mean(axis=1, keepdims=True)
        usual = np.median(contrasts, axis=0)
        is_near = np.linalg.norm(contrasts - usual, axis=1) < _MOST_SPREAD * np.linalg.norm(usual)
        return turns if is_near.mean() >= _LEAST_ALIKE and (turns > 0).mean() < 0.5 else None

    def _sample(self, rows: Rows) -> Rows:
        size = int(np.clip(_SAMPLE_CELLS // len(self.sources), _FEWEST_SAMPLED, _MOST_SAMPLED))
        return rows[sample_rows(len(rows), size, np.random.default_rng(self.seed))]

    def _without_plain_faults(self, plain: Score, rows: Rows) -> Rows:
        """The rows with the repairs that their values alone call for, if there are many different ones.

        Swaps often come from one source or one month, and a column that names it would explain them away. A subgroup
        seldom mirrors the other rows so exactly that its dissent is a floor, unless it is a few values repeated.
        """
        everyone, names = np.arange(len(rows)), rows.cells.row_hashes()
        pairs = compare(
            plain, rows, everyone, self.sources, self.declared, self.repeats, np.random.default_rng(self.seed)
        )
        if len(np.unique(names[pairs[0].row[pairs[0].margin > _CLEAR_MARGIN]])) < _FEWEST_MIRRORED:
            return rows
        weighed = weigh(*pairs, self.sources, names, 0 * everyone, {}, self.declared)
        sure = weighed.candidates[weighed.scrambled > 0.5]
        if weighed.log_bayes < _MIRROR_LOG_BAYES or len(np.unique(names[sure.row])) < _FEWEST_MIRRORED:
            return rows
        best = np.zeros(len(rows), np.intp)
        best[sure.row] = sure.fault // 2
        return rows.arranged(self.sources[best])

    def _repaired_by(self, score: Score, rows: Rows) -> Rows:
        """Each row under its most probable permutation, unless that leaves it wild: then the batch has drifted."""
        if not len(rows):
            return rows
        sources = np.delete(self.sources, [*score.excluded, *np.flatnonzero(is_slide(self.sources))], axis=0)
        margins = score.margins(rows, sources)
        shares = class_weights(margins, len(sources), prior_counts(sources))
        best = normalise(margins + np.log(shares)[:, None])[0].argmax(axis=0)
        return rows.arranged(sources[best * ~score.is_wild(rows.arranged(sources[best]))])


def _has_enough(rows: Rows) -> bool:
    """Rows of equal values, or of none, show nothing."""
    rotation = np.roll(np.arange(rows.cells.values.shape[1]), 1)[None]
    return len(np.unique(rows.cells.row_hashes()[changed_by(rows.cells, rotation)[0]])) >= FEWEST_ROWS
