"""A fault that is put into a copy of a sound table on purpose."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ebops.columns.cells import take
from ebops.numerics.arrays import Ints


@dataclass(frozen=True, eq=False)
class Damage:
    name: str
    columns: tuple[str, ...]
    table: pd.DataFrame
    truth: pd.DataFrame  # the best that a repair could give


@dataclass(frozen=True, eq=False)
class Trial:
    """A sound table with its rows in their proper order, and the `columns` to damage."""

    table: pd.DataFrame
    columns: tuple[str, ...]
    groups: Ints  # of each row
    ids: np.ndarray
    rng: np.random.Generator

    def damage(self, name: str, columns: Mapping[str, pd.Series]) -> Damage:
        """The table with these columns in place of its own."""
        return Damage(name, self.columns, self._with(columns), self.table)

    def misplaced(self, name: str, source: Ints) -> Damage:
        """Each row gets the cells of the row `source`, or none for −1. Cells that no row gets are gone for good."""
        kept = np.isin(rows := np.arange(len(self.table)), source)
        truth = self.table if kept.all() else self._moved(np.where(kept, rows, -1))
        return Damage(name, self.columns, self._moved(source), truth)

    def without(self, name: str, lost: Ints) -> Damage:
        """The columns lose these rows, and the rest of each group moves up."""

        def closed_up(members: Ints) -> Ints:
            return np.append(members[~np.isin(members, lost)], np.full(len(members), -1))[: len(members)]

        return self.misplaced(name, self.within_groups(closed_up))

    def sorted_by(self, keys: np.ndarray) -> Ints:
        """A source for each row, from a stable sort within each group."""
        return self.within_groups(lambda members: members[np.argsort(keys[members], kind="stable")])

    def within_groups(self, arrange: Callable[[Ints], Ints]) -> Ints:
        """A source for each row, from a rearrangement of each group's rows."""
        source = np.arange(len(self.table))
        for members in pd.Series(source).groupby(self.groups).indices.values():
            source[members] = arrange(members)
        return source

    def _moved(self, source: Ints) -> pd.DataFrame:
        return self._with({name: take(self.table[name], source).set_axis(self.table.index) for name in self.columns})

    def _with(self, columns: Mapping[str, pd.Series]) -> pd.DataFrame:
        """Like `assign`, which can't take a column named "self"."""
        table = self.table.copy()
        for name, values in columns.items():
            table[name] = values
        return table
