"""Run a DAG through Airflow with no server, in a home of its own and in a process of its own."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class LocalAirflow:
    home: Path
    dags: Path
    settings: Mapping[str, str] = field(default_factory=dict)

    @property
    def log(self) -> Path:
        return self.home / "airflow.log"

    @property
    def environment(self) -> dict[str, str]:
        """None of the caller's own Airflow settings, which could point at a real deployment."""
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "OPENLINEAGE"))
        }
        return inherited | {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")]),
            "AIRFLOW_HOME": str(self.home),
            "AIRFLOW__CORE__DAGS_FOLDER": str(self.dags),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
            "AIRFLOW__LOGGING__COLORED_CONSOLE_LOG": "false",
            "AIRFLOW__OPENLINEAGE__DISABLED": "true",
            "GX_ANALYTICS_ENABLED": "false",
            **self.settings,
        }

    def python(self, *arguments: str) -> None:
        self.home.mkdir(parents=True, exist_ok=True)
        with self.log.open("a") as log:
            subprocess.run([sys.executable, *arguments], env=self.environment, stdout=log, stderr=log, check=True)

    def migrate(self) -> None:
        self.python("-m", "airflow", "db", "migrate")

    def run(self, *runs: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Each run gives a `dag_id`, a `date` or None, and arguments of `DAG.test`. Back come its id and states."""
        outcomes = self.home / "outcomes.json"
        self.python("-m", __name__, json.dumps(runs), str(outcomes))
        return json.loads(outcomes.read_text())


def _run_here(runs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    from airflow.models.dagbag import DagBag  # the one place that 3.1 to 3.3 all have

    outcomes = []
    for run in runs:
        # Each run parses its DAG anew, as on a worker: a notifier keeps the text that it rendered.
        if (bag := DagBag()).import_errors:
            raise ImportError(bag.import_errors)
        date = (given := run.pop("date")) and datetime.fromisoformat(given)
        done = bag.dags[run.pop("dag_id")].test(logical_date=date, run_after=date, **run)
        tasks = {f"{ti.task_id}[{ti.map_index}]".removesuffix("[-1]"): ti.state for ti in done.get_task_instances()}
        outcomes.append({"run_id": done.run_id, "state": done.state, "tasks": tasks})
    return outcomes


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(_run_here(json.loads(sys.argv[1]))))
