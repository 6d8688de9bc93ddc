"""CSV and TSV files."""

import codecs
import csv
import gzip
import io
import zlib
from collections.abc import Iterable, Sequence
from typing import IO, Any

from ebops.errors import InputError
from ebops.storage.files.quoting import noting_quotes, record_of
from ebops.storage.files.sheets import DELIMITERS, Layout, Sheet, find_header, require_size, sheet_of

_CHUNK = 1 << 22
_LINES_BESIDE_ROWS = 100  # the title, the header and empty lines
_LONGEST_CELL = 2**31 - 1


def read_text(stream: IO[bytes], source: object, encoding: str, *, zipped: bool) -> str:
    """The file's text. Reading stops as soon as there are too many lines."""
    file, chunks, lines = gzip.GzipFile(fileobj=stream, mode="rb") if zipped else stream, [], 0
    try:
        while chunk := file.read(_CHUNK):
            chunks.append(chunk)
            lines += chunk.count(b"\n")
            require_size(lines - _LINES_BESIDE_ROWS, source)
        return b"".join(chunks).decode(encoding)
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise InputError(f"{source} is not a whole gzip file.") from None
    except (UnicodeError, LookupError):
        raise InputError(f"{source} is not {encoding} text. Give --encoding, such as cp1252 or utf-16.") from None


def read_delimited(text: str, source: object, wanted: Sequence[str], delimiter: str | None, encoding: str) -> Sheet:
    """The delimiter is the one that finds the most `wanted` columns, and then the most rows of one length."""
    if text.startswith("\ufeff"):
        text, encoding = text[1:], "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    csv.field_size_limit(_LONGEST_CELL)
    lines = io.StringIO(text, newline="")

    def reader(mark: str, *, strict: bool = False) -> Any:
        lines.seek(0)
        return csv.reader(lines, delimiter=mark, strict=strict)

    try:
        mark = max(delimiter or DELIMITERS, key=lambda mark: find_header(reader(mark), wanted)[:3])
        rows, numbered, start = reader(mark, strict=True), [], 0
        for row in rows:
            numbered.append((rows.line_num, noting_quotes(row, text[start : lines.tell()])))
            start = lines.tell()
    except csv.Error as error:
        raise InputError(f"{source} can't be read as CSV: {error}. Is a quote left open?") from None
    layout = Layout(mark, "\r\n" if "\r\n" in text[:100_000] else "\n", encoding)
    return sheet_of(numbered, wanted, source, layout, ragged=False)


def write_delimited(rows: Iterable[Sequence[Any]], layout: Layout, *, zipped: bool) -> bytes:
    try:
        content = "".join(record_of(row, layout.delimiter) + layout.line_end for row in rows).encode(layout.encoding)
    except UnicodeEncodeError as error:
        raise InputError(
            f"The output holds {error.object[error.start]!r}, which {layout.encoding} can't store. Write Parquet."
        ) from None
    return gzip.compress(content, compresslevel=6, mtime=0) if zipped else content
