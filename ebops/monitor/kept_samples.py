"""The samples of earlier partitions, kept so that the warehouse gives each only once."""

import hashlib
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq

from ebops.monitor.sampling import Sample
from ebops.storage.frames import parquet_bytes
from ebops.storage.paths import AnyPath, files_under, read_bytes, write_bytes
from ebops.storage.warehouses.partitions import Partition, partition_key

_TOTAL = b"ebops.total_rows"
_SPARE = 7  # partitions from before the reference, for a backfill or a decision that is taken back


@dataclass(frozen=True)
class KeptSamples:
    folder: AnyPath
    takes_whole: bool = True  # partitions too, and not only samples of large ones

    def read(self, start: datetime, partition: Partition) -> Sample | None:
        try:
            rows = pq.read_table(pa.BufferReader(read_bytes(self._path(start, partition))))
        except (FileNotFoundError, pa.ArrowInvalid):
            return None
        return Sample(rows.replace_schema_metadata(), int(rows.schema.metadata[_TOTAL]))

    def write(self, start: datetime, partition: Partition, sample: Sample) -> None:
        if self.takes_whole or not sample.is_whole:
            rows = sample.rows.replace_schema_metadata({_TOTAL: str(sample.total)})
            write_bytes(parquet_bytes(rows), self._path(start, partition))

    def forget(self, start: datetime, partition: Partition) -> None:
        self._remove(self._path(start, partition))

    def prune(self, oldest_in_use: datetime, spared: Collection[datetime]) -> None:
        names = [name for name in files_under(self.folder) if name.endswith(".parquet")]
        older = sorted({stamp for name in names if (stamp := name.partition("-")[0]) < _stamp(oldest_in_use)})
        stale = set(older[:-_SPARE]) - set(map(_stamp, spared))
        for name in names:
            if name.partition("-")[0] in stale:
                self._remove(self.folder / name)

    def _path(self, start: datetime, partition: Partition) -> AnyPath:
        digest = hashlib.sha256(partition_key(partition).encode()).hexdigest()[:16]
        return self.folder / f"{_stamp(start)}-{digest}.parquet"

    def _remove(self, path: AnyPath) -> None:
        with suppress(FileNotFoundError):
            path.fs.rm_file(path.path)


def _stamp(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y%m%dT%H%M%S}"
