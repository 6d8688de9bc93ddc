"""Repair a month, let a person read the report, and only then patch the source. A second DAG takes a patch back."""

from typing import Any

from airflow.providers.standard.operators.hitl import ApprovalOperator
from airflow.sdk import DAG

from ebops_airflow import ApplyChangesOperator, RepairOperator, UndoChangesOperator

TABLES: dict[str, Any] = {
    "conn_id": "warehouse",
    "table": "weather",
    "id_column": "id",
    "output_table": "weather_repaired",
}
REPORT = "{{ ti.xcom_pull(task_ids='repair', key='_link_ReportLink') }}"

with DAG("review_weather", params={"start": "2013-04-01", "end": "2013-05-01"}):
    repair = RepairOperator(
        task_id="repair",
        partition={"observed_at": {"start": "{{ params.start }}", "end": "{{ params.end }}"}},
        feature_columns=["jfk_temp", "jfk_dew_point", "jfk_pressure", "jfk_wind"],
        label_columns=["lga_temp", "lga_dew_point", "lga_pressure", "lga_wind"],
        swap_columns=["jfk_temp", "jfk_dew_point"],
        artifact_path="{{ var.value.ebops_artifact_path }}",
        **TABLES,
    )
    approve = ApprovalOperator(
        task_id="approve", subject="Patch the weather table?", body=f"[Read the report]({REPORT}) first."
    )
    repair >> approve >> ApplyChangesOperator(task_id="apply", **TABLES)

with DAG("undo_weather", params={"run_id": "review_weather/<the run's id>"}):
    UndoChangesOperator(task_id="undo", run_id="{{ params.run_id }}", **TABLES)
