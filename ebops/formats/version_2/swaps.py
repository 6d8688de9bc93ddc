"""The fits for swapped values of version 2. Never edit these structs."""

from msgspec import Struct

from ebops.formats.version_1 import Array, SwapFit


class Scales(Struct):
    origin: float
    width: float
    centres: Array
    spreads: Array
    knots: Array
    scores: Array


class Coding(Struct):
    scales: Scales
    zero_is_vacant: bool
    lattices: list[tuple[float, float]]


class Term(Struct):
    column: int
    scales: Scales | None = None
    level: float | None = None
    share: float = 0.5


class Design(Struct):
    terms: list[Term]


class Student(Struct):
    slopes: Array
    scatter: Array


class Frequencies(Struct):
    keys: list[Array]
    log_ratios: list[Array]


class ContextLift(Struct):
    words: Array
    slopes: Array
    shares: Array


class Experts(Struct):
    students: list[Student]
    forms: Frequencies
    values: Frequencies
    lift: ContextLift | None
    orderings: list[tuple[int, int]]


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


class PaperFit(SwapFit, tag="paper"):
    pass


class MixtureFit(SwapFit, tag="mixtures"):
    pass
