"""The rules of version 7. Never edit these structs."""

from msgspec import Struct

from ebops.formats.version_1 import Array
from ebops.formats.version_5 import rules


class Associations(Struct):
    items: Array
    shares: Array
    words: Array
    partners: Array
    odds: Array


class Wording(rules.Rule, kw_only=True, tag="wording"):
    closeness: float
    least_closeness: float
    bins: int
    is_shared: bool
    edges: Array
    known: Associations | None


AnyRule = rules.AnyRule | Wording
