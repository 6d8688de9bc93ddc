"""What the history records of where a run's rows came from."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from airflow.providers.common.compat.sdk import redact

from ebops.formats.history import Provenance
from ebops.options import is_file
from ebops.storage.artifacts import Progress
from ebops.storage.frames import with_notes
from ebops.storage.history.outputs import RunKey, checked_columns
from ebops.storage.warehouses.dependencies import noted_tables
from ebops.storage.warehouses.partitions import partition_key

_PARAMETERS, _DIGEST = b"ebops.parameters", b"ebops.parameters_digest"


def noting_parameters(rows: pa.Table, parameters: Mapping[str, Any] | None) -> pa.Table:
    """The rows with a note of their query's parameters, which an artifact keeps for the task that writes."""
    if not parameters:
        return rows
    text = partition_key(parameters)
    masked = json.dumps(redact(json.loads(text)), ensure_ascii=False)
    note = {_PARAMETERS: masked, _DIGEST: hashlib.sha256(text.encode()).hexdigest()}
    return with_notes(rows, note)


def task_name(ti: Any) -> str:
    return ti.task_id if ti.map_index is None or ti.map_index < 0 else f"{ti.task_id}[{ti.map_index}]"


def key_of(progress: Progress, run_id: str, ti: Any, conn_id: str | None, output: str) -> RunKey:
    """`conn_id` is the output's."""
    origin, rows = progress.origin, progress.inputs["table"]
    if not output:
        return RunKey(run_id, origin.source_table, "", origin.partition, checked_columns(origin.options))
    notes, tables = rows.schema.metadata or {}, noted_tables(rows)
    is_elsewhere = not is_file(origin.source_table) and (is_file(output) or origin.conn_id != conn_id)
    provenance = Provenance(
        task_name(ti),
        origin.conn_id or "" if is_elsewhere else "",
        () if tables == [origin.source_table] else tuple(sorted(set(tables))),
        notes.get(_PARAMETERS, b"").decode(),
        notes.get(_DIGEST, b"").decode(),
    )
    return RunKey(run_id, origin.source_table, output, origin.partition, provenance=provenance)
