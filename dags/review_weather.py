"""Repair a month, show a person what would be written, and only then patch the source. A second DAG undoes it."""

from typing import Any

from airflow.providers.standard.operators.hitl import ApprovalOperator
from airflow.sdk import DAG, task

from ebops_airflow import ApplyChangesOperator, RepairOperator, UndoChangesOperator

TABLES: dict[str, Any] = {
    "conn_id": "warehouse",
    "table": "weather",
    "id_column": "id",
    "output_table": "weather_repaired",
}
REPORT = "{{ ti.xcom_pull(task_ids='repair', key='_link_ReportLink') }}"
PLAN = "{{ ti.xcom_pull(task_ids='preview')['text'] }}"

with DAG("review_weather", params={"start": "2013-04-01", "end": "2013-05-01"}):
    repair = RepairOperator(
        task_id="repair",
        partition={"observed_at": {"start": "{{ params.start }}", "end": "{{ params.end }}"}},
        feature_columns=["jfk_temp", "jfk_dew_point", "jfk_pressure", "jfk_wind"],
        label_columns=["lga_temp", "lga_dew_point", "lga_pressure", "lga_wind"],
        swap_columns=["jfk_temp", "jfk_dew_point"],
        pseudo_labels=False,  # the source takes no estimates, so the report should count none
        artifact_path="{{ var.value.ebops_artifact_path }}",
        **TABLES,
    )
    preview = ApplyChangesOperator(task_id="preview", preview=True, **TABLES)

    @task.short_circuit
    def anything_to_write(plan: Any) -> bool:
        return plan["planned_cells"] > 0

    approve = ApprovalOperator(
        task_id="approve", subject="Patch the weather table?", body=f"[Read the report]({REPORT}) first.\n\n{PLAN}"
    )
    apply = ApplyChangesOperator(task_id="apply", approved=preview.output, **TABLES)
    repair >> preview >> anything_to_write(preview.output) >> approve >> apply

with DAG("undo_weather", params={"run_id": "<the id of a run of review_weather>"}):
    UndoChangesOperator(task_id="undo", run_id="{{ params.run_id }}", **TABLES)
