"""The link from a task to its report."""

from typing import Any
from urllib.parse import quote, urlsplit

from airflow.sdk import BaseOperatorLink, conf

REPORT_XCOM = "ebops_report"
REPORT_TAB = "ebops-report"


def base_path() -> str:
    """Where Airflow's UI is mounted, without a closing slash."""
    return urlsplit(conf.get("api", "base_url", fallback="") or "").path.rstrip("/")


class ReportLink(BaseOperatorLink):
    name = "ebops report"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        dag, run, task = (quote(part, safe="") for part in (ti_key.dag_id, ti_key.run_id, ti_key.task_id))
        mapped = f"/mapped/{ti_key.map_index}" if ti_key.map_index is not None and ti_key.map_index >= 0 else ""
        return (
            f"{base_path()}/dags/{dag}/runs/{run}/tasks/{task}{mapped}/plugin/{REPORT_TAB}" if operator.reports else ""
        )
