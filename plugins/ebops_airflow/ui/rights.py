"""What a signed-in user may do with a DAG, as Airflow's auth manager has it."""

from typing import Any

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.api_fastapi.core_api.security import GetUserDep
from airflow.models.dag import DagModel
from fastapi import HTTPException


def may_read(user: Any, dag_id: str) -> bool:
    """Verdicts and reports quote the data, so they take the same right as a task's results."""
    return _may(user, dag_id, "GET", None, DagAccessEntity.XCOM)


def may_decide(user: Any, dag_id: str) -> bool:
    """A decision lets a failed task pass, as marking its run a success would."""
    return _may(user, dag_id, "PUT", DagAccessEntity.RUN)


def require_reader(dag_id: str, user: GetUserDep) -> None:
    if not may_read(user, dag_id):
        raise HTTPException(403, "This needs the right to read the DAG and its XComs.")


def require_decider(dag_id: str, user: GetUserDep) -> None:
    if not may_decide(user, dag_id):
        raise HTTPException(403, "A decision needs the right to edit the DAG's runs.")


def _may(user: Any, dag_id: str, method: Any, *entities: DagAccessEntity | None) -> bool:
    details = DagDetails(id=dag_id, team_name=DagModel.get_team_name(dag_id))
    return all(
        get_auth_manager().is_authorized_dag(method=method, access_entity=entity, details=details, user=user)
        for entity in entities
    )
