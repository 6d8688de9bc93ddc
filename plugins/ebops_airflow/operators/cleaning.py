"""Remove old artifacts."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.sdk import Context, ObjectStoragePath

from ebops_airflow.operators.base import EbopsOperator


class CleanArtifactsOperator(EbopsOperator):
    """Delete the artifacts and reports older than `keep`, and no other file. Returns how many folders it emptied."""

    template_fields: Sequence[str] = ("artifact_path",)

    def __init__(self, *, artifact_path: str, keep: timedelta = timedelta(days=30), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.artifact_path = artifact_path
        self.keep = keep

    def work(self, context: Context) -> Any:
        from ebops.storage.artifacts import remove_older

        return remove_older(ObjectStoragePath(self.artifact_path), datetime.now(UTC) - self.keep)
