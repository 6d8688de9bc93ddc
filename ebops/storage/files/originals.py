"""For each cell of a repaired table, what the file held: the engine moves values, and their spelling follows them."""

import re
from collections.abc import Hashable
from contextlib import suppress
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from ebops.columns.cells import differs
from ebops.columns.names import is_marked
from ebops.storage.files.dates import ISO
from ebops.storage.files.tables import FileTable

NEW = object()  # stands for a value that no cell of the file held


def origin_of(name: str, table: FileTable, labels: FileTable | None) -> tuple[FileTable, str] | None:
    """The file that a column of the output came from, and its name there. A joined column may have been suffixed."""
    if name in table.headers:
        return table, name
    while labels is not None and name not in labels.headers and name.endswith("_label"):
        name = name.removesuffix("_label")
    return (labels, name) if labels is not None and name in labels.headers else None


def originals_in_place(frame: pd.DataFrame, file: FileTable) -> dict[str, np.ndarray]:
    """For `frame`, which is the file's own rows after a repair, each of the file's columns."""
    before, frame = file.frame.reset_index(drop=True), frame.reset_index(drop=True)
    changed = {name: np.flatnonzero(differs(before[name], frame[name])) for name in file.cells}
    displaced = {
        (row, _as_value(value)): file.cells[name][row]
        for name, rows in changed.items()
        for row, value in zip(rows.tolist(), _values(before[name].take(rows)), strict=True)
    }
    anywhere = {value: cell for (_, value), cell in displaced.items()}
    stayed = ~frame.get("ebops_link_status", pd.Series(None, frame.index)).isin(["linked"]).to_numpy(bool)
    was_swapped = frame.get("ebops_swap_status", pd.Series(None, frame.index)).isin(["unscrambled"]).to_numpy(bool)
    originals = {}
    for name, rows in changed.items():
        is_estimate = is_marked(frame, name)
        cells = originals[name] = np.array(file.cells[name], object)
        cells[rows] = originals_by_value(frame[name].take(rows), file, name, likeliest=rows)
        for row, value in zip(rows.tolist(), _values(frame[name].take(rows)), strict=True):
            if was_swapped[row] and (stayed[row] or cells[row] is NEW):
                cells[row] = displaced.get((row, _as_value(value)), cells[row])
            if cells[row] is NEW and not is_estimate[row]:  # it left its column, and then its row
                cells[row] = anywhere.get(_as_value(value), NEW)
    return originals


def originals_by_value(column: pd.Series, file: FileTable, name: str, likeliest: Any = ()) -> np.ndarray:
    """How the file's column `name` spells each value. Of two spellings, that in the `likeliest` rows is taken."""
    spellings: dict[Hashable, Any] = {}
    if len(column):
        values, cells = _values(file.frame[name]), file.cells[name]
        spellings = dict(zip(values, cells, strict=True)) | {values[row]: cells[row] for row in likeliest}
    spellings[None] = None
    return np.array([spellings.get(value, NEW) for value in _values(column)], object)


def _values(column: pd.Series) -> list[Any]:
    return column.astype(object).where(column.notna(), None).tolist()


def _as_value(value: Any) -> Hashable:
    """A number or a time that sat in a column of text is the same value as it is in a column of its own kind."""
    if isinstance(value, date) or (isinstance(value, str) and re.fullmatch(ISO, value)):
        with suppress(ValueError):
            return pd.Timestamp(value)
    if isinstance(value, str) and value[-1:].isdigit():
        with suppress(ValueError):
            return float(value) if len(value) <= 15 and not value.startswith("00") else value
    return value
