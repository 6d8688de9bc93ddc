"""Repair a large table on many workers: fit once, then map over buckets of whole sites."""

from datetime import timedelta
from typing import Any

from airflow.sdk import DAG

from ebops_airflow import CleanArtifactsOperator, FitModelOperator, RepairOperator, SplitGroupsOperator

ARTIFACTS = "{{ var.value.ebops_artifact_path }}"
READINGS: dict[str, Any] = {"conn_id": "warehouse", "table": "readings"}

with DAG(
    "repair_sites",
    default_args={"retries": 2, "retry_delay": timedelta(seconds=10)},
    params={"rows_per_bucket": 500_000},
):
    fit = FitModelOperator(
        task_id="fit",
        id_column="id",
        group_by=["site"],
        feature_columns=["sensor_a", "sensor_b", "sensor_c"],
        label_columns=["lab_a", "lab_b", "lab_c"],
        artifact_path=ARTIFACTS,
        **READINGS,
    )
    split = SplitGroupsOperator(
        task_id="split", column="site", rows_per_bucket="{{ params.rows_per_bucket }}", **READINGS
    )
    repair = RepairOperator.partial(
        task_id="repair", fitted=fit.output, output_table="readings_repaired", artifact_path=ARTIFACTS, **READINGS
    ).expand(partition=split.output)
    repair >> CleanArtifactsOperator(task_id="clean", artifact_path=ARTIFACTS, keep=timedelta(days=30))
