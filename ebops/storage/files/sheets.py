"""CSV, TSV and xlsx files as rows of cells, read and written back without changing any."""

import codecs
import csv
import io
import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any
from zipfile import BadZipFile

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils.exceptions import IllegalCharacterError, InvalidFileException

from ebops.errors import InputError, LimitError, suggestion

_DELIMITERS = ",;\t|"
_LINES_SEARCHED = 50
_MOST_XLSX_ROWS = 1_048_576
_FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.,eE+\- ]*$)")


@dataclass(frozen=True)
class Layout:
    """How a file was saved, so that the output can be saved the same way."""

    delimiter: str = ","
    line_end: str = "\n"
    encoding: str = "utf-8"
    title: list[list[Any]] = field(default_factory=list)  # the rows above the header
    sheet: str = "Sheet1"


@dataclass(frozen=True, eq=False)
class Sheet:
    header: list[Any]
    columns: list[Sequence[Any]]
    lines: list[int]  # each row's place in the file
    layout: Layout


def tidy_name(name: Any) -> str:
    return " ".join(str("" if name is None else name).split()).casefold()


def read_delimited(
    content: bytes, source: object, wanted: Sequence[str], delimiter: str | None, encoding: str
) -> Sheet:
    """The header is the first line that holds the most of the `wanted` columns, under the delimiter that finds them."""
    try:
        text = content.decode(encoding)
    except (UnicodeError, LookupError):
        raise InputError(f"{source} is not {encoding} text. Give --encoding, such as cp1252 or utf-16.") from None
    if text.startswith("\ufeff"):
        text, encoding = text[1:], "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding

    def reader(mark: str, *, strict: bool = False) -> Any:
        return csv.reader(io.StringIO(text, newline=""), delimiter=mark, strict=strict)

    try:
        mark = max(delimiter or _DELIMITERS, key=lambda mark: _find_header(reader(mark), wanted)[0])
        rows = reader(mark, strict=True)
        numbered = [(rows.line_num, row) for row in rows]
    except csv.Error as error:
        raise InputError(f"{source} can't be read as CSV: {error}. Is a quote left open?") from None
    return _sheet(numbered, wanted, source, Layout(mark, "\r\n" if "\r\n" in text[:100_000] else "\n", encoding))


def read_workbook(content: bytes, source: object, wanted: Sequence[str], name: str | None) -> Sheet:
    """The named sheet, or the one that holds the `wanted` columns. A formula gives its last computed value."""
    try:
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    except (BadZipFile, InvalidFileException, KeyError):
        raise InputError(f"{source} is not an xlsx workbook.") from None
    if name is not None and name not in book.sheetnames:
        raise InputError(f"{source} has no sheet {name!r}.{suggestion(name, book.sheetnames)}")
    for page in book.worksheets:
        page.reset_dimensions()
    scores = {page.title: _find_header(page.values, wanted)[0][0] for page in book.worksheets}
    best = [title for title, score in scores.items() if score == max(scores.values())]
    if name is None and len(best) > 1 and scores[best[0]]:
        raise InputError(f"The sheets {best} of {source} all have these columns. Give --sheet.")
    page = book[name or best[0]]
    return _sheet(
        [(line, list(row)) for line, row in enumerate(page.values, 1)], wanted, source, Layout(sheet=page.title)
    )


def write_delimited(rows: Iterable[Sequence[Any]], layout: Layout) -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=layout.delimiter, lineterminator=layout.line_end).writerows(rows)
    return text.getvalue().encode(layout.encoding)


def defused(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula, with an apostrophe before it."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def write_workbook(rows: Sequence[Sequence[Any]], layout: Layout) -> bytes:
    if len(rows) > _MOST_XLSX_ROWS:
        raise LimitError(f"A sheet holds at most {_MOST_XLSX_ROWS:,} rows. Write CSV or Parquet.")
    book, content = openpyxl.Workbook(write_only=True), io.BytesIO()
    page = book.create_sheet(layout.sheet)

    def stored(value: Any) -> Any:
        # Excel knows no time zones, and keeps 15 digits of a number.
        if (
            getattr(value, "tzinfo", None)
            or (isinstance(value, int) and abs(value) >= 10**15)
            or isinstance(value, list | dict | bytes)
        ):
            value = str(value)
        if not isinstance(value, str):
            return value
        cell = WriteOnlyCell(page, value)
        cell.data_type = "s"
        return cell

    try:
        cells = [[stored(value) for value in row] for row in rows]
    except IllegalCharacterError:
        raise InputError("A cell holds a control character, which xlsx can't store. Write CSV or Parquet.") from None
    for row in cells:
        page.append(row)
    book.save(content)
    return content.getvalue()


def _find_header(rows: Iterable[Sequence[Any]], wanted: Sequence[str]) -> tuple[tuple[int, int], int]:
    """How well the best of the first rows does as the header, and its place. Failing any name, the fullest row wins."""
    names = set(map(tidy_name, wanted))
    tidied = [set(map(tidy_name, row)) - {""} for row in itertools.islice(rows, _LINES_SEARCHED)]
    scores = [
        (len(names & row), 0 if names & row else sum(not cell[-1].isdigit() or cell[0].isalpha() for cell in row))
        for row in tidied
    ]
    return (max(scores), scores.index(max(scores))) if scores else ((0, 0), 0)


def _sheet(numbered: list[tuple[int, list[Any]]], wanted: Sequence[str], source: object, layout: Layout) -> Sheet:
    if not any(tidy_name(cell) for _, row in numbered[:_LINES_SEARCHED] for cell in row):
        raise InputError(f"{source} has no header line.")
    place = _find_header((row for _, row in numbered), wanted)[1]
    header = numbered[place][1]
    body = [
        (line, row)
        for line, row in numbered[place + 1 :]
        if any(cell is not None and str(cell).strip(_DELIMITERS + " ") for cell in row)
    ]
    for line, row in body:
        if len(row) > len(header) and any(map(tidy_name, row[len(header) :])):
            raise InputError(
                f"Line {line} of {source} has {len(row)} cells, but the header has {len(header)}. "
                "Quote its text, or give --delimiter."
            )
    columns = list(itertools.zip_longest(header, *(row for _, row in body)))[: len(header)]
    layout.title.extend(row for _, row in numbered[:place])
    return Sheet(header, [column[1:] for column in columns], [line for line, _ in body], layout)
