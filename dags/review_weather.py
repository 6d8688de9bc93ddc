"""Repair a month, show a person what would be written, and only then patch the source.

A second DAG reviews the same repair again, as after ticking some of its proposals. A third undoes the patch.
"""

from typing import Any

from airflow.providers.standard.operators.hitl import ApprovalOperator
from airflow.sdk import DAG, task

from ebops_airflow import ApplyChangesOperator, RepairOperator, UndoChangesOperator

TABLES: dict[str, Any] = {
    "conn_id": "warehouse",
    "table": "weather",
    "id_column": "id",
    # The repair publishes before anyone approves, so it must not share repair_weather's output.
    "output_table": "weather_reviewed",
}
REPORT = "[Read the report]({{ ti.xcom_pull(task_ids='repair', key='_link_ReportLink') }}) first."
PLAN = "{{ ti.xcom_pull(task_ids='preview')['text'] }}"
QUESTION = "{{ ti.xcom_pull(task_ids='preview')['subject'] }}"
EARLIER_RUN = {"run_id": "<the id of a run of review_weather>"}


@task.short_circuit
def anything_to_write(plan: Any) -> bool:
    return plan["planned_cells"] > 0


def review(body: str, run_id: str | None = None) -> ApplyChangesOperator:
    """Preview, approve and apply. Returns the first of these tasks."""
    preview = ApplyChangesOperator(task_id="preview", preview=True, run_id=run_id, **TABLES)
    approve = ApprovalOperator(task_id="approve", subject=QUESTION, body=body)
    apply = ApplyChangesOperator(task_id="apply", approved=preview.output, run_id=run_id, **TABLES)
    anything_to_write(preview.output) >> approve >> apply
    return preview


with DAG("review_weather", params={"start": "2013-04-01", "end": "2013-05-01"}):
    repair = RepairOperator(
        task_id="repair",
        partition={"observed_at": {"start": "{{ params.start }}", "end": "{{ params.end }}"}},
        order_by="observed_at",
        feature_columns=["jfk_temp", "jfk_dew_point", "jfk_pressure", "jfk_wind"],
        label_columns=["lga_temp", "lga_dew_point", "lga_pressure", "lga_wind"],
        swap_columns=["jfk_temp", "jfk_dew_point"],
        pseudo_labels=False,  # the source takes no estimates, so the report should count none
        artifact_path="{{ var.value.ebops_artifact_path }}",
        **TABLES,
    )
    repair >> review(f"{REPORT}\n\n{PLAN}")

with DAG("review_weather_again", params=EARLIER_RUN):
    review(PLAN, "{{ params.run_id }}")

with DAG("undo_weather", params=EARLIER_RUN):
    UndoChangesOperator(task_id="undo", run_id="{{ params.run_id }}", **TABLES)
