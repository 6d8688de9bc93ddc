"""What the operators share."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from airflow.sdk import BaseOperator, Context
from airflow.sdk.exceptions import AirflowFailException

from ebops.errors import EbopsError, InputError
from ebops.options import Columns, Goal, Options
from ebops_airflow.lineage import assets, lineage
from ebops_airflow.links import REPORT_XCOM, ReportLink

if TYPE_CHECKING:
    from ebops.storage.artifacts import Progress

_LATE_OPTIONS = ("gamma", "max_error_rate", "overlap")


class EbopsOperator(BaseOperator):
    """A fault in the data or the settings fails the task at once. Only other errors use up retries."""

    ui_color = "#d7efe9"

    def execute(self, context: Context) -> Any:
        try:
            return self.work(context)
        except EbopsError as error:
            raise AirflowFailException(str(error)) from None

    def work(self, context: Context) -> Any:
        raise NotImplementedError


def run_id_of(context: Context) -> str:
    """The id under which a DAG run appears in the history tables."""
    return f"{context['ti'].dag_id}/{context['ti'].run_id}"


class BatchOperator(EbopsOperator):
    """Read a batch or continue from another task, work on it, and publish it if there is an `output_table`.

    The options from `feature_columns` on are those of `ebops.repair`. The task returns the `path` of its artifact, the
    `run_id` and the `summary` so far.

    Args:
        artifact_path: A folder or object store prefix that all workers share.
        upstream: An earlier ebops task's `output`. Its batch, options and results are taken over.
        table: `name`, `schema.name`, or the path of a Parquet or CSV file.
        query: A SELECT in place of `table`. It is never templated; filter it with `partition`.
        partition: For each column a value, a list of values, or `{"start": ..., "end": ...}`.
        labels_table: A second table to join without a key, or to learn the prior from.
        labels_partition: The second table's rows. By default, those of `partition`.
        reference_table: Trusted rows, all of them unless there is a `reference_partition`.
        output_table: The table whose partition is replaced, or a file.
    """

    template_fields: Sequence[str] = (
        "artifact_path",
        "upstream",
        "conn_id",
        "table",
        "partition",
        "labels_table",
        "labels_partition",
        "reference_table",
        "reference_partition",
        "output_table",
    )
    operator_extra_links = (ReportLink(),)
    goal: ClassVar[Goal] = "repair"

    def __init__(
        self,
        *,
        artifact_path: str,
        upstream: Any = None,
        conn_id: str | None = None,
        table: str | None = None,
        query: str | None = None,
        partition: Mapping[str, Any] | None = None,
        labels_table: str | None = None,
        labels_partition: Mapping[str, Any] | None = None,
        reference_table: str | None = None,
        reference_partition: Mapping[str, Any] | None = None,
        output_table: str | None = None,
        feature_columns: Columns | None = None,
        label_columns: Columns | None = None,
        swap_columns: Columns | None = None,
        id_column: str | Columns | None = None,
        label_id_column: str | Columns | None = None,
        group_by: Columns | None = None,
        carry_columns: Columns | None = None,
        context_columns: Columns | None = None,
        order_by: str | None = None,
        error_columns: Columns | None = None,
        exposure_column: str | None = None,
        noise_covariance: Any = None,
        model: str | None = None,
        poisson_scale: float | None = None,
        poisson_background: float | None = None,
        overlap: float | None = None,
        gamma: float | str | None = None,
        level: float | None = None,
        permutations: Sequence[Columns] | None = None,
        ordered: Columns | None = None,
        false_alarm_rate: float | None = None,
        max_unlabeled: float | None = None,
        max_error_rate: float | None = None,
        method: str | None = None,
        seed: int | None = None,
        bounds: Mapping[str, Any] | None = None,
        pseudo_labels: bool | None = None,
        **kwargs: Any,
    ) -> None:
        given = locals()
        super().__init__(**kwargs)
        self.options = {name: given[name] for name in Options.__struct_fields__ if given[name] is not None}
        self.artifact_path = artifact_path
        self.upstream = upstream
        self.conn_id = conn_id
        self.table = table
        self.query = query
        self.partition = partition
        self.labels_table = labels_table
        self.labels_partition = labels_partition
        self.reference_table = reference_table
        self.reference_partition = reference_partition
        self.output_table = output_table
        self.inlets = [*self.inlets, *assets(conn_id, table, labels_table, reference_table)]
        self.outlets = [*self.outlets, *assets(conn_id, output_table)]

    @property
    def reports(self) -> bool:
        return self.output_table is not None

    def work(self, context: Context) -> Any:
        return self.store(self.advance(self.begin()), context)

    def advance(self, progress: "Progress") -> "Progress":
        raise NotImplementedError

    def begin(self, sample: int = 0) -> "Progress":
        from airflow.sdk import ObjectStoragePath

        from ebops.storage.artifacts import Origin, Progress
        from ebops.storage.history.outputs import source_name
        from ebops.storage.warehouses.partitions import partition_of
        from ebops_airflow.tasks import read

        if self.upstream is not None:
            for name in sorted({*self.options, *(["table"] if self.table or self.query else [])} - set(_LATE_OPTIONS)):
                raise InputError(
                    f"A task with upstream takes over its batch and options, so {name} belongs on the first task."
                )
            late = Options.of(**self.options)
            progress = Progress.load(
                ObjectStoragePath(self._upstream_path()), **{name: getattr(late, name) for name in self.options}
            )
            self.conn_id = self.conn_id or progress.origin.conn_id
            return progress
        options, partition = Options.of(**self.options), partition_of(self.partition)
        inputs = {"table": read(self.conn_id, self.table, self.query, partition, options, sample)}
        if not options.id_column or (self.labels_table and not options.label_id_column):
            raise InputError("A warehouse's rows have no order: give id_column, and label_id_column with labels_table.")
        if self.labels_table:
            rows = partition if self.labels_partition is None else self.labels_partition
            inputs["labels"] = read(self.conn_id, self.labels_table, None, rows, options)
        if self.reference_table:
            inputs["reference"] = read(
                self.conn_id, self.reference_table, None, self.reference_partition or {}, options
            )
        return Progress.start(
            Origin(self.goal, options, self.conn_id, source_name(self.table, self.query), partition), inputs
        )

    def store(self, progress: "Progress", context: Context, *, record: bool = False) -> dict[str, Any]:
        from ebops.report import words
        from ebops.stages.pipeline import summarise
        from ebops.storage.history.outputs import RunKey
        from ebops_airflow import tasks

        origin, summary, history = progress.origin, summarise(progress.run), None
        key = RunKey(run_id_of(context), origin.source_table, self.output_table or "", origin.partition)
        if self.output_table:
            history = tasks.publish_run(progress, key, self.conn_id)
        elif record:
            history = tasks.record_run(progress, key, self.conn_id)
        folder = tasks.folder_of(self.artifact_path, context["ti"])
        progress.save(folder, tasks.report_of(progress, key, history) if self.reports else None)
        if self.reports:
            context["ti"].xcom_push(REPORT_XCOM, str(folder))
        for heading, line in words.details(summary):
            self.log.info("%s: %s", heading, line)
        for outlet in self.outlets:
            context["outlet_events"][outlet].extra |= {
                "run_id": key.run_id,
                "partition": origin.partition,
                "outcome": summary.get("outcome"),
            }
        return {"path": str(folder), "run_id": key.run_id, "summary": summary}

    def get_openlineage_facets_on_start(self) -> Any:
        return lineage(self.conn_id, [self.table, self.labels_table, self.reference_table], [self.output_table])

    def _upstream_path(self) -> str:
        """Of a gate's output and a repair's, the gate's if it let the batch through."""
        first, *rest = self.upstream if isinstance(self.upstream, list | tuple) else [self.upstream]
        chosen = (
            rest[-1] if rest and isinstance(first, Mapping) and first["summary"].get("outcome") == "faulty" else first
        )
        if not isinstance(chosen, Mapping) or "path" not in chosen:
            raise InputError("upstream must be the output of an ebops task that ran.")
        return str(chosen["path"])
