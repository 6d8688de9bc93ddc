"""Operators for spreading one repair over many workers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from airflow.sdk import Context, ObjectStoragePath

from ebops.errors import InputError
from ebops_airflow.arguments import rendered_partition
from ebops_airflow.operators.base import BatchOperator, EbopsOperator, no_rows

if TYPE_CHECKING:
    from ebops.storage.artifacts import Progress

_MODEL = "model.json"


class RepairOperator(BatchOperator):
    """`ebops.repair` in one task. Map it over `partition`.

    Args:
        force: Skip the first check.
        fitted: A `FitModelOperator`'s output, whose options, fits and rules are used. The first check is then
            skipped, since its verdict would depend on how the rows were split.
    """

    template_fields: Sequence[str] = (*BatchOperator.template_fields, "fitted")

    def __init__(self, *, force: bool = False, fitted: Any = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.force = force
        self.fitted = fitted

    def read(self, given: Mapping[str, Any], context: Context, sample: int) -> "Progress":
        import msgspec

        from ebops.results import Model
        from ebops.storage.artifacts import read_artifact

        if self.fitted is None:
            return super().read(given, context, sample)
        folder = ObjectStoragePath(self.fitted["path"])
        model = Model.from_json(read_artifact(folder, _MODEL), folder)
        progress = super().read({**msgspec.structs.asdict(model.options), **given}, context, sample)
        return replace(progress, run=model.put_to(progress.run))

    def advance(self, progress: "Progress") -> "Progress":
        from ebops.pipeline import running

        run = progress.run
        skip_gate = self.force or self.fitted is not None or run.outputs
        return replace(progress, run=running.finish(run if skip_gate else running.perform(run, "check")))


class FitModelOperator(BatchOperator):
    """Fit every group's model, and what the groups share, to about `sample_size` rows."""

    def __init__(self, *, sample_size: int = 500_000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sample_size = sample_size

    def work(self, context: Context) -> Any:
        from ebops.pipeline import running
        from ebops.results import Model
        from ebops.storage.artifacts import save_files
        from ebops_airflow.tasks import folder_of

        if self.labels_table is not None or self.output_table:
            raise InputError(
                "FitModelOperator takes no labels_table, whose partners a sample would lose, and no output_table."
            )
        run, folder = (
            running.advance(self.begin(context, self.sample_size).run, through="mix"),
            folder_of(self.artifact_path, context["ti"]),
        )
        save_files(folder, {_MODEL: Model.of(run).to_json()})
        return {"path": str(folder), "summary": {"rows": len(run.source)}}


class SplitGroupsOperator(EbopsOperator):
    """Return partitions of about `rows_per_bucket` rows that each hold whole values of `column`."""

    template_fields: Sequence[str] = ("conn_id", "table", "partition", "rows_per_bucket", "reading")

    def __init__(
        self,
        *,
        table: str,
        column: str,
        conn_id: str | None = None,
        partition: Mapping[str, Any] | None = None,
        rows_per_bucket: int | str = 500_000,
        reading: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.conn_id = conn_id
        self.table = table
        self.column = column
        self.partition = partition
        self.rows_per_bucket = rows_per_bucket
        self.reading = reading

    def work(self, context: Context) -> Any:
        from ebops_airflow.inputs import buckets

        partition, size = rendered_partition(self.partition, context), int(self.rows_per_bucket)
        if not (found := buckets(self.conn_id, str(self.table), partition, self.column, size, self.reading)):
            # Airflow skips a task that is mapped over nothing, and the run is green.
            raise no_rows(str(self.table), partition)
        return found
