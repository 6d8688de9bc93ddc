"""One cell holds another, or spells it differently. Only letters and digits count, in either case.

A date that ends with its year is also read with the year first.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from operator import contains
from typing import Self

import numpy as np

from ebops.numerics.arrays import Floats
from ebops.rulebook.dates import with_the_year_first
from ebops.rulebook.rule import HOLDS, Marks, Rule, marked
from ebops.rulebook.table import Field, Table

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
        turned = {one.name: with_the_year_first(table.probe[one.name]) for one in fields}
        for part in fields:
            texts = probes[part.name]
            if not (rows := [row for row, text in enumerate(texts) if len(text) >= _LEAST_LENGTH]):
                continue
            scores = {}
            for whole in fields:
                is_number = (one.is_numeric and not one.is_time for one in (part, whole))
                if whole is not part and not all(is_number):
                    for others in (probes[whole.name], *turned[whole.name]):
                        hits = sum(texts[row] in others[row] for row in rows)
                        if 2 * hits > sum(bool(others[row]) for row in rows):
                            scores[whole.name] = hits - sum(texts[row] in others[row - 1] for row in rows)
                            break
            for name in sorted(filter(scores.get, scores), key=lambda name: -scores[name])[:_KEPT]:
                columns = part.name, name
                if frozenset(columns) not in seen and (rule := cls(columns=columns).proven(table, _MOST_EXCEPTIONS)):
                    seen.add(frozenset(columns))
                    equal = max((part.plain == texts).sum() for texts in _readings(table[name]))
                    yield rule.but(is_whole=bool(2 * equal > len(table)))

    @property
    def text(self) -> str:
        return f"{self.columns[1]} {'spells' if self.is_whole else 'contains'} {self.columns[0]}"

    def marks(self, table: Table) -> Marks:
        part, whole = (table[name] for name in self.columns)
        holds = [np.fromiter(map(contains, texts, part.plain), bool, len(table)) for texts in _readings(whole)]
        return marked(np.any(holds, axis=0), part.filled & whole.filled)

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


def _readings(whole: Field) -> list[np.ndarray]:
    return [whole.plain, *with_the_year_first(whole)]
