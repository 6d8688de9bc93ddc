"""What version 5 stores, frozen. Without its new fields it is version 2. Never edit these structs."""

from typing import Any

import msgspec
from msgspec import Struct

from ebops.formats import version_2
from ebops.formats.version_2.relations import Agreement, Counts, Learned, Linear
from ebops.formats.version_5.relations import Ruled
from ebops.formats.version_5.rules import AnyRule


class Options(version_2.Options):
    ignore_rules: version_2.Names = ()


class Fits(version_2.Fits):
    covariance: dict[str, Counts | Linear | Learned | Agreement | Ruled] | None = None  # type: ignore[assignment]


class Model(Struct):
    goal: version_2.Goal
    options: Options
    fits: Fits
    rules: tuple[AnyRule, ...] = ()


class Origin(version_2.Origin):
    options: Options


DOCUMENTS: dict[str, Any] = {
    "model": Model,
    "origin": Origin | None,
    "rule": AnyRule,
    "rules": tuple[AnyRule, ...],
    **{field.name: field.type for field in msgspec.structs.fields(Fits)},
}
