"""The experts whose log densities make up a score, each fitted so that no row is judged by a fit that saw it."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import msgspec
import numpy as np

from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.swaps.coding import RANKED, SCALES, Coded
from ebops.swaps.frequencies import ContextLift, Frequencies
from ebops.swaps.permutations import sum_over_columns
from ebops.swaps.rows import Rows
from ebops.swaps.rules import Orderings, count_broken
from ebops.swaps.student import Student
from ebops.swaps.vocabulary import Vocabulary


class Expert(IntEnum):
    PLAIN = 0  # Student's t, on each of the three scales
    LOGARITHMIC = 1
    RANKED = 2
    FORMS = 3  # which column has words of this shape, times, or numbers on this lattice
    VALUES = 4  # and which has this very value, others near it, or texts with these words
    LIFT = 5
    RULES = 6  # −1 if any ordering or bound is broken: one wrong cell can break several


@dataclass(frozen=True, eq=False)
class Inputs:
    rows: Rows
    coded: Coded
    design: Floats  # (3, n, p)


class Experts(msgspec.Struct, frozen=True, eq=False):
    students: list[Student]  # one for each scale
    forms: Frequencies
    values: Frequencies
    lift: ContextLift | None
    orderings: Orderings
    vocabulary: Vocabulary | None = None

    @classmethod
    def fit(cls, given: Inputs, weights: Floats, defining: Bools, orderings: Orderings, last: "Experts | None") -> Self:
        """From rows that weigh `weights`. Only the `defining` ones say what a column's values are like."""
        coded, design = given.coded, given.design
        students = [
            Student.fit(coded.scaled[scale], design[scale], coded.fold, weights, last.students[scale] if last else None)
            for scale in SCALES
        ]
        has_lift = design.shape[2] > 1 and np.isnan(coded.scaled[0]).any()
        lift = ContextLift.fit(given.rows.cells, coded, design[RANKED], weights) if has_lift else None
        forms, values = (Frequencies.fit(coded, weights * defining, levels) for levels in (1, None))
        if coded.words is None:
            return cls(students, forms, values, lift, orderings)
        width = coded.vacant.shape[1]
        row, column = np.divmod(np.arange(coded.vacant.size), width)
        vocabulary = Vocabulary.fit(coded.words, column, coded.fold[row], (weights * defining)[row], width)
        return cls(students, forms, values, lift, orderings, vocabulary)

    def score(self, expert: Expert, given: Inputs, sources: Ints) -> Floats:
        """For each repair and row, (m, n)."""
        coded, design = given.coded, given.design
        match expert:
            case Expert.FORMS:
                return sum_over_columns(self.forms(coded), sources)
            case Expert.VALUES if self.vocabulary and coded.words is not None:
                count, width = coded.vacant.shape
                by_words = self.vocabulary(coded.words, np.repeat(coded.fold, width)).reshape(count, width, width)
                return sum_over_columns(self.values(coded) + by_words, sources)
            case Expert.VALUES:
                return sum_over_columns(self.values(coded), sources)
            case Expert.LIFT if self.lift:
                return sum_over_columns(self.lift(given.rows.cells, coded, design[RANKED]), sources)
            case Expert.LIFT:
                return np.zeros((len(sources), len(given.rows)))
            case Expert.RULES:
                return -np.minimum(count_broken(given.rows, self.orderings, sources), 1)
            case scale:
                return self.students[scale].log_densities(coded.scaled[scale], design[scale], coded.fold, sources)

    def distances(self, given: Inputs) -> Floats:
        """Mahalanobis distances (2, n) on the plain and logarithmic scales. Ranks know no wild value."""
        scaled, design, fold = given.coded.scaled, given.design, given.coded.fold
        return np.sqrt([self.students[k].squared_distances(scaled[k], design[k], fold) for k in range(RANKED)])
