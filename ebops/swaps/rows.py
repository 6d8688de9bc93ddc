"""Cells of any kind in one representation, so that a value can be tried in any column."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from pandas.api import types

from ebops.columns.kinds import spell_levels
from ebops.columns.names import is_marked
from ebops.columns.numbers import LARGEST_VALUE, as_floats
from ebops.columns.times import holds_times
from ebops.numerics.arrays import Bools, Floats, Ints

# A cell's form. Words take WORD and the numbers above it, by their length and their sorts of character.
ABSENT, EMPTY, NUMBER, TIME, WORD = range(-1, 4)
_CHARACTERS = (r"\d", r"\s", r"[a-z]", r"[^\w\s]", "@")
_LENGTHS = (2, 3, 4, 5, 7, 10, 16, 32)

Where = Ints | Bools | slice


@dataclass(frozen=True, eq=False)
class Cells:
    values: Floats  # (n, d): a number, a time in seconds or a word's hash; NaN where there is none
    forms: np.ndarray  # (n, d)

    @classmethod
    def read(cls, frame: pd.DataFrame, columns: Sequence[str]) -> Self:
        """Text that spells a number or a time is one. A pseudo-label counts as empty."""
        shape = len(frame), len(columns)
        values, forms = np.full(shape, np.nan), np.full(shape, ABSENT, np.int16)
        for index, name in enumerate(columns):
            if name in frame.columns:
                values[:, index], forms[:, index] = _read_column(frame[name])
                values[is_marked(frame, name), index] = np.nan
                forms[np.isnan(values[:, index]), index] = EMPTY
        return cls(values, forms)

    @classmethod
    def of_numbers(cls, values: Floats) -> Self:
        return cls(values, np.where(np.isnan(values), EMPTY, NUMBER).astype(np.int16))

    def __getitem__(self, where: Where | tuple[Where, Where]) -> "Cells":
        return Cells(self.values[where], self.forms[where])

    @property
    def numbers(self) -> Floats:
        return np.where(self.forms < WORD, self.values, np.nan)

    def hashes(self) -> np.ndarray:
        """For each cell, (n, d). Their sum names a row's values, whichever columns they are in."""
        values = np.where(np.isnan(self.values), np.inf, self.values + 0.0)  # one NaN, and one zero
        return pd.util.hash_array(values.ravel() + 0.0, categorize=False).reshape(values.shape)

    def arranged(self, sources: Ints) -> "Cells":
        """In each row, column k takes the value of column `sources[:, k]`, or is left empty where that is −1."""
        values, forms = (np.take_along_axis(part, sources, axis=1) for part in (self.values, self.forms))
        return Cells(np.where(sources < 0, np.nan, values), np.where(sources < 0, EMPTY, forms))

    def joined(self, other: "Cells", axis: int) -> "Cells":
        return Cells(np.concatenate([self.values, other.values], axis), np.concatenate([self.forms, other.forms], axis))


@dataclass(frozen=True, eq=False)
class Rows:
    cells: Cells  # of the swap columns
    context: Cells
    lowest: Floats  # (n, d): the declared bounds of each column in each row; NaN is open
    highest: Floats

    @classmethod
    def unbounded(cls, cells: Cells, context: Cells | None = None) -> Self:
        open_ended = np.broadcast_to(np.nan, cells.values.shape)
        return cls(cells, context or cells[:, :0], open_ended, open_ended)

    def __len__(self) -> int:
        return len(self.cells.values)

    def __getitem__(self, where: Where) -> "Rows":
        return Rows(self.cells[where], self.context[where], self.lowest[where], self.highest[where])

    def arranged(self, sources: Ints) -> "Rows":
        return replace(self, cells=self.cells.arranged(np.broadcast_to(sources, self.cells.values.shape)))

    def followed_by(self, other: "Rows") -> "Rows":
        bounds = np.vstack([self.lowest, other.lowest]), np.vstack([self.highest, other.highest])
        return Rows(self.cells.joined(other.cells, 0), self.context.joined(other.context, 0), *bounds)


def count_copies(keys: np.ndarray) -> Ints:
    """How often each key occurs."""
    codes = pd.factorize(keys)[0]
    return np.bincount(codes)[codes]


def _read_column(column: pd.Series) -> tuple[Floats, np.ndarray]:
    is_time = holds_times(column)
    if is_time or (types.is_numeric_dtype(column) and not types.is_bool_dtype(column)):
        values = as_floats(column)
        return np.clip(values, -LARGEST_VALUE, LARGEST_VALUE), np.full(len(values), TIME if is_time else NUMBER)
    codes, texts = spell_levels(column)
    values = np.array(pd.to_numeric(texts.astype(object), errors="coerce"), float)
    values[~(np.abs(values) <= LARGEST_VALUE)] = np.nan
    forms = np.full(len(texts), NUMBER)
    dated = np.asarray(texts.str.match(r"\d{4}-\d\d-\d\d"), bool)
    times = pd.to_datetime(texts[dated], utc=True, errors="coerce", format="ISO8601")
    values[dated], forms[dated] = as_floats(pd.Series(times)), TIME
    is_word = np.isnan(values)
    words = texts[is_word]
    shapes = sum(np.asarray(words.str.contains(sort), bool) << bit for bit, sort in enumerate(_CHARACTERS))
    forms[is_word] = WORD + shapes + (np.digitize(words.str.len(), _LENGTHS) << len(_CHARACTERS))
    # 52 bits are what a float holds exactly. The hash is the same in every process, and stores no text in a model.
    values[is_word] = pd.util.hash_array(words.to_numpy(object), categorize=False) >> np.uint64(12)
    return np.append(values, np.nan)[codes], np.append(forms, EMPTY)[codes]
