"""Typed columns as the inputs of trees and of linear fits, in a form that a later batch can be put in too."""

import msgspec
import numpy as np
import pandas as pd

from ebops.columns.kinds import Column
from ebops.columns.levels import find_levels, first_places
from ebops.columns.reader import Reader
from ebops.numerics.arrays import Bools, Floats, Ints, robust_scale
from ebops.numerics.wild import FENCED_RANGES, fences

_MOST_LEVELS = 250
_MOST_INDICATORS = 400  # in a linear fit, over all columns
_MOST_INDICATOR_CELLS = 2_000_000  # with many rows, trees learn the levels as well and far sooner
_REACH = 1.5  # times the range of a label's tame values
_ROWS_PER_INDICATOR = 3


class Levels(msgspec.Struct, frozen=True, eq=False, tag="levels"):
    """A column of classes or text. Its `levels` are those that repeat, the commonest first; the rest share a code."""

    levels: list[str]
    indicators: int = 0  # how many of them a linear fit tells apart

    @classmethod
    def of(cls, codes: Floats, kind: Column, most: int = _MOST_LEVELS, fewest: int = 2) -> "Levels":
        seen, counts = np.unique(codes[~np.isnan(codes)].astype(np.intp), return_counts=True)
        order = np.argsort(-counts, kind="stable")[:most]
        order = order[counts[order] >= fewest]
        return cls(kind.levels[seen[order]].tolist(), int((counts[order] >= _ROWS_PER_INDICATOR).sum()))

    def read(self, codes: Floats, kind: Column) -> Floats:
        """A batch's codes as these. It holds numbers instead if it lacks a class such as "other"."""
        if kind.is_numeric:
            own = first_places(pd.Index(Reader(pd.Series(self.levels, dtype=object)).values), pd.Index(codes))
            return np.where(np.isnan(codes), np.nan, np.where(own < 0, len(self.levels), own))
        own = find_levels(self.levels, kind.levels)
        lookup = np.append(np.where(own < 0, len(self.levels), own), np.nan)
        return lookup[np.nan_to_num(codes, nan=-1).astype(np.intp)]

    def terms(self, values: Floats) -> list[Floats]:
        return [(values == level).astype(float) for level in range(self.indicators)]


class Numbers(msgspec.Struct, frozen=True, eq=False, tag="numbers"):
    """A column of numbers or times. Values beyond `low` and `high` are wild."""

    centre: float
    scale: float
    low: float
    high: float
    has_gaps: bool
    least: float  # its smallest value if all are positive, so that it has a logarithm; or else 0

    @classmethod
    def of(cls, values: Floats, apart: Bools) -> "Numbers":
        """The fences take in the far values that stand `apart` as a subgroup."""
        present = values[~np.isnan(values)]
        if not len(present):
            return cls(0.0, 1.0, 0.0, 0.0, False, 0.0)
        low, high = fences(values, apart)
        least = max(float(present[present >= low].min()), 0.0)
        scale = float(robust_scale(present[:, None])[0])
        return cls(float(np.median(present)), scale, low, high, len(present) < len(values), least)

    def read(self, values: Floats, kind: Column) -> Floats:
        return (kind.as_numbers(values) - self.centre) / self.scale

    @property
    def reach(self) -> tuple[float, float]:
        """How far, on the standard scale, a fit that is not exact may predict: a little beyond the tame values."""
        middle, half = (self.high + self.low) / 2 - self.centre, _REACH * (self.high - self.low) / 2 / FENCED_RANGES
        return (middle - half) / self.scale, (middle + half) / self.scale

    def is_wild(self, values: Floats) -> np.ndarray:
        return (values < (self.low - self.centre) / self.scale) | (values > (self.high - self.centre) / self.scale)

    def terms(self, values: Floats) -> list[Floats]:
        return [np.nan_to_num(values), *[np.isnan(values).astype(float)] * self.has_gaps]

    def log_terms(self, values: Floats) -> list[Floats]:
        if not self.least:
            return []
        relative = np.maximum(1 + np.nan_to_num(values) * (self.scale / self.centre), self.least / self.centre / 10)
        return [np.log(relative)]


class Inputs(msgspec.Struct, frozen=True, eq=False):
    columns: list[Levels | Numbers]

    @classmethod
    def of(cls, values: Floats, kinds: tuple[Column, ...], apart: Bools) -> "Inputs":
        most = min(_MOST_INDICATORS, _MOST_INDICATOR_CELLS // len(values))
        share = max(most // max(sum(not kind.is_numeric for kind in kinds), 1), 2)
        columns: list[Levels | Numbers] = []
        for index, (cells, kind) in enumerate(zip(values.T, kinds, strict=True)):
            column = Numbers.of(cells, apart[:, index]) if kind.is_numeric else Levels.of(cells, kind)
            columns.append(
                Levels(column.levels, min(column.indicators, share)) if isinstance(column, Levels) else column
            )
        return cls(columns)

    @property
    def categorical(self) -> list[int]:
        return [index for index, column in enumerate(self.columns) if isinstance(column, Levels)]

    def read(self, values: Floats, kinds: tuple[Column, ...]) -> Floats:
        """Standardised numbers and this fit's own codes, (n, d): what the trees take."""
        inputs = np.empty(values.shape)
        for index, (column, kind) in enumerate(zip(self.columns, kinds, strict=True)):
            inputs[:, index] = column.read(values[:, index], kind)
        return inputs

    def wild_cells(self, inputs: Floats) -> np.ndarray:
        wild = np.zeros(inputs.shape, bool)
        for index, column in enumerate(self.columns):
            if isinstance(column, Numbers):
                wild[:, index] = column.is_wild(inputs[:, index])
        return wild

    def design(self, inputs: Floats) -> Floats:
        """What a linear fit takes: a constant, numbers, marks of empty cells, indicators, and last the logarithms."""
        both = list(zip(self.columns, np.ascontiguousarray(inputs.T), strict=True))
        plain = [term for column, values in both for term in column.terms(values)]
        logs = [term for column, values in both if isinstance(column, Numbers) for term in column.log_terms(values)]
        return np.array([np.ones(len(inputs)), *plain, *logs]).T

    @property
    def log_count(self) -> int:
        return sum(isinstance(column, Numbers) and column.least > 0 for column in self.columns)


def folds_of(place: Ints, count: int, seed: int) -> Ints:
    """Each row's fold, from its position alone. Each run of `count` rows is dealt afresh, against periodic data."""
    turn = pd.util.hash_array((place // count + seed % 2**31).astype(np.uint64)) % np.uint64(count)
    return (place + turn.astype(np.intp)) % count
