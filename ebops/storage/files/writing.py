"""Write a repaired table in any kind of file, with every cell that the input held as the input held it."""

import json
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ebops.columns.cells import defused
from ebops.columns.names import interval_of
from ebops.storage.files.delimited import write_delimited
from ebops.storage.files.originals import NEW, origin_of, originals_by_value, originals_in_place
from ebops.storage.files.tables import FileTable, is_zipped, kind_of
from ebops.storage.files.timestamps import without_idle_nanoseconds, zoned_like
from ebops.storage.files.workbooks import write_workbook
from ebops.storage.frames import parquet_bytes
from ebops.storage.paths import AnyPath, write_bytes

_TYPED_KINDS = (".parquet", ".xlsx")


@dataclass(frozen=True, eq=False)
class FileOutput:
    """Rows to write, with the files that they came from and those files' own cells for the columns that have any."""

    frame: pd.DataFrame
    table: FileTable
    labels: FileTable | None
    originals: Mapping[str, np.ndarray]
    is_whole: bool = False  # it is the repaired table, and not a list about it

    @classmethod
    def repaired(cls, frame: pd.DataFrame, table: FileTable, labels: FileTable | None = None) -> "FileOutput":
        """`frame` has the rows of `table`, in their order."""
        joined = cls.excerpt(frame.drop(columns=list(table.headers)), table, labels).originals
        return cls(frame, table, labels, {**originals_in_place(frame, table), **joined}, is_whole=True)

    @classmethod
    def as_read(cls, table: FileTable) -> "FileOutput":
        return cls(table.frame, table, None, {name: np.array(cells, object) for name, cells in table.cells.items()})

    @classmethod
    def excerpt(cls, frame: pd.DataFrame, table: FileTable, labels: FileTable | None = None) -> "FileOutput":
        """`frame` has values from the files' columns, in rows of its own."""
        origins = {name: origin_of(name, table, labels) for name in frame.columns}
        originals = {
            name: originals_by_value(frame[name], *origin)
            for name, origin in origins.items()
            if origin and origin[0].cells
        }
        return cls(frame, table, labels, originals)

    def write(self, path: AnyPath) -> None:
        suffix, layout = kind_of(path), self.table.layout
        header = [self._header(name) for name in self.frame.columns]
        if suffix == ".parquet":
            # Parquet's names are distinct text, which a sheet's need not be.
            names = [
                cell if isinstance(cell, str) and cell and header.count(cell) == 1 else name
                for name, cell in zip(self.frame.columns, header, strict=True)
            ]
            return write_bytes(
                parquet_bytes(pa.table(self._parquet_columns(), names, metadata=layout.spark.metadata)), path
            )
        top = [*(layout.title if self.is_whole else []), header]
        if suffix == ".xlsx":
            columns = [self._workbook_cells(name) for name in self.frame.columns]
            return write_bytes(write_workbook([*top, *zip(*columns, strict=True)], layout, header), path)
        if suffix != self.table.suffix:
            layout = replace(layout, delimiter="\t" if suffix == ".tsv" else layout.delimiter.replace("\t", ","))
        # Text that came from a CSV file goes back as it was. Any other must not turn into a formula on the way.
        if not (self.is_whole and self.table.suffix not in _TYPED_KINDS):
            top = [list(map(defused, row)) for row in top]
        columns = [
            self.texts(name) if self.is_whole and self._is_from_text(name) else list(map(defused, self.texts(name)))
            for name in self.frame.columns
        ]
        return write_bytes(write_delimited([*top, *zip(*columns, strict=True)], layout, zipped=is_zipped(path)), path)

    def texts(self, name: str) -> Sequence[Any]:
        """A column as a CSV file holds it."""
        cells = self.originals[name].copy() if name in self.originals else np.full(len(self.frame), NEW)
        new = np.flatnonzero([cell is NEW for cell in cells])
        if len(new):
            example = self._example(name)
            cells[new] = [self._spelled(value, example) for value in _plain_values(self.frame[name].take(new))]
        return cells.tolist()

    def typed(self) -> pa.Table:
        """For Parquet or a warehouse. Columns that ebops had no reason to read stay as the file holds them."""
        return pa.table({name: self._typed_column(name) for name in self.frame.columns})

    def _parquet_columns(self) -> list[pa.ChunkedArray]:
        columns = []
        for name, column in zip(self.frame.columns, self.typed().columns, strict=True):
            origin = origin_of(name, self.table, self.labels)
            if origin and (header := origin[0].headers[origin[1]]) in origin[0].layout.spark.names:
                column = zoned_like(column, origin[0].layout.spark.field(header).type)
            columns.append(without_idle_nanoseconds(column))
        return columns

    def _typed_column(self, name: str) -> pa.Array:
        column, origin = self.frame[name], origin_of(name, self.table, self.labels)
        if origin is None or name not in self.originals:
            return _as_array(column)
        is_typed = origin[1] in origin[0].typed
        if is_typed and not pd.api.types.is_string_dtype(column.dropna()):
            return _as_array(column)
        cells = pd.Series(self.texts(name), dtype=object)
        return _as_array(cells.where(column.notna().to_numpy(), None) if is_typed else cells)

    def _workbook_cells(self, name: str) -> Sequence[Any]:
        origin = origin_of(name, self.table, self.labels)
        if origin is None or origin[0].suffix != ".xlsx" or name not in self.originals:
            return _plain_values(self._typed_column(name))
        values = _plain_values(self.frame[name])
        return [value if cell is NEW else cell for cell, value in zip(self.originals[name], values, strict=True)]

    def _header(self, name: str) -> Any:
        origin = origin_of(name, self.table, self.labels)
        if origin is None:
            return name
        return origin[0].headers[name] if origin[1] == name else name

    def _is_from_text(self, name: str) -> bool:
        origin = origin_of(name, self.table, self.labels)
        return origin is not None and origin[0].suffix not in _TYPED_KINDS

    def _example(self, name: str) -> list[str]:
        """Some cells of the column, or of the label whose interval it is, for new values to be spelled like."""
        label = next((label for label in self.originals if name in interval_of(label)), name)
        return [cell for cell in self.originals.get(label, [])[:1000] if isinstance(cell, str) and cell]

    def _spelled(self, value: Any, example: list[str]) -> Any:
        spelling = self.table.spelling
        if isinstance(value, float):
            text = repr(value)
            whole = example and not any("." in cell or "," in cell for cell in example[:20])
            return (text.removesuffix(".0") if whole else text).replace(".", spelling.decimal or ".")
        if isinstance(value, date) and spelling.date_format:
            return value.strftime(spelling.date_format)
        if isinstance(value, datetime):
            return value.isoformat("T" if example and "T" in example[0] else " ")
        return value


def _as_array(column: pd.Series) -> pa.Array:
    """Python objects of several types become text, which alters none of them."""
    if column.dtype != object:
        return pa.array(column)
    cells = column.where(column.notna(), None).tolist()
    kinds = {type(cell) for cell in cells} - {type(None)}
    if kinds and (len(kinds) == 1 or kinds == {int, float}):
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(cells)
    return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())


def _plain_values(column: pd.Series | pa.Array) -> list[Any]:
    """As Python's own types, with lists and structs as JSON, and None for an empty cell."""
    values = _as_array(column) if isinstance(column, pd.Series) else column
    if pa.types.is_float32(values.type):  # or 0.1 would come out as 0.10000000149
        values = values.cast(pa.string()).cast(pa.float64())
    elif values.type == pa.time64("ns"):  # finer than Python's times
        values = values.cast(pa.string())
    return [_plain(value) for value in values.to_pylist()]


def _plain(value: Any) -> Any:
    if isinstance(value, list | dict):
        return json.dumps(value, default=str, ensure_ascii=False)
    if isinstance(value, float) and math.isnan(value):
        return None
    return str(value) if isinstance(value, bytes) else value
