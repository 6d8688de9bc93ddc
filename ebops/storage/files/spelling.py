"""Numbers and times as people write them."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

from ebops.errors import InputError

_EMPTY = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none"})
_GAPS = " '\u2019\u00a0\u202f"
_NUMBER = {
    point: re.compile(
        rf"[+-]?((([1-9]\d{{0,2}}([{other}{_GAPS}]\d{{3}})+)|\d+)(\{point}\d*)?|\{point}\d+)([eE][+-]?\d+)?"
    )
    for point, other in (".,", ",.")
}
_PLAIN = {".": str.maketrans("", "", "," + _GAPS), ",": str.maketrans(",", ".", "." + _GAPS)}


class Cell(float):
    """A number that remembers what the file held, so that it can move and still be written back as it was."""

    __slots__ = ("original",)
    original: Any

    @classmethod
    def of(cls, value: float, original: Any) -> "Cell":
        cell = cls(value)
        cell.original = original
        return cell


@dataclass(frozen=True)
class Spelling:
    decimal: str | None = None  # found from the values when None
    missing: Sequence[str] = ()
    date_format: str | None = None

    def decimal_mark(self, columns: Mapping[str, Sequence[Any]], delimiter: str) -> str:
        """The mark under which more of the values are numbers. If that leaves it open and it matters, ask."""
        if self.decimal:
            return self.decimal
        texts = {
            _tidy(cell): name for name, cells in columns.items() for cell in cells[:20_000] if isinstance(cell, str)
        }
        marked = [text for text in texts if "." in text or "," in text]
        point, comma = ([text for text in marked if _NUMBER[mark].fullmatch(text)] for mark in ".,")
        if len(point) != len(comma):
            return "." if len(point) > len(comma) else ","
        for text in set(point) & set(comma):
            if "," in text or delimiter == ";":
                raise InputError(
                    f"Column {texts[text]!r} holds {text!r}, which may be a decimal or thousands. Give --decimal."
                )
        return "."

    def numbers(self, name: str, cells: Sequence[Any], lines: Sequence[int], mark: str) -> tuple[list[Cell], bool]:
        """The cells as numbers, with times in seconds, and whether they are times."""
        markers = _EMPTY | {_tidy(marker).casefold() for marker in self.missing}
        sentinels = {_number(_tidy(marker), point) for marker in self.missing for point in (mark, ".")}
        known: dict[Any, Cell] = {}
        kinds: dict[bool, Any] = {}
        for cell, line in zip(cells, lines, strict=True):
            if cell in known:
                continue
            text = _tidy(cell) if isinstance(cell, str) else None
            if cell is None or (text is not None and text.casefold() in markers):
                known[cell] = Cell.of(math.nan, cell)
                continue
            number = (
                _number(text, mark)
                if text is not None
                else float(cell)
                if isinstance(cell, int | float | Decimal)
                else None
            )
            seconds = self._seconds(cell) if number is None or (self.date_format and text) else None
            if number is None and seconds is None:
                raise InputError(
                    f"Column {name!r} holds {cell!r} on line {line}, which is neither a number nor an ISO date. "
                    "If it marks an empty cell, give --missing. Otherwise give --decimal or --date-format."
                )
            value = number if seconds is None else seconds
            known[cell] = Cell.of(math.nan if value is None or value in sentinels else value, cell)
            if not math.isnan(known[cell]):
                kinds[seconds is not None] = cell
        if len(kinds) > 1:
            raise InputError(
                f"Column {name!r} mixes numbers such as {kinds[False]!r} with times such as {kinds[True]!r}."
            )
        return [known[cell] for cell in cells], True in kinds

    def _seconds(self, cell: Any) -> float | None:
        try:
            if isinstance(cell, str) and self.date_format:
                moment = datetime.strptime(cell.strip(), self.date_format)
            else:
                moment = datetime.fromisoformat(cell.isoformat() if isinstance(cell, date) else str(cell).strip())
        except ValueError:
            return None
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _tidy(text: str) -> str:
    return text.strip().replace("\u2212", "-")


def _number(text: str, mark: str) -> float | None:
    return float(text.translate(_PLAIN[mark])) if _NUMBER[mark].fullmatch(text) else None
