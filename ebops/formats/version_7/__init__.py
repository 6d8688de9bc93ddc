"""What version 7 stores, frozen. Without its new fields it is version 6. Never edit these structs.

A stored document is read into these, and only then into the live classes. So the live classes may change: give the new
version structs of its own, and translate `read`'s values into them.
"""

from typing import Any

import msgspec

from ebops.formats import version_5, version_6
from ebops.formats.version_2.relations import Counts, Linear
from ebops.formats.version_2.swaps import MixtureFit, PaperFit
from ebops.formats.version_5.relations import Ruled
from ebops.formats.version_7.joins import Agreement, SharedWords
from ebops.formats.version_7.learned import Inverse, Learned
from ebops.formats.version_7.rules import AnyRule
from ebops.formats.version_7.swaps import ScoreFit


class Fits(version_5.Fits):
    unscramble: ScoreFit | PaperFit | MixtureFit | None = None  # type: ignore[assignment]
    covariance: dict[str, Counts | Linear | Learned | Inverse | Agreement | SharedWords | Ruled] | None = None  # type: ignore[assignment]


class Model(version_5.Model):
    fits: Fits
    rules: tuple[AnyRule, ...] = ()  # type: ignore[assignment]


DOCUMENTS: dict[str, Any] = version_6.DOCUMENTS | {
    "model": Model,
    "rule": AnyRule,
    "rules": tuple[AnyRule, ...],
    **{field.name: field.type for field in msgspec.structs.fields(Fits)},
}


def read(kind: str, content: bytes | msgspec.Raw) -> Any:
    """A model, an origin, rules or a stage's fit, with the defaults of version 7 for whatever it leaves out."""
    return msgspec.json.decode(content, type=DOCUMENTS.get(kind, Any))
