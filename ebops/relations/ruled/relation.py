"""The rules that tie labels to their rows."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np

from ebops.matching.sides import Sides
from ebops.numerics.arrays import Bools
from ebops.relations.base import Relation, Source, Task
from ebops.relations.ruled.likelihood import RuledLikelihood
from ebops.relations.ruled.tables import label_names, standing_frame
from ebops.rulebook.exchanges import exchange_in, may_be_mixed_up, without_natural_exceptions
from ebops.rulebook.kinds.arithmetic import Arithmetic
from ebops.rulebook.kinds.echo import Echo
from ebops.rulebook.kinds.lookup import Lookup
from ebops.rulebook.kinds.order import Order
from ebops.rulebook.rule import Rule
from ebops.rulebook.search import FEWEST_ROWS, learn
from ebops.rulebook.table import Table

KINDS = Arithmetic, Echo, Lookup, Order
_MOST_RULES = 12
_FLAWLESS = 0.002  # of the rows may break a rule


class Ruled(Relation, frozen=True, eq=False, tag="ruled"):
    can_fill: ClassVar[bool] = False  # a value that a rule implies is a proposal, and no estimate
    rules: tuple[Arithmetic | Echo | Lookup | Order, ...]

    @classmethod
    def fit(cls, task: Task) -> Self | None:
        """A test would take a rule's natural exceptions for misplaced labels. So it needs a rule that has none.

        A lookup with none may still have them in the next batch, unless a mix-up shows what they are.
        """
        if not task.links or task.fills:
            return None
        labels = label_names(task.sides)
        parts: dict[Source, Sides] = {"standing pairs": task.sides, "reference": task.reference}
        for source, sides in parts.items():
            if len(sides.standing) >= FEWEST_ROWS:
                frame = standing_frame(sides)
                sample = Table.sample(frame, list(frame.columns), task.options.seed)
                whole = Table.whole(frame, sample.names)
                rules = crossing(learn(sample, task.options.ignore_rules, KINDS), labels)
                exchanges = [exchange_in(rule, whole) for rule in rules if may_be_mixed_up(rule, sample)]
                if any(seen.evidence > np.log(len(rules) / task.copies_rate) for seen in exchanges):
                    return cls.of([seen.rule for seen in without_natural_exceptions(exchanges, len(whole))], source)
                flawless = [seen.rule for seen in exchanges if len(seen.rows) <= _FLAWLESS * len(whole)]
                if any(rule.is_exact and (source == "reference" or not isinstance(rule, Lookup)) for rule in flawless):
                    return cls.of(flawless, source)
        return None

    @classmethod
    def of(cls, rules: Sequence[Rule], source: Source = "standing pairs") -> Self:
        """From settled rules."""
        return cls(tuple(rule for rule in rules if isinstance(rule, KINDS)), source=source)

    def likelihood(self, sides: Sides, columns: Bools | None = None) -> RuledLikelihood:
        return RuledLikelihood(self.rules, sides, columns)


def crossing(rules: Sequence[Rule], labels: Sequence[str]) -> list[Rule]:
    """The sharpest of those that tie these columns to others."""
    ties: list[Rule] = [
        rule for rule in rules if isinstance(rule, KINDS) and len({name in labels for name in rule.columns}) == 2
    ]
    return sorted(ties, key=lambda rule: (not rule.is_exact, -rule.strength))[:_MOST_RULES]
