"""The link from a task to its report."""

from typing import Any
from urllib.parse import quote, urlsplit

from airflow.providers.common.compat.sdk import conf
from airflow.sdk import BaseOperatorLink

REPORT_XCOM = "ebops_report"
LEDGERS_XCOM = "ebops_ledgers"  # the folder of the DAG's ledgers, by which the overview finds them
REPORT_TAB, OVERVIEW_TAB = "ebops-report", "ebops"


def base_path() -> str:
    """Where Airflow's UI is mounted, without a closing slash."""
    return urlsplit(_base_url()).path


def report_url(ti: Any) -> str:
    """A task's report, for a message that is read outside Airflow. It has a host if `[api] base_url` does."""
    return _base_url() + _tab(ti, ti.task_id, ti.map_index)


def overview_url() -> str:
    return f"{_base_url()}/plugin/{OVERVIEW_TAB}"


class ReportLink(BaseOperatorLink):
    name = "ebops report"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        """A task that writes no report links to the nearest one downstream that does, the publisher first."""
        if operator.reports:
            return base_path() + _tab(ti_key, ti_key.task_id, ti_key.map_index)
        later, reporters = [operator], list[Any]()
        while later := [task for earlier in later for task in earlier.downstream_list]:
            later = list({task.task_id: task for task in later}.values())
            reporters += [task for task in later if getattr(task, "reports", False)]
        publishers = [task for task in reporters if task.output_table is not None]
        return next(
            (base_path() + _tab(ti_key, task.task_id, ti_key.map_index) for task in publishers or reporters), ""
        )


def _base_url() -> str:
    return (conf.get("api", "base_url", fallback="") or "").rstrip("/")


def _tab(ti: Any, task_id: str, map_index: int | None) -> str:
    dag, run, task = (quote(part, safe="") for part in (ti.dag_id, ti.run_id, task_id))
    mapped = f"/mapped/{map_index}" if map_index is not None and map_index >= 0 else ""
    return f"/dags/{dag}/runs/{run}/tasks/{task}{mapped}/plugin/{REPORT_TAB}"
