"""Leave out of a reference the partitions that disagree with the rest.

A partition that never passed against others is put to their vote. Each voter's rules are learnt from its own rows,
since rules learnt from all of them would make room for the very fault that is sought. One that breaks the rules of most
voters is left out. Where that leaves none, the batch votes too. If that settles nothing, nobody can tell who is right.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pyarrow as pa

from ebops.batch.input_tables import MOST_UNNAMED_COLUMNS
from ebops.columns.reader import Reader
from ebops.monitor.parts import Part
from ebops.monitor.stacking import stacked, without_empty_columns
from ebops.numerics.threads import serial_blas
from ebops.options import Options
from ebops.rulebook.book import Rulebook
from ebops.storage.frames import to_frame
from ebops.wording import listed

_VOTER_ROWS = 60  # smaller partitions vote together with their neighbours


@dataclass(frozen=True, eq=False)
class Vetted:
    kept: list[Part]
    left_out: dict[Part, str]  # each with the reason
    doubt: str = ""  # why the batch can't be called sound, although nothing is left to compare it with


@dataclass(eq=False)
class _Voter:
    rows: pa.Table
    options: Options
    parts: Sequence[Part] = ()
    _objections: dict["_Voter", list[str]] = field(default_factory=dict)

    @cached_property
    def book(self) -> Rulebook:
        options, frame = self.options, to_frame(self.rows)
        is_all_named = options.feature_columns or (options.swap_columns and not options.label_columns)
        wanted = dict.fromkeys([*options.columns, *(() if is_all_named else frame.columns)])
        usable = [name for name in wanted if name in frame and not Reader(frame[name]).is_nested]
        names = sorted(usable[:MOST_UNNAMED_COLUMNS], key=frame.columns.get_loc)
        return Rulebook(frame, names, options.id_column, ignored=options.ignore_rules, seed=options.seed)

    def objection_to(self, other: "_Voter") -> list[str]:
        """The columns in which the other breaks this one's rules."""
        if other not in self._objections:
            judged = other.book.under(self.book.for_later)
            found = judged.breaches(self.options.false_alarm_rate, self.options.id_column)
            self._objections[other] = [name for breach in found for name in breach.columns or ["doubled rows"]]
        return self._objections[other]


def vetted(parts: Sequence[Part], batch: pa.Table, options: Options) -> Vetted:
    if all(part.is_trusted for part in parts):
        return Vetted(list(parts), {})
    filled = {name for part in parts for name in without_empty_columns(part.sample.rows).column_names}
    columns = [name for name in batch.column_names if name in filled]
    voters = [
        _Voter(stacked([part.sample.rows for part in group], columns), options, group) for group in _grouped(parts)
    ]
    today = _Voter(batch.select(columns), options)
    with serial_blas():
        outvoted = _outvoted(voters, voters)
        if len(outvoted) == len(voters) or (len(parts) == 1 and not parts[0].holds_several):
            outvoted = _outvoted(voters, [*voters, today])
        for voter in _habitual(voters, today) if outvoted else ():
            outvoted.pop(voter, None)
    reasons = {
        part: f"it breaks the others' rules in {listed(names)}"
        for voter, names in outvoted.items()
        for part in voter.parts
        if not part.is_trusted
    }
    if kept := [part for part in parts if part not in reasons]:
        return Vetted(kept, reasons)
    doubt = (
        f"This batch and {listed([part.label for part in parts], 3)} break each other's rules in "
        f"{listed(list(dict.fromkeys(name for names in outvoted.values() for name in names)))}, and nothing says which "
        "is right. The next partitions will."
    )
    return Vetted([], reasons, doubt)


def _outvoted(tried: Sequence[_Voter], voters: Sequence[_Voter]) -> dict[_Voter, list[str]]:
    outvoted = {}
    for one in (one for one in tried if not all(part.is_trusted for part in one.parts)):
        others, objections = [voter for voter in voters if voter is not one], list[list[str]]()
        for asked, voter in enumerate(others):
            if 2 * len(objections) > len(others) or 2 * (asked - len(objections)) >= len(others):
                break  # the rest can't change the outcome
            objections += filter(None, [voter.objection_to(one)])
        if 2 * len(objections) > len(others):
            outvoted[one] = list(dict.fromkeys(objections[0]))
    return outvoted


def _habitual(voters: Sequence[_Voter], today: _Voter) -> Iterator[_Voter]:
    """Partitions that are like the batch at the same time of two weeks, or of two days, differ by nature."""
    for habit in {habit for voter in voters for part in voter.parts for habit in part.habits}:
        twins = [voter for voter in voters if all(habit in part.habits for part in voter.parts)]
        if len(twins) > 1 and not any(one.objection_to(today) or today.objection_to(one) for one in twins):
            yield from twins


def _grouped(parts: Sequence[Part]) -> list[list[Part]]:
    groups: list[list[Part]] = [[]]
    for part in parts:
        if _rows_in(groups[-1]) >= _VOTER_ROWS:
            groups.append([])
        groups[-1].append(part)
    if len(groups) > 1 and _rows_in(groups[-1]) < _VOTER_ROWS:
        groups[-2:] = [groups[-2] + groups[-1]]
    return groups


def _rows_in(parts: Sequence[Part]) -> int:
    return sum(len(part.sample.rows) for part in parts)
