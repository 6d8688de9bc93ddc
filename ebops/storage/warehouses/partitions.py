"""Which rows of a table make a batch."""

import json
from collections.abc import Mapping
from typing import Any

from ebops.errors import InputError, suggestion
from ebops.storage.warehouses.session import Session, Sql, joined

# For each column: a value, None for NULL, a list of either, or {"start": ..., "end": ...} without its end.
Partition = Mapping[str, Any]

_BOUNDS = {"start": ">=", "end": "<"}


def partition_key(partition: Partition) -> str:
    return json.dumps(partition, sort_keys=True, default=str, ensure_ascii=False)


def where(session: Session, types: Mapping[str, str], partition: Partition) -> Sql:
    """The WHERE clause, or nothing for the whole table. `types` are the table's columns."""
    conditions = []
    for column, wanted in partition.items():
        if column not in types:
            raise InputError(f"The partition names {column!r}, which is not a column.{suggestion(column, types)}")
        if isinstance(wanted, Mapping):
            if not wanted or not set(wanted) <= set(_BOUNDS):
                raise InputError(f"The range for {column!r} must have a 'start', an 'end' or both, not {list(wanted)}.")
            conditions += [session.compare(column, types[column], _BOUNDS[end], value) for end, value in wanted.items()]
            continue
        choices: list[Sql] = [
            [f"{session.quote(column)} IS NULL"]
            if value is None
            else session.compare(column, types[column], "=", value)
            for value in (wanted if isinstance(wanted, list | tuple) else [wanted])
        ]
        conditions.append(joined("OR", choices) or ["1 = 0"])
    return [" WHERE ", *joined("AND", conditions)] if conditions else []
