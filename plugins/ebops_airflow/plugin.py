"""The report's tab in Airflow's UI."""

from typing import Any

from airflow.plugins_manager import AirflowPlugin

from ebops_airflow.links import REPORT_TAB, base_path


class _LazyApp:
    """Every Airflow process loads the plugins, and only the API server should pay for importing its web stack."""

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        from ebops_airflow.routes import app

        # Airflow's login check looks for the auth manager on the application that handles the request.
        app.state = scope["app"].state
        await app(scope, receive, send)


class EbopsPlugin(AirflowPlugin):
    name = "ebops"

    def __init__(self) -> None:
        self.fastapi_apps = [{"app": _LazyApp(), "url_prefix": "/ebops", "name": "ebops reports"}]
        href = base_path() + "/ebops/reports/{DAG_ID}/{RUN_ID}/{TASK_ID}/{MAP_INDEX}"
        self.external_views = [
            {"name": "ebops report", "href": href, "destination": "task_instance", "url_route": REPORT_TAB}
        ]
