"""Users' files as tables: CSV, TSV, Parquet and xlsx, on a disk or in an object store."""

import math
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, time
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ebops.columns.names import interval_of, marker_of
from ebops.errors import InputError, LimitError, StorageError
from ebops.options import SUFFIXES, Options, is_file
from ebops.stages.batch import MOST_ROWS
from ebops.storage.files import sheets
from ebops.storage.files.sheets import Layout, tidy_name
from ebops.storage.files.spelling import Cell, Spelling
from ebops.storage.frames import parquet_bytes, to_arrow, to_frame
from ebops.storage.paths import AnyPath


@dataclass(frozen=True)
class Reading:
    """What settles a file that could be read in more than one way."""

    spelling: Spelling = field(default_factory=Spelling)
    delimiter: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None


@dataclass(frozen=True, eq=False)
class FileTable:
    """`frame` has the columns under the names that were asked for, and for a sheet is indexed by line."""

    frame: pd.DataFrame
    suffix: str
    headers: Mapping[str, Any] = field(default_factory=dict)  # as the file spells them
    layout: Layout = field(default_factory=Layout)
    spelling: Spelling = field(default_factory=Spelling)
    times: frozenset[str] = frozenset()  # the columns whose numbers are seconds

    def joined_with(self, other: "FileTable | None") -> "FileTable":
        """For writing a table that has `other`'s columns too."""
        return self if other is None else replace(self, times=self.times | other.times)

    def as_text(self, name: str, cell: Any) -> str | None:
        """A cell of column `name`, as a CSV file would hold it."""
        shown = self._shown(name, cell, as_text=True, from_text=True)
        return None if shown is None else str(shown)

    def typed(self, frame: pd.DataFrame) -> pa.Table:
        """`frame`, which came from this file, with its parsed columns as numbers and times."""
        columns = {}
        for name, column in frame.items():
            first = next(iter(column.dropna()), None) if column.dtype == object else None
            if isinstance(first, Cell) or (
                column.dtype == object and first is None and any(isinstance(cell, Cell) for cell in column)
            ):
                column = (
                    pd.to_datetime(column.astype(float), unit="s", utc=True).dt.as_unit("us")
                    if name in self.times
                    else column.astype(float)
                )
            elif column.dtype == object and pd.api.types.infer_dtype(column) in ("mixed", "mixed-integer", "empty"):
                column = column.astype("string")
            columns[name] = column
        return to_arrow(pd.DataFrame(columns))

    def write(self, frame: pd.DataFrame, path: AnyPath, *, like_input: bool = True) -> None:
        """Save `frame`. With `like_input`, it also gets this file's title rows."""
        suffix = require_known_kind(path)
        if suffix == ".parquet":
            return write_bytes(parquet_bytes(self.typed(frame)), path)
        layout, as_text = self.layout, suffix != ".xlsx"
        from_text = self.suffix not in (".xlsx", ".parquet")
        if suffix != self.suffix:
            layout = replace(layout, delimiter="\t" if suffix == ".tsv" else layout.delimiter.replace("\t", ","))
        columns = [
            [self._shown(str(name), cell, as_text, from_text) for cell in column.astype(object)]
            for name, column in frame.items()
        ]
        rows = [
            *(layout.title if like_input else []),
            [self.headers.get(name, name) for name in frame.columns],
            *zip(*columns, strict=True),
        ]
        if not as_text:
            return write_bytes(sheets.write_workbook(rows, layout), path)
        # Text that came from a CSV file goes back as it was. Any other must not turn into a formula on the way.
        safe = rows if from_text and like_input else ([sheets.defused(cell) for cell in row] for row in rows)
        return write_bytes(sheets.write_delimited(safe, layout), path)

    def _shown(self, name: str, cell: Any, as_text: bool, from_text: bool) -> Any:
        if isinstance(cell, Cell) and (as_text or not from_text or name in self.times):
            return cell.original
        if cell is None or cell is pd.NA or cell is pd.NaT or (isinstance(cell, float) and math.isnan(cell)):
            return None
        if not isinstance(cell, float):
            return cell
        if name in self.times:
            moment = datetime.fromtimestamp(round(cell), UTC).replace(tzinfo=None)
            plain = moment.date() if moment.time() == time() else moment
            return (
                moment.strftime(self.spelling.date_format)
                if self.spelling.date_format
                else plain.isoformat()
                if as_text
                else plain
            )
        return repr(float(cell)).replace(".", self.spelling.decimal or ".") if as_text else float(cell)


def read_file(path: AnyPath, options: Options, reading: Reading) -> FileTable:
    """Read a table, parsing only the columns that `options` model. Context columns are numbers if they can be."""
    single = [column for column in (options.exposure_column, options.order_by) if column]
    numbers = [*options.feature_columns, *options.label_columns, *options.swap_columns, *options.error_columns, *single]
    loose, others = options.context_columns or (), [*options.id_column, *options.label_id_column, *options.group_by]
    suffix, wanted = require_known_kind(path), [*numbers, *loose, *others, *options.carry_columns]
    try:
        content = path.read_bytes()
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"{path} can't be read: {error.strerror or 'there is no such file'}.") from None
    if suffix == ".parquet":
        return _from_parquet(content, path, wanted, reading.spelling)
    if suffix == ".xlsx":
        sheet = sheets.read_workbook(content, path, wanted, reading.sheet)
    else:
        _require_size(content.count(b"\n") - 100, path)
        sheet = sheets.read_delimited(content, path, wanted, reading.delimiter, reading.encoding)
    names = _names(sheet.header, wanted, path)
    columns: dict[str, Sequence[Any]] = dict(zip(names, sheet.columns, strict=True))
    parsed = [name for label in numbers for name in (label, *interval_of(label)) if name in columns]
    mark = reading.spelling.decimal_mark({name: columns[name] for name in parsed}, sheet.layout.delimiter)
    spelling, times = replace(reading.spelling, decimal=mark), set[str]()
    for name in [*parsed, *(name for name in loose if name in columns and name not in parsed)]:
        try:
            columns[name], is_time = spelling.numbers(name, columns[name], sheet.lines, mark)
        except InputError:
            if name in parsed:
                raise
            continue
        times |= {name, *interval_of(name)} if is_time else set()
    for name in set(map(marker_of, numbers)) & set(columns):
        columns[name] = [tidy_name(cell) in ("true", "1") for cell in columns[name]]
    for name in set(others) & set(columns) - set(parsed):
        columns[name] = [cell if tidy_name(cell) else None for cell in columns[name]]
    frame = pd.DataFrame({name: pd.Series(cells, sheet.lines, object) for name, cells in columns.items()})
    return FileTable(
        frame, suffix, dict(zip(names, sheet.header, strict=True)), sheet.layout, spelling, frozenset(times)
    )


def write_bytes(content: bytes, path: AnyPath) -> None:
    """All or nothing. An object store gives that by itself, and a disk by a rename."""
    if path.protocol not in ("", "file", "local"):
        path.write_bytes(content)
        return
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        draft.write_bytes(content)
        Path(draft.path).replace(path.path)
    except OSError as error:
        raise StorageError(f"{path} can't be written: {error.strerror}.") from None
    finally:
        if draft.exists():
            draft.unlink()


def require_known_kind(path: AnyPath) -> str:
    if not is_file(path.name):
        raise InputError(f"{path} is of no kind that ebops knows. Its name must end in one of {', '.join(SUFFIXES)}.")
    return path.suffix.lower()


def _require_size(rows: int, path: AnyPath) -> None:
    if rows > MOST_ROWS:
        raise LimitError(f"{path} has more than {MOST_ROWS:,} rows, which is the limit. Split it.")


def _from_parquet(content: bytes, path: AnyPath, wanted: Sequence[str], spelling: Spelling) -> FileTable:
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        _require_size(file.metadata.num_rows, path)
        table = file.read()
    except pa.ArrowException:
        raise InputError(f"{path} is not a whole Parquet file.") from None
    if spelling.missing:
        raise InputError("--missing is for CSV and xlsx files. Parquet has its own empty cells.")
    names = _names(table.column_names, wanted, path)
    return FileTable(
        to_frame(table.rename_columns(names)), ".parquet", dict(zip(names, table.column_names, strict=True))
    )


def _names(header: Sequence[Any], wanted: Sequence[str], path: AnyPath) -> list[str]:
    """A distinct name for each column: the wanted one where the header differs from that only by case or padding."""
    names = ["" if cell is None else str(cell) for cell in header]
    for name in dict.fromkeys(wanted):
        exact = [index for index, cell in enumerate(header) if cell == name]
        found = exact or [index for index, cell in enumerate(header) if tidy_name(cell) == tidy_name(name)]
        if len(found) > 1:
            raise InputError(f"{len(found)} columns of {path} are named {name!r}. Rename all but one.")
        for index in found:
            names[index] = name
    return [
        name if name and name not in names[:index] else f"{name} (column {index + 1})".strip()
        for index, name in enumerate(names)
    ]
