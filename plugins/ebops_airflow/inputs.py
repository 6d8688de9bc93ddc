"""Read one of a task's tables: from a warehouse, a file, or a frame that an earlier task returned."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import pyarrow as pa
from airflow.sdk import ObjectStoragePath

from ebops.columns.libraries import as_arrow, plainly_typed
from ebops.options import Options, is_file
from ebops.storage.files.batches import as_source, chosen_rows, comparable_rows
from ebops.storage.files.packing import packed
from ebops.storage.warehouses.partitions import Partition
from ebops_airflow import tasks
from ebops_airflow.reading import read_task_file


def name_of(table: Any) -> str | None:
    """A table's name or a file's path as text. A frame has neither."""
    return str(table) if isinstance(table, str | PathLike | ObjectStoragePath) else None


def read_input(
    role: str,
    conn_id: str | None,
    table: Any,
    partition: Partition,
    options: Options,
    reading: Mapping[str, Any] | None,
    *,
    query: str | None = None,
    parameters: Mapping[str, Any] | None = None,
    sample: int = 0,
) -> dict[str, pa.Table]:
    """The rows under the name `role`, and for a file also its own spelling of them."""
    name = name_of(table)
    if query is not None or table is None or (name is not None and not is_file(name)):
        return {role: tasks.read(conn_id, name, query, partition, options, sample, parameters)}
    file = None if name is None else read_task_file(name, options, reading)
    rows = plainly_typed(as_arrow(table, role) if file is None else file.rows)
    if partition or sample:
        compared = comparable_rows(file, partition) if file and file.cells else rows
        positions = chosen_rows(compared, partition, options, sample)
        rows, file = rows.take(pa.array(positions, pa.int64())), file and file.take(positions)
    return {role: rows} if file is None else {role: rows, f"{role}.cells": packed(file)}


def buckets(
    conn_id: str | None, table: str, partition: Partition, column: str, size: int, reading: Mapping[str, Any] | None
) -> list[Partition]:
    """Partitions of about `size` rows that each hold whole values of `column`."""
    options = Options.of(group_by=column)
    with (
        as_source(comparable_rows(read_task_file(table, options, reading), partition), partition, [column])
        if is_file(table)
        else tasks.opened(conn_id, table, None, partition, options)
    ) as (session, source):
        return source.buckets(session, column, size)
