"""The whole pipeline as a task group."""

from collections.abc import Mapping
from typing import Any

from airflow.sdk import TaskGroup

from ebops_airflow.operators import stages
from ebops_airflow.operators.check import CheckBatchOperator


def repair_group(
    *,
    artifact_path: str,
    output_table: str,
    conn_id: str | None = None,
    group_id: str = "repair",
    suite: Any = None,
    default_args: Mapping[str, Any] | None = None,
    **batch: Any,
) -> TaskGroup:
    """The gate, the stages whose columns are given, the second check, and a last task, `write`, that publishes.

    `batch` is the source and the options, as `CheckBatchOperator` takes them. `default_args` go to every task.
    """
    steps: dict[str, Any] = {"unscramble": stages.UnscrambleColumnsOperator} if batch.get("swap_columns") else {}
    if batch.get("feature_columns"):
        steps |= {
            "covariance": stages.EstimateCovarianceOperator,
            "scores": stages.FitScoresOperator,
            "mix": stages.MixEstimatorsOperator,
            "match": stages.MatchRowsOperator,
        }
    settings: dict[str, Any] = {"default_args": dict(default_args or {})}
    with TaskGroup(group_id, **settings) as group:
        gate = CheckBatchOperator(
            task_id="check", conn_id=conn_id, artifact_path=artifact_path, suite=suite, on_fault="branch", **batch
        )
        last = gate
        for name, operator in steps.items():
            last = operator(task_id=name, upstream=last.output, artifact_path=artifact_path)
        again = CheckBatchOperator(task_id="recheck", upstream=last.output, artifact_path=artifact_path, suite=suite)
        write = stages.WritePseudoLabelsOperator(
            task_id="write",
            upstream=[gate.output, again.output],
            conn_id=conn_id,
            artifact_path=artifact_path,
            output_table=output_table,
            trigger_rule="none_failed_min_one_success",
        )
    gate.follow_if_fault, gate.follow_if_clean = sorted(gate.downstream_task_ids), [write.task_id]
    return group
