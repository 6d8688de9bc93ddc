"""The overview in Airflow's navigation, and the report's tab on a task."""

from typing import Any
from urllib.parse import quote

from airflow.plugins_manager import AirflowPlugin

from ebops_airflow.links import OVERVIEW_TAB, REPORT_TAB, base_path
from ebops_airflow.ui.urls import PREFIX, Urls

_ICON = (
    "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24' fill='none' stroke='#7d8a9c' stroke-width='2'>"
    "<circle cx='6.5' cy='6.5' r='3.5'/><circle cx='17.5' cy='6.5' r='3.5'/><circle cx='6.5' cy='17.5' r='3.5'/>"
    "<path d='M14 14h7v7h-7z' fill='#7d8a9c'/></svg>"
)


class _LazyApp:
    """Every Airflow process loads the plugins, and only the API server should pay for importing its web stack."""

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        from ebops_airflow.ui.app import app

        # Airflow's login check looks for the auth manager on the application that handles the request.
        app.state = scope["app"].state
        await app(scope, receive, send)


class EbopsPlugin(AirflowPlugin):
    name = "ebops"

    def __init__(self) -> None:
        self.fastapi_apps = [{"app": _LazyApp(), "url_prefix": PREFIX, "name": "ebops"}]
        report = base_path() + PREFIX + "/reports/{DAG_ID}/{RUN_ID}/{TASK_ID}/{MAP_INDEX}"
        self.external_views = [
            {"name": "ebops report", "href": report, "destination": "task_instance", "url_route": REPORT_TAB},
            {
                "name": "ebops",
                "href": Urls(base_path()).overview,
                "destination": "nav",
                "url_route": OVERVIEW_TAB,
                "icon": f"data:image/svg+xml,{quote(_ICON)}",
                "nav_top_level": True,
            },
        ]
