"""Write a repaired table in any kind of file, with every cell that the input held as the input held it."""

import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ebops.columns.cells import defused
from ebops.columns.names import interval_of, is_marked
from ebops.columns.times import holds_times, spells_times
from ebops.storage.files.delimited import write_delimited
from ebops.storage.files.originals import NEW, origin_of, originals_by_value, originals_in_place
from ebops.storage.files.styles import AmountStyle, TimeStyle
from ebops.storage.files.tables import FileTable, is_zipped, kind_of
from ebops.storage.files.texts import texts_among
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
        footer = self._below(layout.footer)
        if suffix == ".xlsx":
            columns = [self._workbook_cells(name) for name in self.frame.columns]
            rows = [*top, *zip(*columns, strict=True), *footer]
            below = self._below(layout.footer_formats or [[] for _ in layout.footer])
            formats = [*(() for _ in top), *zip(*self._number_formats(), strict=True), *below]
            return write_bytes(write_workbook(rows, formats, layout, header), path)
        if suffix != self.table.suffix:
            layout = replace(layout, delimiter="\t" if suffix == ".tsv" else layout.delimiter.replace("\t", ","))
        # Text that came from a CSV file goes back as it was. Any other must not turn into a formula on the way.
        if not (self.is_whole and self.table.suffix not in _TYPED_KINDS):
            top, footer = ([list(map(defused, row)) for row in rows] for rows in (top, footer))
        columns = [
            self.texts(name) if self.is_whole and self._is_from_text(name) else list(map(defused, self.texts(name)))
            for name in self.frame.columns
        ]
        rows = [*top, *zip(*columns, strict=True), *footer]
        return write_bytes(write_delimited(rows, layout, zipped=is_zipped(path)), path)

    def texts(self, name: str) -> Sequence[Any]:
        """A column as a CSV file holds it."""
        cells = self.originals[name].copy() if name in self.originals else np.full(len(self.frame), NEW)
        new = np.flatnonzero([cell is NEW for cell in cells])
        if len(new):
            cells[new] = self._spelled(name, new)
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
        if is_typed and origin[1] not in origin[0].spelled and not pd.api.types.is_string_dtype(column.dropna()):
            return _as_array(column)
        cells = pd.Series(self.texts(name), dtype=object)
        return _as_array(cells.where(column.notna().to_numpy(), None) if is_typed else cells)

    def _workbook_cells(self, name: str) -> Sequence[Any]:
        origin = origin_of(name, self.table, self.labels)
        if origin is None or origin[0].suffix != ".xlsx" or name not in self.originals:
            return _plain_values(self._typed_column(name))
        values = _plain_values(self.frame[name])
        cells = self.originals[name]
        # Amounts and dates that the workbook holds as text get their estimates as text.
        if any(cell is NEW for cell in cells) and 2 * len(texts_among(cells)) > sum(
            cell not in (None, NEW) for cell in cells
        ):
            return self.texts(name)
        return [value if cell is NEW else cell for cell, value in zip(cells, values, strict=True)]

    def _number_formats(self) -> list[list[Any]]:
        """A workbook's formats follow their values, as spellings do. An estimate gets its column's usual one."""
        table, labels = (file and replace(file, cells=file.formats) for file in (self.table, self.labels))
        follow = self.repaired if self.is_whole else self.excerpt
        moved, columns = follow(self.frame, table or self.table, labels).originals if self.originals else {}, []
        for name in self.frame.columns:
            usual = self._usual_format(self._label_of(name))
            columns.append([usual if form is NEW else form for form in moved.get(name, [NEW] * len(self.frame))])
        return columns

    def _usual_format(self, name: str) -> str | None:
        origin = origin_of(name, self.table, self.labels)
        formats = origin[0].formats.get(origin[1], ()) if origin else ()
        return next((form for form, _ in Counter(formats).most_common() if form), None)

    def _below(self, rows: Sequence[Sequence[Any]]) -> list[list[Any]]:
        """The lines of totals, with nothing in the columns that were added."""
        lines = [dict(zip(self.table.headers, row, strict=False)) for row in rows] if self.is_whole else []
        return [list(map(line.get, self.frame.columns)) if line else [] for line in lines]

    def _header(self, name: str) -> Any:
        origin = origin_of(name, self.table, self.labels)
        if origin is None:
            return name
        return origin[0].headers[name] if origin[1] == name else name

    def _is_from_text(self, name: str) -> bool:
        origin = origin_of(name, self.table, self.labels)
        return origin is not None and origin[0].suffix not in _TYPED_KINDS

    def _label_of(self, name: str) -> str:
        """The label whose interval the column holds, or else the column."""
        return next((label for label in self.originals if name in interval_of(label)), name)

    def _style(self, name: str) -> AmountStyle | TimeStyle | None:
        if not (origin := origin_of(name, self.table, self.labels)) or not origin[0].cells:
            return None
        cells, values, spelling = origin[0].cells[origin[1]], origin[0].frame[origin[1]], origin[0].spelling
        if holds_times(values) or spells_times(values):
            return TimeStyle.of(cells, _plain_values(values), spelling)
        return AmountStyle.of(texts_among(cells), spelling.decimal or ".")

    def _spelled(self, name: str, rows: np.ndarray) -> list[Any]:
        """Values that no cell held. Only estimates take their column's style, since that may round them."""
        label, values = self._label_of(name), _plain_values(self.frame[name].take(rows))
        example = [cell for cell in self.originals.get(label, [])[:1000] if isinstance(cell, str) and cell]
        is_estimate = is_marked(self.frame, label)[rows]
        style = self._style(label) if is_estimate.any() else None
        # An interval only widens.
        rounding = dict(zip(interval_of(label), (ROUND_FLOOR, ROUND_CEILING), strict=True)).get(name, ROUND_HALF_EVEN)

        def spelled(value: Any, estimated: bool) -> Any:
            if style and estimated and value is not None:
                with suppress(ArithmeticError, ValueError):  # a class among amounts, such as "free"
                    return style.spell(value, rounding) if isinstance(style, AmountStyle) else style.spell(value)
            return self._plainly(value, example)

        return list(map(spelled, values, is_estimate))

    def _plainly(self, value: Any, example: list[str]) -> Any:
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
