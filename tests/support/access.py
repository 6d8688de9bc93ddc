"""Airflow's simple auth manager knows only roles. This one also keeps a user out of one DAG, as FAB's can."""

from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager


class PerDagAuthManager(SimpleAuthManager):
    def is_authorized_dag(self, *, user, details=None, **arguments):
        barred = user.get_name() == "outsider" and details is not None and details.id == "repair_sites"
        return not barred and super().is_authorized_dag(user=user, details=details, **arguments)
