"""A batch with the rules that it is judged by. Each part is worked out when it is first asked for."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np
import pandas as pd

from ebops.columns.names import is_own
from ebops.numerics.arrays import Ints
from ebops.rulebook.blame import Breach, breaches
from ebops.rulebook.copies import shared_rows
from ebops.rulebook.kinds.key import Key
from ebops.rulebook.kinds.series import Series
from ebops.rulebook.rule import Marks, Rule, Trial
from ebops.rulebook.search import FEWEST_ROWS, TIES, could_be_a_name, joined, learn, without, worth_telling
from ebops.rulebook.standard import as_standards
from ebops.rulebook.table import Table
from ebops.rulebook.volume import Volume
from ebops.rulebook.vouching import is_intact, sharply_tied
from ebops.wording import listed

_EARLIER_STATE = 0.5  # a reference of whose rows the batch has this share is the same table, earlier
_MOST_JUDGED = 500  # rows of a large table


@dataclass(frozen=True, eq=False)
class Rulebook:
    frame: pd.DataFrame
    names: Sequence[str]
    ids: Sequence[str] = ()
    reference: pd.DataFrame | None = None
    saved: Sequence[Rule] = ()  # a model's, which stand in for a reference
    ignored: Sequence[str] = ()
    seed: int = 0
    weighs_volume: bool = True  # not where the rows are samples, or states of one table

    @cached_property
    def table(self) -> Table:
        """A sample of the rows to judge: those that the reference lacks, if it is an earlier state of the table."""
        return Table.sample(self.frame, self.names, self.seed, self.ids, self.new_rows)

    @cached_property
    def whole(self) -> Table:
        return Table.whole(self.frame, self.names, self.ids) if self.table.is_sample else self.table.in_order()

    @cached_property
    def new_rows(self) -> Ints | None:
        """None if all are."""
        if self.reference is None or len(self._shared_rows) < max(_EARLIER_STATE * len(self.reference), 1):
            return None
        return np.setdiff1d(np.arange(len(self.frame)), self._shared_rows, assume_unique=True)

    @cached_property
    def own(self) -> list[Rule]:
        """The ties that the batch shows by itself, and the steps of its times."""
        return [rule for rule in learn(self.all_rows, self.ignored, TIES) if rule.is_tie or isinstance(rule, Series)]

    @cached_property
    def standard(self) -> list[Rule]:
        """The rules of the reference, or else the saved ones."""
        if self.reference is None or len(self.reference) < FEWEST_ROWS:
            names = set(self.names)
            return [rule for rule in without(self.saved, self.ignored) if names >= set(rule.columns)]
        return as_standards(learn(self._earlier, self.ignored), self._earlier, self.table if len(self.table) else None)

    @cached_property
    def for_later(self) -> list[Rule]:
        """What later batches are to be judged by: the standard, or else this batch's own rules."""
        return self.standard or as_standards(learn(self.all_rows, self.ignored), self.all_rows)

    @cached_property
    def told(self) -> list[Rule]:
        """Those worth telling, with their exceptions among all the rows of the batch."""
        with np.errstate(over="ignore", invalid="ignore"):
            return [rule.counted(self.whole) for rule in worth_telling(self.for_later)]

    @cached_property
    def trials(self) -> list[Trial]:
        """Of the standard. Copies of a row are one witness, except to a key."""
        with np.errstate(over="ignore", invalid="ignore"):
            tables = ((rule, self.table if isinstance(rule, Key) else self.table.witnesses) for rule in self.standard)
            return [rule.tried(table) for rule, table in tables if len(table)]

    @cached_property
    def breaches(self) -> Callable[[float, tuple[str, ...]], list[Breach]]:
        """Of the standard, given the chance of any in a sound batch and the columns that can't move."""
        return cache(partial(breaches, self.trials, self.table.witnesses if self.trials else self.table))

    @cached_property
    def known(self) -> list[Rule]:
        """The standard, and the batch's own rules if that can't speak for every column."""
        covered = {name for rule in self.standard for name in rule.columns}
        lacking = (name for name in self.names if name not in covered and name not in self.ids)
        is_enough = self.standard and not any(self.table[name].distinct > 1 for name in lacking)
        return self.standard if is_enough else self.standard + self.own

    @cached_property
    def ties(self) -> list[Rule]:
        return [rule for rule in self.known if rule.is_tie]

    @cached_property
    def tied_columns(self) -> list[list[str]]:
        """Sets of columns that vouch for each other so sharply that one of them out of step would have shown."""
        intact = {trial.rule for trial in self.trials if is_intact(trial)}
        ties = (sharply_tied(rule, self.all_rows) for rule in self.ties if rule in intact or rule not in self.standard)
        groups = joined(tie for tie in ties if len(tie) > 1)
        ordered = ([name for name in self.names if name in group] for group in groups)
        return sorted(ordered, key=lambda names: (-len(names), self.names.index(names[0])))

    @cached_property
    def volume(self) -> Volume | None:
        if self.reference is None or not self.standard or self.new_rows is not None:
            return None
        return Volume.of(self.table, self._earlier)

    @property
    def where(self) -> str:
        """Where the standard held, in words."""
        if self.volume and self.volume.days > 1:
            return f"on the last {self.volume.days:,} days"
        return "where the model was fitted" if self.reference is None else "in the reference"

    def under(self, rules: Sequence[Rule]) -> "Rulebook":
        """The same rows, judged by these rules. Their cells are not read again."""
        book = replace(self, saved=rules)
        vars(book)["table"] = self.table
        return book

    def marks(self, rule: Rule) -> Marks:
        """For every row of the batch."""
        with np.errstate(over="ignore", invalid="ignore"):
            marks = rule.marks(self.whole)
        return marks if self.new_rows is None else marks * np.isin(np.arange(len(marks)), self.new_rows)

    def new_among(self, rows: Ints) -> Ints:
        return rows if self.new_rows is None else np.intersect1d(rows, self.new_rows)

    def with_exceptions(self, spared: Collection[str] = ()) -> list[Rule]:
        """The known rules that some rows break, the strongest first. None has a `spared` column.

        A standard must be broken more often than it was.
        """
        counts = {trial.rule: trial.exceptions * trial.is_unusual for trial in self.trials}
        broken = (rule for rule in self.known if counts.get(rule, rule.exceptions * (rule not in self.standard)))
        return sorted((rule for rule in broken if set(rule.columns).isdisjoint(spared)), key=lambda x: -x.strength)

    @property
    def warnings(self) -> list[str]:
        misspelt = (name for name in self.ignored if not could_be_a_name(name, self.names))
        warnings = [f"ignore_rules has {name!r}, which names no rule of these columns." for name in misspelt]
        earlier = [name for rule in self.saved for name in rule.columns] if self.reference is None else self.reference
        if lacking := [name for name in dict.fromkeys(earlier) if name not in self.frame and not is_own(name)]:
            warnings.append(f"The batch lacks {listed(lacking)}, which it had {self.where}.")
        if not self.weighs_volume:
            return warnings
        has_no_copies = any(isinstance(rule, Key) and rule.is_whole_row for rule in self.standard)
        if has_no_copies and len(self._shared_rows) == len(self.frame):
            warnings.append("The reference has every row of the batch already. It may have been loaded again.")
        return warnings + (self.volume.warnings if self.volume else [])

    def judging(self, rows: Ints) -> tuple[list[Rule], Table, Ints]:
        """Ties that these rows had no part in, a table to try them on, and where in it some of the rows are."""
        others = np.setdiff1d(np.arange(len(self.frame)), rows, assume_unique=True)
        sound = Table.sample(self.frame, self.names, self.seed, self.ids, others)
        ties = [rule for rule in self.standard or as_standards(learn(sound, self.ignored, TIES), sound) if rule.is_tie]
        chosen = np.append(rows[:_MOST_JUDGED], sound.positions[: max(len(self.table) - _MOST_JUDGED, 0)])
        table = self.whole if not self.table.is_sample else Table.sample(self.frame, self.names, 0, self.ids, chosen)
        return ties, table, np.flatnonzero(np.isin(table.positions, rows))

    @cached_property
    def _shared_rows(self) -> Ints:
        names = [name for name in self._shared_names if name not in self.ids]
        if self.reference is None or not len(self.reference) or not names:
            return np.empty(0, np.intp)
        return shared_rows(self.frame, self.reference, names)

    @cached_property
    def _earlier(self) -> Table:
        return Table.sample(
            self.frame if self.reference is None else self.reference, self._shared_names, self.seed, self.ids
        )

    @cached_property
    def all_rows(self) -> Table:
        """A sample of the batch, with the rows that the reference has too."""
        return self.table if self.new_rows is None else Table.sample(self.frame, self.names, self.seed, self.ids)

    @property
    def _shared_names(self) -> list[str]:
        return [name for name in self.names if self.reference is not None and name in self.reference.columns]
