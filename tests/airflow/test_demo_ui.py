"""The parts of `make ui`. All of it takes minutes."""

import json
import socket
from datetime import date, timedelta

import pytest

from ebops_airflow.demo import fortnight, ui
from ebops_airflow.demo.local_airflow import LocalAirflow
from ebops_airflow.demo.services import HOST
from ebops_airflow.demo.task_logs import file_task_logs

STREAM = """\
2026-01-04T08:00:00.1Z [info     ] [DAG TEST] running task <TaskInstance: d.g.t run:1 map_index=2 [..]> [x] loc=a:1
2026-01-04T08:00:00.2Z [info     ] Task started    [airflow.api_fastapi] loc=a:1 state=queued
2026-01-04T08:00:00.3Z [info     ] Read [a] of
two lines [airflow.task.operators.ebops] loc=a:1
2026-01-04T08:00:00.4Z [error    ] Task failed     [task] loc=a:1
IncidentError: no rows
2026-01-04T08:00:00.5Z [info     ] [DAG TEST] end task task_id=g.t [x] loc=a:1
"""


@pytest.mark.parametrize("today", [date(2026, 1, day) for day in range(1, 8)])
def test_the_story_holds_on_every_day_of_the_week(today):
    tables, checked = fortnight.tables(today), {today - timedelta(ago + 1) for ago in range(fortnight.DAYS)}
    assert tables.keys() == fortnight.STORY.keys()
    undelivered = checked - set(tables["deliveries"]["loaded_at"].dt.date)
    assert sorted(day.isoweekday() == 7 for day in undelivered) == [False, True, True]
    taxed = tables["orders"].query("total > price * quantity + 0.01")
    assert set(taxed["created_at"].dt.date) == set(sorted(checked)[-4:])
    assert tables["flights"].query("dest.isna()")["flight_date"].nunique() == 1


def test_a_tasks_own_records_become_its_log(tmp_path):
    (airflow := LocalAirflow(tmp_path, tmp_path)).log.write_text(STREAM)
    file_task_logs(airflow)
    lines = (tmp_path / "logs/dag_id=d/run_id=run:1/task_id=g.t/map_index=2/attempt=1.log").read_text().splitlines()
    assert [(record["level"], record["event"]) for record in map(json.loads, lines)] == [
        ("info", "Read [a] of\ntwo lines"),
        ("error", "Task failed\nIncidentError: no rows"),
    ]


def test_a_taken_port_is_refused_before_the_wait(capsys):
    with socket.create_server((HOST, 0)) as taken, pytest.raises(SystemExit):
        ui.main(["--port", str(taken.getsockname()[1])])
    assert "make ui PORT=" in capsys.readouterr().err
