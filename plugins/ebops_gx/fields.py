"""The engine's options as fields of an expectation."""

from collections.abc import Sequence
from typing import Any

import msgspec
from great_expectations.compatibility import pydantic

from ebops.options import Options, description_of


def option_fields(*names: str, required: Sequence[str] = ()) -> Any:
    """A base class with a field for each option, under the option's own default and description."""
    defaults = msgspec.to_builtins(Options())
    fields: dict[str, Any] = {
        name: (
            Any,
            pydantic.Field(... if name in required else _default(defaults[name]), description=description_of(name)),
        )
        for name in (*required, *names)
    }
    return pydantic.create_model("Options", __module__=__name__, **fields)


def _default(value: Any) -> Any:
    """GX saves every field that is not None."""
    return None if value in ((), {}) else value
