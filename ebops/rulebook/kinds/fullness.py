"""How often a column is filled, and when it is not."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from ebops.columns.reader import ALWAYS_CLASSES
from ebops.numerics.arrays import Ints
from ebops.rulebook.rule import Marks, Rule, marked
from ebops.rulebook.table import Field, Table
from ebops.wording import quoted

_FEWEST_CASES = 10
_PROBED_CASES = 24
_KEPT = 2  # nominees for each column
_USUALLY = 0.85
_NEARLY_FULL = 0.01
_SHORTEST_SPELL, _SPELL_NATS = 50, 20.0
_STRENGTH = 0.3


class Fullness(Rule, frozen=True, eq=False, kw_only=True, tag="fullness"):
    """With two columns: the first is empty, or filled, only where the second holds one value, or none."""

    slack = 0.1

    when_filled: bool = False
    key: float | None = None
    value: str = ""
    empty_share: float = 0.0  # of the column, where it was learnt

    @classmethod
    def learn(cls, table: Table, known: Sequence[Rule]) -> Iterator[Self]:
        fields = [table[name] for name in table.names if name not in table.ids and table[name].filled.any()]
        codes = None
        for one in fields:
            rule = cls(columns=(one.name,), empty_share=float(1 - one.filled.mean())).counted(table)
            yield rule.but(strength=_STRENGTH * (1 - rule.empty_share))
            when_filled = bool(2 * rule.exceptions > rule.rows)
            if len(cases := np.flatnonzero(one.filled == when_filled)) >= _FEWEST_CASES:
                codes = np.array([other.codes for other in fields]) if codes is None else codes
                yield from cls._conditions(table, one, when_filled, fields, codes[:, cases[:_PROBED_CASES]])

    @classmethod
    def _conditions(
        cls, table: Table, one: Field, when_filled: bool, fields: Sequence[Field], cases: np.ndarray
    ) -> Iterator[Self]:
        """`cases` are the codes of all the `fields` in some of the rows where `one` is in its rarer state."""
        usual = np.sort(cases, axis=1)[:, cases.shape[1] // 2]
        shares = {}
        for index in np.flatnonzero((cases == usual[:, None]).mean(axis=1) > _USUALLY).tolist():
            if fields[index] is not one and (usual[index] < 0 or fields[index].distinct <= ALWAYS_CLASSES):
                shares[index] = (fields[index].codes == usual[index]).mean()
        for index in sorted(shares, key=lambda index: shares[index])[:_KEPT]:
            other = fields[index]
            row = int((other.codes == usual[index]).argmax())
            key, value = (None, "empty") if usual[index] < 0 else (float(other.keys[row]), quoted(other.cell(row)))
            rule = cls(columns=(one.name, other.name), when_filled=when_filled, key=key, value=value)
            if shares[index] < 0.5 and (proven := rule.proven(table)):
                # It tells as much of the rows on which it is silent, since few of those meet the condition.
                yield proven.but(strength=float(proven.chances[0] * (1 - proven.exceptions / proven.rows)))

    @property
    def text(self) -> str:
        column, share = self.columns[0], self.empty_share
        if len(self.columns) == 2:
            return f"{column} is {'filled' if self.when_filled else 'empty'} only if {self.columns[1]} is {self.value}"
        if share > _NEARLY_FULL:
            return f"{column} is filled in {1 - share:.0%} of the rows"
        return f"{column} is {'hardly ever' if share else 'never'} empty"

    @property
    def failing(self) -> str:
        return "have it empty" if len(self.columns) == 1 else super().failing

    def marks(self, table: Table) -> Marks:
        filled = table[self.columns[0]].filled
        if len(self.columns) == 1:
            return marked(filled, np.ones(len(table), bool))
        other = table[self.columns[1]]
        return marked(~other.filled if self.key is None else other.keys == self.key, filled == self.when_filled)

    def as_standard(self, table: Table, parts: Sequence[Ints]) -> Self:
        """A column that was empty for a spell, as a question that was asked only in some years, may be so again."""
        filled = table[self.columns[0]].filled[np.concatenate(parts)]
        gaps = np.diff(np.flatnonzero(np.r_[True, filled, True])) - 1
        rule, spell = super().as_standard(table, parts), gaps.max()
        is_beyond_chance = spell * -np.log(max(self.empty_share, 1e-9)) > _SPELL_NATS
        return rule.but(worst=1.0) if not self.is_tie and spell >= _SHORTEST_SPELL and is_beyond_chance else rule

    @property
    def is_listed(self) -> bool:
        return len(self.columns) == 2 or self.empty_share <= _NEARLY_FULL

    def follows_from(self, others: Sequence[Rule]) -> bool:
        """One reason for a column's gaps is enough, and two columns that are empty together need one rule."""
        conditions = [rule.columns for rule in others if isinstance(rule, Fullness) and len(rule.columns) == 2]
        return any(columns[0] == self.columns[0] or columns == self.columns[::-1] for columns in conditions)
