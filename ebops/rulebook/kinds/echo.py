"""One cell holds another, or spells it differently. Only letters and digits count, in either case."""

from collections.abc import Iterator, Sequence
from functools import cache
from operator import contains
from typing import Self

import numpy as np

from ebops.numerics.arrays import Floats
from ebops.rulebook.rule import HOLDS, Marks, Rule, marked
from ebops.rulebook.table import Table

_PROBED_ROWS = 16
_KEPT = 4  # nominees for each column
_MOST_EXCEPTIONS = 0.25  # names get shortened, and lose their accents
_LEAST_LENGTH = 2  # of the median cell. One letter is found anywhere
_MOST_LENGTHS, _LONGEST_SEARCHED = 60, 200  # of the values that are sought in a cell, and of that cell


class Echo(Rule, frozen=True, eq=False, kw_only=True, tag="echo"):
    is_exact, slack, interest = True, 0.002, 1.0

    is_whole: bool = False  # the two are mostly the same but for their spelling

    @classmethod
    def learn(cls, table: Table, known: Sequence[Rule]) -> Iterator[Self]:
        # Fractions echo nothing, and two numbers that are equal are arithmetic.
        fields = [one for one in table.varying if not one.is_numeric or one.is_time or not one.decimals]
        if all(one.is_numeric and not one.is_time for one in fields):
            return
        probes = {one.name: table.probe[one.name].plain[:_PROBED_ROWS].tolist() for one in fields}
        seen = {frozenset(rule.columns) for rule in known if rule.kind == "arithmetic"}
        for part in fields:
            texts = probes[part.name]
            if not (rows := [row for row, text in enumerate(texts) if len(text) >= _LEAST_LENGTH]):
                continue
            scores = {}
            for whole in fields:
                is_number = (one.is_numeric and not one.is_time for one in (part, whole))
                if whole is not part and not all(is_number):
                    others = probes[whole.name]
                    hits = sum(texts[row] in others[row] for row in rows)
                    if 2 * hits > sum(bool(others[row]) for row in rows):
                        scores[whole.name] = hits - sum(texts[row] in others[row - 1] for row in rows)
            for name in sorted(filter(scores.get, scores), key=lambda name: -scores[name])[:_KEPT]:
                columns = part.name, name
                if frozenset(columns) not in seen and (rule := cls(columns=columns).proven(table, _MOST_EXCEPTIONS)):
                    seen.add(frozenset(columns))
                    yield rule.but(is_whole=bool(2 * (part.plain == table[name].plain).sum() > len(table)))

    @property
    def text(self) -> str:
        return f"{self.columns[1]} {'spells' if self.is_whole else 'contains'} {self.columns[0]}"

    def marks(self, table: Table) -> Marks:
        part, whole = (table[name] for name in self.columns)
        return marked(np.fromiter(map(contains, whole.plain, part.plain), bool, len(table)), part.filled & whole.filled)

    def implied(self, table: Table, column: str) -> Floats:
        """Where the cell doesn't fit: the longest of the column's other values that does."""
        if column != self.columns[0]:
            return super().implied(table, column)
        part, whole = (table[name] for name in self.columns)
        holds, known = self.marks(table) == HOLDS, part.vocabulary
        lengths = sorted({len(text) for text in known if len(text) >= _LEAST_LENGTH}, reverse=True)[-_MOST_LENGTHS:]

        @cache
        def longest_in(text: str) -> float:
            pieces = (text[start : start + size] for size in lengths for start in range(len(text) - size + 1))
            return known.get(next(filter(known.__contains__, pieces), ""), np.nan)

        wanted = np.where(holds, part.keys, np.nan)
        wanted[~holds] = [longest_in(text[:_LONGEST_SEARCHED]) for text in whole.plain[~holds]]
        return wanted

    def determines(self) -> Iterator[tuple[frozenset[str], str]]:
        yield frozenset(self.columns[1:]), self.columns[0]
        if self.is_whole:
            yield frozenset(self.columns[:1]), self.columns[1]

    def follows_from(self, others: Sequence[Rule]) -> bool:
        steps = [rule.columns for rule in others if isinstance(rule, Echo)]
        steps += [rule.columns[::-1] for rule in others if isinstance(rule, Echo) and rule.is_whole]
        holders = {self.columns[0]}
        while new := {whole for part, whole in steps if part in holders} - holders:
            holders |= new
        return self.columns[1] in holders
