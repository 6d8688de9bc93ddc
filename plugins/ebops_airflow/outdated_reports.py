"""Airflow drops a cleared task's XComs only when it runs again. One that is skipped would keep its earlier report."""

from typing import Any

from airflow.providers.common.compat.sdk import XCom

from ebops_airflow.links import REPORT_XCOM

_HAS_RUN = ("success", "failed", "running")  # and was not cleared since


def withdraw_outdated_reports(context: Any) -> None:
    """Those of the later tasks that were cleared along with this one."""
    task, ti = context.get("task"), context["ti"]
    if task is None or ti.try_number <= 1 or not (later := sorted(task.get_flat_relative_ids(upstream=False))):
        return
    states = ti.get_task_states(dag_id=ti.dag_id, task_ids=later, run_ids=[ti.run_id]).get(ti.run_id, {})
    for name in (name for name, state in states.items() if state not in _HAS_RUN):
        # Airflow names an instance of a mapped task "<task id>_<map index>".
        task_id, index = (name, "-1") if name in later else name.rsplit("_", 1)
        own = {"key": REPORT_XCOM, "dag_id": ti.dag_id, "run_id": ti.run_id, "task_id": task_id}
        if XCom.get_one(**own, map_index=int(index)) is not None:
            XCom.delete(**own, map_index=int(index))
