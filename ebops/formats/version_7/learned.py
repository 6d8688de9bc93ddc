"""The learned relation of version 7, which reads words. Never edit these structs."""

from msgspec import Struct, field

from ebops.formats.version_1 import Array
from ebops.formats.version_2 import relations


class Copies(Struct):
    hashes: Array
    folds: Array


class Prose(Struct):
    column: int
    words: list[str]
    rarity: Array
    copies: Copies


class Weights(Struct):
    places: Array
    values: Array


class WordLine(Struct):
    column: int
    fits: list[Weights]
    sharpness: float
    offsets: Array


class Regression(relations.Regression, tag="regression"):
    words: list[WordLine] = field(default_factory=list)


class Classification(relations.Classification, tag="classification"):
    words: list[WordLine] = field(default_factory=list)
    sureness: Array | None = None


class Learned(relations.Learned, tag="learned"):
    models: list[Regression | Classification | None]  # type: ignore[assignment]
    prose: tuple[Prose, ...] = ()


class Inverse(relations.Relation, tag="inverse"):
    columns: list[int]
    backward: Learned
    forward: Learned | None = None
