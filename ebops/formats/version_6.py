"""What version 6 stores, frozen. Without its new fields it is version 5. Never edit these structs."""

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
