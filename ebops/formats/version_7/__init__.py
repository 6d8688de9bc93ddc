"""What version 7 stores, frozen. Without its new fields it is version 6. Never edit these structs.

A stored document is read into these, and only then into the live classes. So the live classes may change: give the new
version structs of its own, and translate `read`'s values into them.
"""

from typing import Any

import msgspec

from ebops.formats import version_5, version_6
from ebops.formats.version_2.relations import Agreement, Counts, Learned, Linear
from ebops.formats.version_5.relations import Ruled


class Fits(version_5.Fits):
    covariance: dict[str, Counts | Linear | Learned | Agreement | Ruled] | None = None


class Model(version_5.Model):
    fits: Fits


DOCUMENTS: dict[str, Any] = version_6.DOCUMENTS | {
    "model": Model,
    **{field.name: field.type for field in msgspec.structs.fields(Fits)},
}


def read(kind: str, content: bytes | msgspec.Raw) -> Any:
    """A model, an origin, rules or a stage's fit, with the defaults of version 7 for whatever it leaves out."""
    return msgspec.json.decode(content, type=DOCUMENTS.get(kind, Any))
