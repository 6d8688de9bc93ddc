"""The order in which a batch holds its rows, and so the one in which every fault looks for shifts, sorts and runs."""

from collections.abc import Collection, Iterator, Sequence
from typing import Literal

import msgspec
import numpy as np
import pandas as pd

from ebops.columns.kinds import usable_columns
from ebops.columns.reader import Reader
from ebops.numerics.arrays import Floats, Ints

_DENSE = 0.5  # of the integers in its range are in a serial column
_DISTINCT = 0.99  # of a column's times. Rows with equal ones would be in no order, and a shift would mispair them
_MOST_COLUMNS_TRIED = 4
_PROBED_ROWS = 2000
_ALIKE = 4.5  # standard errors, by which neighbours are more alike than rows in no order
_TAIL_BY_CHANCE = 0.01


class RowOrder(msgspec.Struct, frozen=True):
    by: Literal["ids", "arrival", "column"] = "ids"
    column: str | None = None

    def positions(self, table: pd.DataFrame, arrival: Ints) -> Ints:
        """Of the rows of a `table` that is sorted by id, each of which was given at its place in `arrival`."""
        if self.column is not None:
            return Reader(table[self.column]).order
        return arrival.argsort() if self.by == "arrival" else np.arange(len(table))


def choose_order(table: pd.DataFrame, arrival: Ints | None, movable: Collection[str]) -> RowOrder:
    """For a `table` that is sorted by ids or hashes which hold none. It has no `arrival` if it comes from a warehouse.

    The order of arrival comes first, because a serial column may have slipped with its block. A column's
    order takes its place where the rows show that one, and not the other: they were sorted or shuffled on their way.
    """
    names = usable_columns(table)
    serials, times = _counting_columns(table, [name for name in names if isinstance(name, str) and name not in movable])
    given = [] if arrival is None else [RowOrder("arrival")]
    if not serials and not times:
        return [*given, RowOrder()][0]
    orders = [*given, *(RowOrder("column", name) for name in [*serials, *times][:_MOST_COLUMNS_TRIED])]
    lines = {order: order.positions(table, np.empty(0, np.intp) if arrival is None else arrival) for order in orders}
    for shows in (_ends_in_empty_cells, _has_like_neighbours):
        for order, rows in lines.items():
            if any(shows(table[name], rows) for name in names if name != order.column):
                return order
    return RowOrder("column", serials[0]) if serials else orders[0]


def numbered_in_order(reference: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """A reference's order is that of its index. This one's is that of the `columns`, if it has them."""
    if not columns or not set(columns) <= set(reference.columns):
        return reference
    return reference.take(np.lexsort([_ranks(reference[name]) for name in columns[::-1]])).reset_index(drop=True)


def _ranks(column: pd.Series) -> Floats:
    cells = Reader(column)
    if cells.numeric_kind:
        return cells.numbers
    return cells.spread(cells.texts.argsort().argsort().astype(float))


def _counting_columns(table: pd.DataFrame, names: Sequence[str]) -> tuple[list[str], list[str]]:
    """The serial columns, and those of times. One that slipped has empty or doubled cells, and is neither."""
    serials, times = list[str](), list[str]()
    for name, cells in _full_columns(table, names):
        if cells.numeric_kind == "count":
            if np.ptp(cells.numbers) < len(table) / _DENSE and len(cells.distinct) == len(table):
                serials.append(name)
        elif cells.numeric_kind == "time" and len(cells.distinct) >= _DISTINCT * len(table):
            times.append(name)
    return serials, times


def _full_columns(table: pd.DataFrame, names: Sequence[str]) -> Iterator[tuple[str, Reader]]:
    for name in names:
        cells = Reader(table[name])
        if cells.numeric_kind in ("count", "time") and not np.isnan(cells.numbers).any():
            yield name, cells


def _ends_in_empty_cells(column: pd.Series, rows: Ints) -> bool:
    """As it does in the order in which it lost rows."""
    empty = Reader(column).empty
    return bool(empty[rows[-1]] and empty.mean() ** empty[rows[::-1]].argmin() < _TAIL_BY_CHANCE)


def _has_like_neighbours(column: pd.Series, rows: Ints) -> bool:
    first = np.arange(0, len(rows) - 1, max(1, len(rows) // _PROBED_ROWS))
    ranks = pd.Series(_ranks(column.take(rows[np.append(first, first + 1)]))).rank(na_option="bottom").to_numpy()
    before, after = np.split(ranks - ranks.mean(), 2)
    # Two rare values that chance put side by side would count for much, so the products are their own yardstick.
    products = before * after
    return bool(products.sum() > _ALIKE * np.sqrt((products**2).sum()))
