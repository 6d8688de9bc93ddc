"""What tasks hand to each other: a folder each, of Parquet and versioned JSON, with a manifest that vouches for it."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from ebops.errors import StorageError
from ebops.formats import envelope
from ebops.options import Goal, Options
from ebops.stages.batch import Batch
from ebops.stages.pipeline import STAGES
from ebops.stages.run import Artifact, Run
from ebops.storage.frames import parquet_bytes, to_frame
from ebops.storage.paths import AnyPath

MANIFEST = "manifest.json"
REPORT = "report.html"


class Origin(msgspec.Struct, frozen=True):
    """How a batch was read. It names a connection by its id only, and so holds no secret."""

    goal: Goal
    options: Options
    conn_id: str | None
    source_table: str
    partition: dict[str, Any]


class _Step(msgspec.Struct, frozen=True):
    stage: str
    summary: dict[str, Any]
    tables: list[str]


class _Manifest(msgspec.Struct, frozen=True):
    written_at: datetime
    digests: dict[str, str]  # of the folder's files
    steps: list[_Step]
    origin: msgspec.Raw  # an `Origin` if the batch is in this folder. As written, since the fingerprint covers it
    earlier: list[tuple[str, str]]  # the folders that this one builds on, and their fingerprints

    @property
    def fingerprint(self) -> str:
        return _digest(
            msgspec.json.encode(
                [{name: digest for name, digest in self.digests.items() if name != REPORT}, self.steps, self.origin]
            )
        )


@dataclass(frozen=True, eq=False)
class Progress:
    """A run, with what it was read from and how much of it is stored already."""

    run: Run
    origin: Origin
    inputs: Mapping[str, pa.Table]  # "table", and perhaps "labels" and "reference"
    folders: list[tuple[str, str]] = field(default_factory=list)
    stored: frozenset[str] = frozenset()

    @classmethod
    def start(cls, origin: Origin, inputs: Mapping[str, pa.Table]) -> "Progress":
        frames = {name: to_frame(table) for name, table in inputs.items()}
        return cls(Run(Batch.of(origin.goal, origin.options, **frames)), origin, inputs)

    @classmethod
    def load(cls, folder: AnyPath, **changed: Any) -> "Progress":
        """The run as far as the task that wrote `folder` took it. `changed` options hold from here on."""
        last = _read_manifest(folder)
        chain, progress = [*last.earlier, (str(folder), last.fingerprint)], None
        for path, fingerprint in chain:
            place = type(folder)(path)
            manifest = _read_manifest(place)
            if manifest.fingerprint != fingerprint:
                raise StorageError(
                    f"{place} was rewritten after {folder} was built on it. Clear the tasks downstream of it."
                )
            if origin := msgspec.json.decode(manifest.origin, type=Origin | None):
                names = [name for name in ("table", "labels", "reference") if f"{name}.parquet" in manifest.digests]
                origin = msgspec.structs.replace(origin, options=origin.options.but(**changed))
                progress = cls.start(origin, {name: _read_table(place, manifest, name) for name in names})
            if progress is None:
                raise StorageError(f"{folder} holds no batch to continue from.")
            for step in manifest.steps:
                stage, name = STAGES[step.stage], f"{step.stage}.json"
                fit = stage.fit_type and envelope.decode(
                    step.stage, _read(place, manifest, name), stage.fit_type, source=place / name
                )
                tables = {
                    table: _read_table(place, manifest, f"{step.stage}.{table}").to_pandas() for table in step.tables
                }
                progress = replace(progress, run=progress.run.after(stage, Artifact(fit, tables, step.summary)))
        assert progress is not None
        return replace(progress, folders=chain, stored=frozenset(progress.run.artifacts))

    def save(self, folder: AnyPath, report: str | None = None) -> None:
        """Store what is new. The manifest goes last, so a folder that was cut short is never taken for whole."""
        files = {} if self.folders else {f"{name}.parquet": parquet_bytes(table) for name, table in self.inputs.items()}
        steps = []
        for name, artifact in self.run.artifacts.items():
            if name not in self.stored:
                steps.append(_Step(name, dict(artifact.summary), list(artifact.tables)))
                files |= {f"{name}.json": envelope.encode(name, artifact.fit)} if STAGES[name].fit_type else {}
                for table, frame in artifact.tables.items():
                    files[f"{name}.{table}.parquet"] = parquet_bytes(pa.Table.from_pandas(frame, preserve_index=False))
        files |= {} if report is None else {REPORT: report.encode()}
        save_files(
            folder,
            files,
            _Manifest(datetime.now(UTC), {}, steps, _raw(None if self.folders else self.origin), self.folders),
        )


def save_files(folder: AnyPath, files: Mapping[str, bytes], manifest: _Manifest | None = None) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if (folder / MANIFEST).exists():
        with suppress(StorageError):
            _remove(folder, _read_manifest(folder))
    for name, content in files.items():
        (folder / name).write_bytes(content)
    digests = {name: _digest(content) for name, content in files.items()}
    manifest = msgspec.structs.replace(
        manifest or _Manifest(datetime.now(UTC), {}, [], _raw(None), []), digests=digests
    )
    (folder / MANIFEST).write_bytes(envelope.encode("manifest", manifest))


def read_artifact(folder: AnyPath, name: str) -> bytes:
    """A file that ebops wrote to `folder`, and that has not changed since."""
    return _read(folder, _read_manifest(folder), name)


def remove_older(root: AnyPath, limit: datetime) -> int:
    """Delete the artifacts written before `limit`, and nothing else under `root`. Returns the number of folders."""
    removed = 0
    manifests: list[Any] = list(root.glob(f"*/*/*/{MANIFEST}"))
    for path in manifests:
        with suppress(StorageError):
            if (manifest := _read_manifest(path.parent)).written_at < limit:
                _remove(path.parent, manifest)
                removed += 1
                for folder in (path.parent, path.parent.parent):
                    if folder.exists() and not any(folder.iterdir()):
                        folder.rmdir()
    return removed


def _remove(folder: AnyPath, manifest: _Manifest) -> None:
    for name in (*manifest.digests, MANIFEST):
        if "/" not in name and (folder / name).exists():
            (folder / name).unlink()


def _read_manifest(folder: AnyPath) -> _Manifest:
    return envelope.decode("manifest", _bytes(folder / MANIFEST), _Manifest, source=folder / MANIFEST)


def _read(folder: AnyPath, manifest: _Manifest, name: str) -> bytes:
    content = _bytes(folder / name)
    if _digest(content) != manifest.digests.get(name):
        raise StorageError(f"The artifact {folder / name} is truncated or was changed. Clear the task that wrote it.")
    return content


def _bytes(path: AnyPath) -> bytes:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        raise StorageError(
            f"The artifact {path} is missing. Clear the task that wrote it. Do all workers share artifact_path?"
        ) from None


def _read_table(folder: AnyPath, manifest: _Manifest, name: str) -> pa.Table:
    return pq.read_table(pa.BufferReader(_read(folder, manifest, f"{name}.parquet")))


def _raw(origin: Origin | None) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(origin))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
