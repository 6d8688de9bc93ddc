"""The rules that tie labels to their rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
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
_ONE_TO_ONE = 1.2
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
        ours, theirs = (_Pairs.of(sides, task) for sides in (task.sides, task.reference))
        if ours and theirs and (rules := ours.mixed_up([rule.remembering(theirs.sample) for rule in theirs.rules])):
            return cls.of(rules, "reference")
        if ours and (rules := ours.mixed_up(ours.rules) or ours.flawless(with_lookups=False)):
            return cls.of(rules)
        rules = theirs.flawless(with_lookups=True) if theirs and not len(task.sides.standing) else []
        return cls.of(rules, "reference") if rules else None

    @classmethod
    def of(cls, rules: Sequence[Rule], source: Source = "standing pairs") -> Self:
        """From settled rules."""
        return cls(tuple(rule for rule in rules if isinstance(rule, KINDS)), source=source)

    def likelihood(self, sides: Sides, columns: Bools | None = None) -> RuledLikelihood:
        return RuledLikelihood(self.rules, sides, columns)


@dataclass(frozen=True, eq=False)
class _Pairs:
    """Those that stand, and the rules that tie their labels to their rows."""

    whole: Table
    sample: Table
    task: Task

    @classmethod
    def of(cls, sides: Sides, task: Task) -> Self | None:
        if len(sides.standing) < FEWEST_ROWS:
            return None
        names = list((frame := standing_frame(sides)).columns)
        return cls(Table.whole(frame, names), Table.sample(frame, names, task.options.seed), task)

    @cached_property
    def rules(self) -> list[Rule]:
        return crossing(learn(self.sample, self.task.options.ignore_rules, KINDS), label_names(self.task.sides))

    def mixed_up(self, rules: Sequence[Rule]) -> list[Rule]:
        """If any of these shows a mix-up, those that have no other exceptions. The rate is for two such tests."""
        exchanges = [exchange_in(rule, self.whole) for rule in rules if may_be_mixed_up(rule, self.sample)]
        # The column that would show values to be traded by nature may not have been named.
        telling = (seen for seen in exchanges if self.task.has_every_column or not _is_one_to_one(seen.rule))
        if not any(seen.evidence > np.log(2 * len(rules) / self.task.copies_rate) for seen in telling):
            return []
        return [seen.rule for seen in without_natural_exceptions(exchanges, len(self.whole))]

    def flawless(self, *, with_lookups: bool) -> list[Rule]:
        rules = [rule for rule in self.rules if rule.exceptions <= _FLAWLESS * rule.rows]
        if not any(rule.is_exact and (with_lookups or not isinstance(rule, Lookup)) for rule in rules):
            return []
        return [(rule.remembering(self.whole) if with_lookups else rule).settled(self.whole) for rule in rules]


def _is_one_to_one(rule: Rule) -> bool:
    return isinstance(rule, Lookup) and len(rule.columns) == 2 and rule.fan_in < _ONE_TO_ONE


def crossing(rules: Sequence[Rule], labels: Sequence[str]) -> list[Rule]:
    """The sharpest of those that tie these columns to others."""
    ties: list[Rule] = [
        rule for rule in rules if isinstance(rule, KINDS) and len({name in labels for name in rule.columns}) == 2
    ]
    return sorted(ties, key=lambda rule: (not rule.is_exact, -rule.strength))[:_MOST_RULES]
