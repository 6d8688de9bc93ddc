"""Airflow's simple auth manager knows only roles. This one also has rights by DAG, as FAB's can."""

from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager

_BARRED = "repair_sites"


class PerDagAuthManager(SimpleAuthManager):
    """In that DAG, `outsider` may do nothing, `onlooker` can't read XComs, and `neighbour` can't edit runs."""

    def is_authorized_dag(self, *, method, user, access_entity=None, details=None):
        entity = access_entity and access_entity.name
        barred = {"outsider": True, "onlooker": entity == "XCOM", "neighbour": (method, entity) == ("PUT", "RUN")}
        if details is not None and details.id == _BARRED and barred.get(user.get_name()):
            return False
        return super().is_authorized_dag(method=method, user=user, access_entity=access_entity, details=details)
