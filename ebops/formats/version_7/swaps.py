"""The fits for swapped values of version 7. Never edit these structs."""

from msgspec import Struct

from ebops.formats.version_1 import Array
from ebops.formats.version_2 import swaps


class Coding(swaps.Coding):
    reads_words: bool = False


class Term(swaps.Term):
    word: float | None = None


class Design(Struct):
    terms: list[Term]


class Vocabulary(Struct):
    words: Array
    log_ratios: Array
    of_lengths: Array


class Experts(swaps.Experts):
    vocabulary: Vocabulary | None = None


class Score(Struct):
    coding: Coding
    design: Design
    experts: Experts
    weights: Array
    reach: Array
    excluded: list[int]
    alike: list[list[int]]
    required: list[int] = []


class Scores(Struct):
    plain: Score
    informed: Score | None


class ScoreFit(Struct, tag="scores"):
    context: list[str]
    models: dict[str, Scores]
    by_medians: bool
    tallies: dict[int, Array]
