"""What the kinds of rule share that are only statistical, and so have many exceptions in a sound table."""

from collections.abc import Sequence

import numpy as np

from ebops.rulebook.raking import Kept
from ebops.rulebook.rule import Rule, Trial, tally
from ebops.rulebook.table import Table

MOST_ERROR = 0.3  # of an estimate that is used
VAGUENESS = 0.2  # what nature adds to that error
_LISTED_NATS = 0.05  # for each row
_FAINT = 0.25  # in nats and in closeness. Such a tie comes and goes with the mix of rows
_WEAKENS_TO = 0.5  # by nature, as a share of the tie in the part of the reference where it is weakest


class Tendency(Rule, frozen=True, eq=False, kw_only=True):
    """A tie of two columns. `worst` is the least of it that a part of the table kept, as the other parts knew it."""

    closeness: float = 0.0  # its share of the closest tie that is possible
    least_closeness: float = 0.0  # in any part

    def remains(self, table: Table) -> Sequence[Kept]:
        """Estimates of the share of the tie that a batch has left. It is lost only if none of them finds it."""
        raise NotImplementedError

    @property
    def name(self) -> str:
        return f"{self.kind}({', '.join(sorted(self.columns))})"

    @property
    def tied(self) -> tuple[str, ...]:
        return self.columns

    @property
    def is_faint(self) -> bool:
        return max(2 * self.strength, self.least_closeness) < _FAINT

    @property
    def is_strong(self) -> bool:
        """Whether it told a nat of each row, and did so in every part of the table."""
        return 2 * self.strength * self.worst >= 1

    @property
    def is_listed(self) -> bool:
        return 2 * self.strength >= _LISTED_NATS

    def follows_from(self, others: Sequence[Rule]) -> bool:
        """From any chain of other ties, so that those which are left form a Chow–Liu forest."""
        ties, reached = [set(rule.columns) for rule in others if rule.is_tie], {self.columns[0]}
        while new := {name for tie in ties if tie & reached for name in tie} - reached:
            reached |= new
        return self.columns[1] in reached

    def allowed(self, table: Table) -> float:
        """No share of exceptions is safe, since it is judged by how much of the tie is left."""
        return 0.0

    def tried(self, table: Table) -> Trial:
        if not (views := [(share, error) for share, error in self.remains(table) if error < MOST_ERROR]):
            return Trial(self, 0, 0, 0.0)
        least = max(share - 2 * error for share, error in views)
        share, error = min(views, key=lambda view: (view[0] - _WEAKENS_TO) / view[1])
        # No shuffle turns a tie round, so a share below 0 adds nothing.
        evidence = (np.clip(_WEAKENS_TO - share, 0, _WEAKENS_TO) / error) ** 2 / 2 * (least < _WEAKENS_TO)
        if least >= _WEAKENS_TO:
            share, error = max(views, key=lambda view: view[0] - 2 * view[1])
        # A tie of less than a nat may outlast a shift or a sort, by what the rows' order tells of both columns.
        error = np.hypot(error, VAGUENESS / np.sqrt(min(2 * self.strength, 1)))
        lost = float(np.clip(1 - share, 0, 1))
        return Trial(self, *tally(self.marks(table)), float(evidence), lost, error, self.columns)
