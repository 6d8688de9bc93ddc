"""ebops inside a `@task`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from airflow.sdk import get_current_context

from ebops_airflow.operators.base import failing_at_once
from ebops_airflow.operators.scale_out import RepairOperator

if TYPE_CHECKING:
    from ebops.results import Result


class _ReportingRepair(RepairOperator):
    @property
    def reports(self) -> bool:
        return True


def repair_batch(table: Any = None, *, artifact_path: str, **arguments: Any) -> "Result":
    """Do `RepairOperator`'s work in the running task, and return the `Result`.

    It takes that operator's arguments, as values and not as templates. The report appears in the task's tab.
    """
    from ebops.columns.libraries import Library
    from ebops.results import Result

    context = get_current_context()
    operator = _ReportingRepair(task_id="repair", table=table, artifact_path=artifact_path, **arguments)
    operator.outlets = []  # Only the running task's own can have events.
    with failing_at_once():
        progress = operator.advance(operator.begin(context))
        operator.store(progress, context)
    run, library = progress.run, Library.of(table) if hasattr(table, "__arrow_c_stream__") else Library()
    return Result.of(replace(run, source=replace(run.source, library=library)))
