"""Serve a task's report to those who may see its DAG."""

from html import escape
from typing import Any

from airflow.models.taskinstance import TaskInstance
from airflow.models.xcom import XComModel
from airflow.providers.common.compat.sdk import XCom
from airflow.sdk import ObjectStoragePath
from airflow.utils.session import create_session
from fastapi import APIRouter, Depends
from fastapi.responses import HTMLResponse, PlainTextResponse, Response
from sqlalchemy import select

from ebops.errors import StorageError
from ebops.formats.ledger import Task
from ebops_airflow.links import REPORT_XCOM, base_path
from ebops_airflow.ui.rights import require_reader
from ebops_airflow.ui.urls import Urls

_HEADERS = {
    "Content-Security-Policy": "sandbox allow-downloads; default-src 'none'; style-src 'unsafe-inline'",
    "Cache-Control": "no-store",
}
_MOST_LISTED = 200
_HAS_RUN = ("success", "failed", "running", "up_for_retry")

router = APIRouter(dependencies=[Depends(require_reader)])


@router.get("/reports/{dag_id}/{run_id:path}/{task_id}/{map_index}")
def report(dag_id: str, run_id: str, task_id: str, map_index: str) -> Response:
    """The caller names a task, never a path. Only a report in that task's own folder, under a manifest, is read."""
    # These bring pandas and the numerics, which the overview does without.
    from ebops.storage.artifacts import REPORT, read_artifact
    from ebops_airflow.tasks import folder_of

    in_run = select(XComModel).filter_by(key=REPORT_XCOM, dag_id=dag_id, run_id=run_id)
    # Airflow drops a cleared task's XComs only when it runs again, so one that is skipped has an earlier try's.
    in_run = in_run.where(XComModel.task.has(TaskInstance.state.in_(_HAS_RUN)))
    own = in_run.filter_by(task_id=task_id, map_index=int(map_index) if map_index.isdecimal() else -1)
    with create_session() as session:
        if (stored := session.scalars(own).first()) is None:
            return _other_reports(list(session.scalars(in_run.order_by(XComModel.timestamp).limit(_MOST_LISTED))))
        # A custom backend keeps the value elsewhere, and only a pointer to it in the database.
        folder, own_parts = XCom.deserialize_value(stored), folder_of("/", stored).parts[-3:]
    try:
        if isinstance(folder, str) and (path := ObjectStoragePath(folder)).parts[-3:] == own_parts:
            return HTMLResponse(read_artifact(path, REPORT), headers=_HEADERS)
    except (StorageError, ValueError, OSError):
        pass
    return PlainTextResponse("The report is gone or changed, or the API server can't reach artifact_path.", 404)


def _other_reports(tasks: list[Any]) -> Response:
    def link(task: Any) -> str:
        url = Urls(base_path()).report(task.dag_id, Task(task.run_id, task.task_id, task.map_index))
        name = f"{task.task_id} [{task.map_index}]".removesuffix(" [-1]")
        return f'<li><a href="{escape(url)}">{escape(name)}</a></li>'

    others = (
        f" These tasks of the run have one:<ul>{''.join(map(link, tasks))}</ul>"
        if tasks
        else " Nor has its run, so far."
    )
    page = f"<!doctype html><meta name=color-scheme content='light dark'><p>This task has no ebops report.{others}"
    return HTMLResponse(page, 404, _HEADERS | {"Content-Security-Policy": "default-src 'none'"})
