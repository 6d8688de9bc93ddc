"""The faults that ebops knows, put into a copy of a table whose rows are in their proper order."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ebops.columns.cells import take
from ebops.numerics.arrays import Ints, random_partners

_SHUFFLED_SHARE = 0.1
_SWAPPED_SHARE = 0.03


@dataclass(frozen=True, eq=False)
class Damage:
    name: str
    columns: tuple[str, ...]
    table: pd.DataFrame
    truth: pd.DataFrame  # the best that a repair could give


def misplacements(
    table: pd.DataFrame, columns: Sequence[str], groups: Ints, ids: np.ndarray, rng: np.random.Generator
) -> Iterator[Damage]:
    """Faults in which the `columns` move together, between rows of the same group. `ids` name the rows."""
    rows = np.arange(len(table))

    def moved(source: Ints) -> pd.DataFrame:
        return _with(table, {name: take(table[name], source).set_axis(table.index) for name in columns})

    def within_groups(arrange: Callable[[Ints], Ints]) -> Ints:
        source = rows.copy()
        for members in pd.Series(rows).groupby(groups).indices.values():
            source[members] = arrange(members)
        return source

    chosen, some = np.sort(rng.choice(rows, max(2, round(_SHUFFLED_SHARE * len(rows))), replace=False)), rows.copy()
    some[chosen] = chosen[random_partners(groups[chosen], rng)]
    sources = {
        f"{_SHUFFLED_SHARE:.0%} of the rows shuffled": some,
        "all rows shuffled": random_partners(groups, rng),
        "rows reversed": within_groups(lambda members: members[::-1]),
        "rows sorted as text (1, 10, 100, 2)": within_groups(
            lambda members: members[ids[members].astype(str).argsort()]
        ),
    }
    for name, source in sources.items():
        yield Damage(name, tuple(columns), moved(source), table)
    lost = rng.integers(len(rows) // 5, 4 * len(rows) // 5)
    source = within_groups(lambda members: np.append(members[members != lost], -1)[: len(members)])
    yield Damage(
        "one row dropped before a join", tuple(columns), moved(source), moved(np.where(rows == lost, -1, rows))
    )


def swaps(table: pd.DataFrame, columns: Sequence[str], rng: np.random.Generator) -> Iterator[Damage]:
    """Two of the `columns` change places in some rows."""
    cells = table[list(columns)].to_numpy(object, copy=True)
    for row in rng.choice(len(table), max(1, round(_SWAPPED_SHARE * len(table))), replace=False):
        pair = rng.choice(len(columns), 2, replace=False)
        cells[row, pair] = cells[row, pair[::-1]]
    swapped = pd.DataFrame(cells, table.index, list(columns), dtype=object)
    alike = table[list(columns)].dtypes.nunique() == 1
    swapped = swapped.astype(table[columns[0]].dtype) if alike else swapped.infer_objects()
    yield Damage(
        f"values swapped in {_SWAPPED_SHARE:.0%} of the rows",
        tuple(columns),
        _with(table, {name: swapped[name] for name in columns}),
        table,
    )


def _with(table: pd.DataFrame, columns: Mapping[str, pd.Series]) -> pd.DataFrame:
    """Like `assign`, which can't take a column named "self"."""
    table = table.copy()
    for name, values in columns.items():
        table[name] = values
    return table
