"""`DAG.test` prints every task's log to one stream. Put each where Airflow's UI looks for it."""

import json
import re

from ebops_airflow.demo.local_airflow import LocalAirflow

_TASK = re.compile(
    r"\[DAG TEST\] running task <TaskInstance: (?P<dag>\w+)\.(?P<task>\S+) (?P<run>\S+) (?P<index>map_index=\d+)?"
    r"(?P<log>.*?)\[DAG TEST\] end task",
    re.DOTALL,
)
_STAMP = r"\d{4}-\d\d-\d\dT[\d:.]+Z"
_RECORD = re.compile(
    rf"(?P<timestamp>{_STAMP}) \[(?P<level>\w+) *\] (?P<event>.*?) +\[(?P<logger>[\w.]+)\][^\n]*?loc=\S+(?P<more>.*)",
    re.DOTALL,
)


def file_task_logs(airflow: LocalAirflow) -> None:
    for task in _TASK.finditer(airflow.log.read_text(errors="replace")):
        names = (f"dag_id={task['dag']}", f"run_id={task['run']}", f"task_id={task['task']}", task["index"] or "")
        (folder := airflow.home.joinpath("logs", *names)).mkdir(parents=True, exist_ok=True)
        records = (
            match.groupdict() for text in re.split(rf"\n(?={_STAMP})", task["log"]) if (match := _RECORD.match(text))
        )
        (folder / "attempt=1.log").write_text("".join(_line(**record) for record in records if _is_the_tasks(record)))


def _is_the_tasks(record: dict[str, str]) -> bool:
    """The stream also has what the API server would log."""
    return record["logger"].startswith(("task", "airflow.task", "ebops")) and not record["event"].startswith("::")


def _line(event: str, more: str, **fields: str) -> str:
    return json.dumps({"event": event + more.rstrip(), **fields}) + "\n"
