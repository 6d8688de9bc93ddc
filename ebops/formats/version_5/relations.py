"""The relation that version 5 adds. Never edit this struct."""

from ebops.formats.version_2.relations import Relation
from ebops.formats.version_5.rules import Arithmetic, Echo, Lookup, Order


class Ruled(Relation, tag="ruled"):
    rules: tuple[Arithmetic | Echo | Lookup | Order, ...]
