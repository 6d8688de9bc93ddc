"""What version 6 stores, frozen. Without its new fields it is version 5. Never edit these structs.

A stored document is read into these, and only then into the live classes. So the live classes may change: give the new
version structs of its own, and translate `read`'s values into them.
"""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from ebops.formats import version_5


class RowOrder(Struct):
    by: Literal["ids", "arrival", "column"] = "ids"
    column: str | None = None


class Origin(version_5.Origin):
    # Earlier versions held every table in the order of its ids.
    row_orders: dict[str, RowOrder] = msgspec.field(default_factory=lambda: {"table": RowOrder(), "labels": RowOrder()})


DOCUMENTS: dict[str, Any] = version_5.DOCUMENTS | {"origin": Origin | None}


def read(kind: str, content: bytes | msgspec.Raw) -> Any:
    """A model, an origin, rules or a stage's fit, with the defaults of version 6 for whatever it leaves out."""
    return msgspec.json.decode(content, type=DOCUMENTS.get(kind, Any))
