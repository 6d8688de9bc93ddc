"""The engine's options as arguments of an operator."""

import ast
import inspect
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from ebops.errors import InputError
from ebops.options import Options

OPTIONS: tuple[str, ...] = Options.__struct_fields__
# The options that a task may change for the batch that it takes over, and the stages that use each, in order.
LATE_OPTIONS = {"gamma": ("mix",), "max_error_rate": ("unscramble", "match"), "overlap": ("match",)}

_Constructor = TypeVar("_Constructor", bound=Callable[..., None])


def taking_options(constructor: _Constructor) -> _Constructor:
    """Add every option to the signature, where Airflow looks for what `default_args` and `partial` may give."""
    signature = inspect.signature(constructor)
    *own, rest = signature.parameters.values()
    options = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in OPTIONS]
    constructor.__signature__ = signature.replace(parameters=[*own, *options, rest])  # type: ignore[attr-defined]
    return constructor


def rendered_option(name: str, value: Any) -> Any:
    """An option's value after templating, which makes text of numbers and lists, or natively a number of a name."""
    if isinstance(value, str) and (value.startswith(("[", "(", "{")) or value == "None" or not _names_columns(name)):
        with suppress(ValueError, SyntaxError):
            value = ast.literal_eval(value)
    return _as_names(value) if _names_columns(name) else value


def rendered_partition(partition: Any, context: Mapping[str, Any]) -> dict[str, Any]:
    """The same partition whether or not templates are rendered natively, and so with times as text.

    Raises:
        InputError: A range is empty, as a data interval is under a plain cron schedule.
    """
    from ebops.storage.warehouses.partitions import partition_key, partition_of
    from ebops_airflow.schedule_zones import with_zones

    given = partition_of(partition)
    texts = json.loads(partition_key(given))
    plain = {column: texts[column] for column in given}
    for column, wanted in plain.items():
        if isinstance(wanted, dict) and wanted.get("start") is not None and wanted["start"] == wanted.get("end"):
            raise InputError(
                f"The partition's range on {column!r} starts and ends at {wanted['start']}, so it holds no row. "
                "In Airflow 3, a schedule such as '@daily' has an empty data interval: "
                "use CronDataIntervalTimetable('@daily', 'UTC')."
            )
    return with_zones(plain, context)


def _names_columns(option: str) -> bool:
    return option.endswith(("_column", "_columns", "_by")) or option in ("ordered", "permutations")


def _as_names(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_as_names(item) for item in value]
    return str(value) if isinstance(value, int | float) else value
