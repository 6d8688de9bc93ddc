"""The addresses that the pages link to."""

from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import quote, urlencode

from ebops.formats.ledger import Cell, Task
from ebops_airflow.links import OVERVIEW_TAB

PREFIX = "/ebops"


@dataclass(frozen=True)
class Urls:
    base: str  # the path of Airflow's UI

    @property
    def overview(self) -> str:
        return f"{self.base}{PREFIX}/overview"

    @property
    def overview_in_airflow(self) -> str:
        return f"{self.base}/plugin/{OVERVIEW_TAB}"

    def table(self, dag_id: str, name: str, folder_id: str) -> str:
        """The name is in the query, since a path can't hold every name, such as ".."."""
        return f"{self.base}{PREFIX}/tables/{_part(dag_id)}?{urlencode({'name': name, 'folder': folder_id})}"

    def cell(self, dag_id: str, cell: Cell) -> str:
        return self.report(dag_id, cell.task) if cell.has_report else self.log(dag_id, cell.task)

    def report(self, dag_id: str, task: Task) -> str:
        run = f"{self.base}{PREFIX}/reports/{_part(dag_id)}/{_part(task.run_id)}"
        return f"{run}/{_part(task.task_id)}/{task.map_index}"

    def log(self, dag_id: str, task: Task) -> str:
        mapped = f"/mapped/{task.map_index}" if task.map_index >= 0 else ""
        return f"{self.dag(dag_id)}/runs/{_part(task.run_id)}/tasks/{_part(task.task_id)}{mapped}"

    def dag(self, dag_id: str) -> str:
        return f"{self.base}/dags/{_part(dag_id)}"


@lru_cache(maxsize=4096)  # an overview names each run once for every table
def _part(text: str) -> str:
    return quote(text, safe="")
