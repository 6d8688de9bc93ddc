"""Check the tables that a user gives against the options and the limits, and put their rows in a fixed order."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ebops.batch.content_order import order_by_content
from ebops.batch.counters import is_counter
from ebops.batch.random_ids import are_random
from ebops.batch.row_names import names_by_cells
from ebops.batch.row_order import RowOrder, choose_order, numbered_in_order
from ebops.columns.kinds import describe, encode, usable_columns
from ebops.columns.names import CLASH_SUFFIX, is_own, marker_of, require_columns
from ebops.errors import InputError, LimitError
from ebops.numerics.arrays import Ints
from ebops.options import Goal, Options

MOST_ROWS = 20_000_000
MOST_COLUMNS = 500
MOST_UNNAMED_COLUMNS = 200
_SORTING_COLUMNS = 20


def require_work(goal: Goal, options: Options, has_labels: bool) -> None:
    if options.names_no_columns and goal != "fill":
        if has_labels and goal not in ("link", "repair"):
            raise InputError("A second table needs label_columns.")
        if options.states_noise or options.permutations or options.carry_columns:
            raise InputError("A noise model, method='paper', permutations and carry_columns need named columns.")
    elif goal in ("link", "fill") and not options.label_columns:
        raise InputError(f"{goal} needs label_columns.")
    elif goal == "unscramble" and not options.swap_columns:
        raise InputError("unscramble needs swap_columns.")
    if max(map(len, (options.feature_columns, options.label_columns, options.swap_columns))) > MOST_COLUMNS:
        raise LimitError(f"ebops takes at most {MOST_COLUMNS} feature, label or swap columns.")


def require_frame(frame: Any, name: str) -> pd.DataFrame:
    if frame.columns.has_duplicates:
        raise InputError(f"Two columns of the {name} are named {frame.columns[frame.columns.duplicated()][0]!r}.")
    if len(frame) > MOST_ROWS:
        raise LimitError(f"There are {len(frame):,} rows in the {name}; the limit is {MOST_ROWS:,}. Partition it.")
    return frame


def require_searchable(table: pd.DataFrame, options: Options) -> None:
    if options.names_no_columns and sum(not is_own(str(name)) for name in table.columns) > MOST_UNNAMED_COLUMNS:
        raise LimitError(f"With no column names, ebops takes at most {MOST_UNNAMED_COLUMNS} columns. Select some.")


def row_columns(options: Options) -> list[str]:
    single = [column for column in (options.order_by, options.exposure_column) if column]
    rules = (*options.ordered, *options.bounds)
    lists = (options.feature_columns, options.swap_columns, options.group_by, options.context_columns or ())
    return [*(column for columns in lists for column in columns), *options.error_columns, *rules, *single]


def default_features(options: Options, table: pd.DataFrame, *, is_join: bool) -> tuple[str, ...]:
    """All other usable columns. Two tables that both have the label columns are joined on those."""
    if is_join and set(options.label_columns) <= set(table.columns):
        return options.label_columns
    roles = (options.label_columns, options.id_column, options.carry_columns, options.group_by, options.error_columns)
    names = usable_columns(table, [*(name for role in roles for name in role), options.exposure_column])
    names = [name for name in names if name not in (options.context_columns or ())]
    if not names and len(table):
        raise InputError("The table has no column besides the labels and ids that could serve as a feature.")
    if len(names) > MOST_COLUMNS:
        raise LimitError(f"ebops takes at most {MOST_COLUMNS} feature columns. Name some in feature_columns.")
    return tuple(names)


def with_join_columns(options: Options, table: pd.DataFrame, labels: pd.DataFrame) -> Options:
    """Two tables with no column named are joined on all that either says of its rows."""
    sides = []
    for frame, ids, name in ((table, options.id_column, "table"), (labels, options.label_id_column, "labels")):
        names = usable_columns(require_frame(frame, name), (*ids, *options.group_by, *(options.context_columns or ())))
        sides.append(tuple(column for column in names if not is_counter(frame[column])))
        if not len(frame):
            raise InputError(f"There are no rows in the {name}, so no column to join on.")
        if not sides[-1]:
            raise InputError(
                f"There is no column to join on in the {name}, besides ids and serial numbers. Name label_columns."
            )
    if max(map(len, sides)) > MOST_COLUMNS:
        raise LimitError(f"ebops joins on at most {MOST_COLUMNS} columns. Name some in label_columns.")
    return options.but(feature_columns=sides[0], label_columns=sides[1])


def in_reference_order(
    reference: pd.DataFrame, column: str | None, id_columns: Sequence[str], *, has_arrival: bool
) -> pd.DataFrame:
    """With an index that rises by the `column` which orders the table, and by what else holds however rows arrive."""
    keys = [column] if column else []
    if has_arrival:
        return numbered_in_order(reference, keys)
    if id_columns and set(id_columns) <= set(reference.columns):
        return numbered_in_order(reference, [*(key for key in keys if key in reference.columns), *id_columns])
    return numbered_in_order(reference.take(order_by_content(reference)).reset_index(drop=True), keys)


def sorted_by_content(reference: pd.DataFrame, named: Sequence[str]) -> pd.DataFrame:
    """A reference needs no ids, so its values give it an order. Ranks, unlike hashes, are the same in any unit."""
    names = [*named, *usable_columns(reference, named)]
    keys = encode([describe(name, reference) for name in names[:_SORTING_COLUMNS]], reference)
    return reference.take(np.lexsort(keys.T[::-1])) if keys.size else reference


def in_row_order(
    frame: pd.DataFrame, name: str, options: Options, order: RowOrder | None, *, has_arrival: bool, has_index: bool
) -> tuple[pd.DataFrame, pd.Index, Ints, RowOrder]:
    """The "table" or the "labels", with its ids, the place at which each row was given, and the `order` it is in."""
    option = "id_column" if name == "table" else "label_id_column"
    if (id_columns := getattr(options, option)) or (has_arrival and has_index):
        frame, ids, arrival = _sorted_by_id(frame, id_columns, name, option)
    elif has_arrival:
        return frame.reset_index(drop=True), names_by_cells(frame), np.arange(len(frame)), RowOrder("arrival")
    else:
        arrival = order_by_content(frame)
        frame = frame.take(arrival).reset_index(drop=True)
        ids = names_by_cells(frame)
    if order is None and options.order_by not in frame.columns and (are_random(ids) or not (id_columns or has_arrival)):
        movable = {*options.label_columns, *options.carry_columns} if name == "table" else set()
        order = choose_order(frame, arrival if has_arrival else None, movable | set(options.swap_columns))
    if order is None or order.by == "ids":
        return frame, ids, arrival, RowOrder()
    rows = order.positions(frame, arrival)
    return frame.take(rows).reset_index(drop=True), ids.take(rows), arrival[rows], order


def _sorted_by_id(
    frame: pd.DataFrame, id_columns: Sequence[str], name: str, option: str
) -> tuple[pd.DataFrame, pd.Index, Ints]:
    require_columns(frame, id_columns, name)
    ids = frame[list(id_columns)].set_index(list(id_columns)).index if id_columns else frame.index
    source = f"{option} {', '.join(map(repr, id_columns))}" if id_columns else "the index"
    advice = "" if id_columns else f" Reset the index, or give {option}."
    if any(ids.get_level_values(level).hasnans for level in range(ids.nlevels)):
        raise InputError(f"A row of the {name} has no id in {source}.{advice}")
    if ids.has_duplicates:
        twice = ids[ids.duplicated()][:1].tolist()[0]
        raise InputError(f"Several rows of the {name} have the id {twice!r} in {source}.{advice}")
    if ids.is_monotonic_increasing:
        return frame.reset_index(drop=True), ids, np.arange(len(frame))
    order = (ids.map(repr) if ids.inferred_type.startswith("mixed-") else ids).argsort()
    return frame.take(order).reset_index(drop=True), ids.take(order), order


def names_without_clashes(labels: pd.DataFrame, table: pd.DataFrame, keys: Sequence[str]) -> dict[str, str]:
    names: dict[str, str] = {}
    for column in labels.columns:
        if column in table.columns and column not in keys:
            name = f"{column}{CLASH_SUFFIX}"
            while name in table.columns or name in labels.columns or name in names.values():
                name += CLASH_SUFFIX
            names[column] = name
    return names | {marker_of(old): marker_of(new) for old, new in names.items()}
