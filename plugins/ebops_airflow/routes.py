"""Serve a task's report to those who may see its DAG."""

from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity
from airflow.api_fastapi.core_api.security import requires_access_dag
from airflow.models.xcom import XComModel
from airflow.sdk import ObjectStoragePath
from airflow.utils.session import create_session
from fastapi import Depends, FastAPI
from fastapi.responses import HTMLResponse, PlainTextResponse, Response
from sqlalchemy import select

from ebops.errors import StorageError
from ebops.storage.artifacts import REPORT, read_artifact
from ebops_airflow.links import REPORT_XCOM

_HEADERS = {
    "Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'",
    "Cache-Control": "no-store",
}
_ACCESS = [Depends(requires_access_dag("GET")), Depends(requires_access_dag("GET", DagAccessEntity.XCOM))]

app = FastAPI(openapi_url=None)


@app.get("/reports/{dag_id}/{run_id:path}/{task_id}/{map_index}", dependencies=_ACCESS)
def report(dag_id: str, run_id: str, task_id: str, map_index: str) -> Response:
    """The caller names a task, never a path. Only the report that an ebops manifest vouches for is read."""
    task = {
        "dag_id": dag_id,
        "run_id": run_id,
        "task_id": task_id,
        "map_index": int(map_index) if map_index.isdecimal() else -1,
    }
    with create_session() as session:
        stored = session.scalars(select(XComModel).filter_by(key=REPORT_XCOM, **task)).first()
        folder = stored and stored.value
    if not isinstance(folder, str):
        return PlainTextResponse("This task has no ebops report.", 404)
    try:
        return HTMLResponse(read_artifact(ObjectStoragePath(folder), REPORT), headers=_HEADERS)
    except (StorageError, ValueError):
        return PlainTextResponse("The report is gone or changed, or the API server can't reach artifact_path.", 404)
