"""The engine's options as fields of an expectation."""

from typing import Any

import msgspec
from great_expectations.compatibility import pydantic

from ebops.options import Options, description_of


def option_fields(*required: str) -> Any:
    """A base class with a field for every option, under the option's own default and description.

    One fault's options bear on the test for another, so no expectation goes without any.
    """
    defaults = msgspec.to_builtins(Options())
    fields: dict[str, Any] = {
        name: (
            Any,
            pydantic.Field(... if name in required else _default(defaults[name]), description=description_of(name)),
        )
        for name in Options.__struct_fields__
    }
    return pydantic.create_model("Options", __module__=__name__, **fields)


def _default(value: Any) -> Any:
    """GX saves every field that is not None."""
    return None if value in ((), {}) else value
