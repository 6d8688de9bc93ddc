"""Which cells of a CSV file were in quotes, which the csv module neither tells nor keeps.

Databases load `""` as an empty text and nothing as NULL, and other readers take `"007"` for text and `007` for 7.
"""

from collections.abc import Sequence
from typing import Any

QUOTE = '"'


class Quoted(str):
    """A cell that its file had in quotes."""

    __slots__ = ()


def noting_quotes(cells: list[str], record: str) -> list[str]:
    """The cells that the csv module read from the text `record`, as `Quoted` where they were."""
    if QUOTE not in record:
        return cells
    start = 0
    for place, cell in enumerate(cells):
        if record.startswith(QUOTE, start):
            cells[place] = Quoted(cell)
            start += cell.count(QUOTE) + 2
        start += len(cell) + 1
    return cells


def record_of(cells: Sequence[Any], delimiter: str) -> str:
    """A line without its end. A cell is in quotes if it was, or if it would else be read as something other."""
    fields = []
    for cell in cells:
        text = "" if cell is None else str(cell)
        if type(cell) is Quoted or delimiter in text or QUOTE in text or "\n" in text or "\r" in text:
            text = QUOTE + text.replace(QUOTE, 2 * QUOTE) + QUOTE
        fields.append(text)
    # A lone empty cell would be an empty line.
    return 2 * QUOTE if fields == [""] else delimiter.join(fields)
