"""The relations for joins that version 7 adds or widens. Never edit these structs."""

from msgspec import Struct

from ebops.formats.version_1 import Array
from ebops.formats.version_2 import relations
from ebops.formats.version_2.relations import Distance, Relation, Spelling


class Agreement(relations.Agreement, tag="agreement"):
    pairs: list[tuple[int, int]] | None = None


class LookAlikes(Struct):
    level: float
    are_alike: bool


class Odds(Struct):
    weights: Array
    log_rate: float
    variants: float
    look_alikes: LookAlikes | None
    minds_crowding: bool
    log_pairs: float = 0.0


class SharedWords(Relation, tag="words"):
    features: list[int]
    labels: list[int]
    pairs: list[tuple[int, int]]
    comparisons: list[Spelling | Distance]
    odds: Odds
    claim: float = 0.0
