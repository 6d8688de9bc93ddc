"""One column is never above another, though their ranges overlap."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from ebops.numerics.arrays import Floats
from ebops.rulebook.kinds.arithmetic import Arithmetic
from ebops.rulebook.rule import Marks, Rule, marked
from ebops.rulebook.table import Table

_KEPT = 4  # nominees for each column
_MOST_REVERSED = 0.1  # of the rows that a shuffle reverses
_LEAST_STRICT = 0.1  # of the rows. With fewer, the columns are equal


class Order(Rule, frozen=True, eq=False, kw_only=True, tag="order"):
    slack = 0.03  # an order often holds by a margin that drifts
    interest = 1.0

    is_time: bool = False
    usual_gap: float = 0.0

    @classmethod
    def learn(cls, table: Table, known: Sequence[Rule]) -> Iterator[Self]:
        for is_time in (False, True):
            names = [
                one.name for one in table.varying if one.is_numeric and one.is_time == is_time and one.distinct > 2
            ]
            values = np.array([table.probe[name].numbers for name in names])
            for low, name in zip(values, names, strict=True):
                above, below = (low > values).sum(axis=1), (low < values).sum(axis=1)
                chance = np.mean([(np.roll(low, by) > values).sum(axis=1) for by in (1, 2, 3)], axis=0)
                scores = chance * (above <= _MOST_REVERSED * chance + 1) * (below >= _LEAST_STRICT * len(low))
                for high in np.argsort(-scores, kind="stable")[:_KEPT]:
                    if scores[high] > 1 and (rule := cls(columns=(name, names[high]), is_time=is_time).proven(table)):
                        yield rule

    @property
    def name(self) -> str:
        return f"order({' <= '.join(self.columns)})"

    @property
    def text(self) -> str:
        return f"{self.columns[0]} is never {'after' if self.is_time else 'above'} {self.columns[1]}"

    def marks(self, table: Table) -> Marks:
        gaps = self._gaps(table)
        return marked(gaps >= 0, ~np.isnan(gaps))

    def remembering(self, table: Table) -> Self:
        return self.but(usual_gap=float(np.nanmedian(self._gaps(table))))

    def _cases(self, table: Table, marks: Marks) -> int:
        """Columns that drift across each other do so by a little. Misplaced values miss by about the usual gap."""
        return super()._cases(table, marks * (self._gaps(table) < -self.usual_gap / 2))

    def _gaps(self, table: Table) -> Floats:
        return table[self.columns[1]].numbers - table[self.columns[0]].numbers

    def follows_from(self, others: Sequence[Rule]) -> bool:
        """From a chain of orders, in which a sum is above its terms and a column is level with its copy."""
        steps = [rule.columns for rule in others if isinstance(rule, Order)]
        for rule in others:
            if isinstance(rule, Arithmetic) and set(self.columns) <= set(rule.columns):
                return True
            if isinstance(rule, Arithmetic) and not rule.is_product and not rule.constant:
                steps += [(term, rule.columns[0]) for term in rule.columns[1:]]
                steps += [rule.columns] * (len(rule.columns) == 2)
        above = {self.columns[0]}
        while new := {high for low, high in steps if low in above} - above:
            above |= new
        return self.columns[1] in above
