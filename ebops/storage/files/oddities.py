"""Warnings of cells that are taken for data, and may be none."""

import re
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pyarrow as pa

from ebops.storage.files.texts import USUAL_MARKERS

_LEAST_ROWS_FOR_A_TOTAL = 6
_LEAST_DISTINCT_VALUES = 11
_LEAST_SENTINELS = 3
_SENTINEL = re.compile(r"-?(\d+|9+\.\d+|.*e\+\d+)")  # whole, or such as -999.25; any other number was measured
_SENTINEL_GAP = 20  # in usual gaps between neighbouring values, beyond a quarter of their standard deviation


def oddities(
    rows: pa.Table, lines: Sequence[int], columns: Collection[str | None], labels: Collection[str]
) -> Iterator[str]:
    """A line of totals, a number such as −200 that stands for "missing", and a label such as "NA" that may."""
    for name in (name for name in rows.column_names if name in columns):
        column = rows[name]
        if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
            yield from _among_numbers(name, column.to_numpy().astype(float), lines)
        elif name in labels and pa.types.is_string(column.type):
            for word in column.drop_null().unique().to_pylist():
                if word.strip().lower() in USUAL_MARKERS:
                    yield f"{word!r} counts as a label in column {name!r}. If it is none, give --missing={word}."


def _among_numbers(name: str, column: np.ndarray, lines: Sequence[int]) -> Iterator[str]:
    present = np.flatnonzero(~np.isnan(column))
    numbers = column[present]
    if (
        len(numbers) >= _LEAST_ROWS_FOR_A_TOTAL
        and numbers[-1]
        and np.isclose(2 * numbers[-1], numbers.sum(), rtol=1e-3)
    ):
        yield f"Line {lines[present[-1]]} holds the total of {name!r}. If it is no row of data, delete it."
    values, counts = np.unique(numbers, return_counts=True)
    for end, inner in ((0, values[1:]), (-1, values[:-1])) if len(values) >= _LEAST_DISTINCT_VALUES else ():
        gap = np.abs(inner - values[end]).min()
        is_far = gap > _SENTINEL_GAP * np.median(np.diff(inner)) + inner.std() / 4
        text = repr(float(values[end])).removesuffix(".0")
        if counts[end] >= _LEAST_SENTINELS and is_far and _SENTINEL.fullmatch(text):
            yield (
                f"Column {name!r} holds {text} in {counts[end]:,} rows, far from the rest. "
                f"If it marks an empty cell, give --missing={text}."
            )
