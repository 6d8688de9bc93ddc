from types import SimpleNamespace

import pytest
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG

from ebops_airflow import outdated_reports

STATES = {"before": None, "recheck": None, "step_2": "skipped", "write_0": None, "write_1": "success"}
REPORTS = {("before", -1), ("recheck", -1), ("step_2", -1), ("write", 0), ("write", 1)}


@pytest.mark.parametrize(("try_number", "kept"), [(1, REPORTS), (2, {("before", -1), ("write", 1)})])
def test_later_tasks_that_were_cleared_lose_their_reports(monkeypatch, try_number, kept):
    with DAG("any"):
        before, check, *later = (
            EmptyOperator(task_id=name) for name in ("before", "check", "recheck", "step_2", "write")
        )
        before >> check >> later[0] >> later[1:]
    reports = set(REPORTS)
    xcoms = SimpleNamespace(
        get_one=lambda task_id, map_index, **_: "folder" if (task_id, map_index) in reports else None,
        delete=lambda task_id, map_index, **_: reports.remove((task_id, map_index)),
    )
    monkeypatch.setattr(outdated_reports, "XCom", xcoms)

    def states(task_ids, **_):
        return {"run": {name: state for name, state in STATES.items() if name.startswith(tuple(task_ids))}}

    ti = SimpleNamespace(dag_id="any", run_id="run", try_number=try_number, get_task_states=states)
    outdated_reports.withdraw_outdated_reports({"task": check, "ti": ti})
    assert reports == kept
