"""Publish to a file, and keep the history of such runs under `artifact_path`."""

import hashlib

import pandas as pd
import pyarrow as pa
from airflow.sdk import ObjectStoragePath

from ebops.options import is_file
from ebops.storage.artifacts import Origin, Progress
from ebops.storage.files.batches import publish_files, require_own_places
from ebops.storage.files.runs import RUNS_FOLDER, read_runs, write_rows
from ebops.storage.files.tables import kind_of
from ebops.storage.history.outputs import RunKey
from ebops.storage.history.publishing import latest_like
from ebops.storage.paths import require_apart
from ebops_airflow.tasks import outputs_of


def require_no_input_written(origin: Origin, output_table: str | None, artifact_path: str) -> None:
    inputs = {name: ObjectStoragePath(path) for name, path in origin.files.items()}
    if output_table and is_file(output_table):
        kind_of(output := ObjectStoragePath(output_table))
        require_own_places(output, inputs)
    # A file may lie among the artifacts, but a folder that held them would take them for rows.
    artifacts = ObjectStoragePath(artifact_path) / RUNS_FOLDER
    require_apart({"artifact_path": artifacts}, inputs)


def history_folder(artifact_path: str, origin: Origin, task: tuple[str, str]) -> ObjectStoragePath:
    """A table's history is its own. Files get a new name each day, so theirs is that of the task that reads them."""
    owner = task if is_file(origin.source_table) or origin.conn_id is None else (origin.conn_id, origin.source_table)
    return ObjectStoragePath(artifact_path) / RUNS_FOLDER / hashlib.sha256(repr(owner).encode()).hexdigest()[:24]


def publish_file(progress: Progress, key: RunKey, history: ObjectStoragePath) -> pd.DataFrame:
    """Write the outputs, and return the history of runs like this one."""
    outputs = outputs_of(progress)
    publish_files(ObjectStoragePath(key.output_table), key, outputs, progress)
    return record_line(key.history_line(outputs.summary, len(outputs.changes)), key, history)


def record_line(line: pa.Table, key: RunKey, history: ObjectStoragePath) -> pd.DataFrame:
    write_rows(history, key, line)
    lines = read_runs(history)
    return latest_like(lines[(lines["output_table"] != "") == bool(key.output_table)], key)
