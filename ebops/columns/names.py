"""The columns that ebops adds to a table, and the check that a named column is there."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ebops.errors import InputError, suggestion
from ebops.numerics.arrays import Bools

CLASH_SUFFIX = "_label"  # of a second table's column whose name the first has too


def marker_of(column: str) -> str:
    """The column that marks `column`'s pseudo-labels."""
    return f"ebops_{column}_filled"


def interval_of(column: str) -> tuple[str, str]:
    """The columns that hold the interval of `column`'s pseudo-labels."""
    return f"ebops_{column}_low", f"ebops_{column}_high"


def probability_of(column: str) -> str:
    """The column that holds the probability of `column`'s filled classes."""
    return f"ebops_{column}_probability"


def companions_of(column: str) -> tuple[str, ...]:
    """Every column that describes `column`'s pseudo-labels, and so moves with them."""
    return marker_of(column), *interval_of(column), probability_of(column)


def is_own(column: str) -> bool:
    """Whether ebops added this column. Some warehouses give names back in upper case."""
    return column.lower().startswith("ebops_")


def require_columns(frame: pd.DataFrame, columns: Iterable[str], name: str) -> None:
    for column in columns:
        if column not in frame.columns:
            raise InputError(f"There is no column {column!r} in the {name}.{suggestion(column, frame.columns)}")


def is_marked(frame: pd.DataFrame, column: str) -> Bools:
    """Which of the column's cells hold pseudo-labels."""
    if marker_of(column) not in frame.columns:
        return np.zeros(len(frame), bool)
    try:
        return frame[marker_of(column)].astype("boolean").fillna(False).to_numpy(bool)
    except (TypeError, ValueError):
        raise InputError(
            f"Column {marker_of(column)!r} marks the pseudo-labels of {column!r}, so it must hold true, false or "
            "nothing. Rename it if it is a column of your own."
        ) from None


def are_estimates(table: pd.DataFrame, columns: Iterable[str]) -> Bools:
    """The cells that hold pseudo-labels, which count as empty."""
    return np.column_stack([np.empty((len(table), 0), bool), *(is_marked(table, name) for name in columns)])
