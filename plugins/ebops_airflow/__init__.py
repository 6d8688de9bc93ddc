"""The Airflow provider. Airflow imports this package while it starts, so the names load on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ebops_airflow.group import repair_group
    from ebops_airflow.incidents import when_new
    from ebops_airflow.lineage import table_asset
    from ebops_airflow.monitor import monitor_group
    from ebops_airflow.operators.check import CheckBatchOperator
    from ebops_airflow.operators.cleaning import CleanArtifactsOperator
    from ebops_airflow.operators.decisions import MarkExpectedOperator
    from ebops_airflow.operators.monitor import MonitorTableOperator
    from ebops_airflow.operators.patches import ApplyChangesOperator, UndoChangesOperator
    from ebops_airflow.operators.scale_out import FitModelOperator, RepairOperator, SplitGroupsOperator
    from ebops_airflow.operators.stages import (
        EstimateCovarianceOperator,
        FitScoresOperator,
        MatchRowsOperator,
        MixEstimatorsOperator,
        UnscrambleColumnsOperator,
        WritePseudoLabelsOperator,
    )
    from ebops_airflow.taskflow import repair_batch

__all__ = [
    "ApplyChangesOperator",
    "CheckBatchOperator",
    "CleanArtifactsOperator",
    "EstimateCovarianceOperator",
    "FitModelOperator",
    "FitScoresOperator",
    "MarkExpectedOperator",
    "MatchRowsOperator",
    "MixEstimatorsOperator",
    "MonitorTableOperator",
    "RepairOperator",
    "SplitGroupsOperator",
    "UndoChangesOperator",
    "UnscrambleColumnsOperator",
    "WritePseudoLabelsOperator",
    "monitor_group",
    "repair_batch",
    "repair_group",
    "table_asset",
    "when_new",
]
_HOMES = (
    "group",
    "incidents",
    "lineage",
    "monitor",
    *(f"operators.{name}" for name in ("check", "cleaning", "decisions", "monitor", "patches", "scale_out", "stages")),
    "taskflow",
)


def __getattr__(name: str) -> Any:
    for home in _HOMES if name in __all__ else ():
        if hasattr(module := import_module(f"{__name__}.{home}"), name):
            return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
