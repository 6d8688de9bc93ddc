"""What a user may say of how one table is watched."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

import msgspec
from msgspec import UNSET, Meta, UnsetType

from ebops.errors import InputError, suggestion
from ebops.options import Options

FEWEST_SAMPLED = 2000


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """What is left unset is found out. None says that the table has no such column."""

    options: Options
    id_column: tuple[str, ...] | UnsetType = UNSET
    time_column: str | UnsetType | None = UNSET
    ignore_columns: tuple[str, ...] = ()
    lag: Annotated[int, Meta(ge=0)] = 0  # partitions by which its rows arrive late
    reference_runs: Annotated[int, Meta(ge=1)] = 7
    sample_size: Annotated[int, Meta(ge=FEWEST_SAMPLED)] = 100_000

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Its own fields, and any option of a check."""
        known = [*cls.__struct_fields__[1:], *Options.__struct_fields__]
        for name in sorted(set(given) - set(known)):
            raise InputError(f"A monitor has no setting {name!r}.{suggestion(name, known)}")
        options = Options.of(**{name: given[name] for name in Options.__struct_fields__ if name in given})
        own = {name: given[name] for name in cls.__struct_fields__[1:] if name in given}
        own |= {"id_column": options.id_column} if "id_column" in own else {}
        own |= {"ignore_columns": [own["ignore_columns"]]} if isinstance(own.get("ignore_columns"), str) else {}
        try:
            return msgspec.convert(own | {"options": msgspec.to_builtins(options)}, cls, strict=False)
        except msgspec.ValidationError as error:
            raise InputError(f"A monitor's settings can't be used: {error}.") from None

    @property
    def columns(self) -> list[str]:
        """Those that the table must have."""
        return [*self.options.columns, *([self.time_column] if isinstance(self.time_column, str) else [])]
