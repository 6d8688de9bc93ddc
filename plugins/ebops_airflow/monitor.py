"""Watch every table of a schema."""

from collections.abc import Mapping, Sequence
from typing import Any

from airflow.sdk import TaskGroup

from ebops_airflow.operators.monitor import ListTablesOperator, MonitorTableOperator


def monitor_group(
    conn_id: str,
    *,
    artifact_path: str,
    schema: str | None = None,
    include: str | Sequence[str] | None = None,
    exclude: str | Sequence[str] | None = None,
    overrides: Mapping[str, Mapping[str, Any]] | None = None,
    group_id: str = "monitor",
    default_args: Mapping[str, Any] | None = None,
    **settings: Any,
) -> TaskGroup:
    """A task that lists the tables when it runs, and one that is mapped over them and named after each.

    Args:
        schema: By default, the connection's own.
        include: Names or patterns such as "fact_*". By default, every table. A view counts only by its very name.
        exclude: Names or patterns of tables to leave out.
        overrides: For a table's name or a pattern, `settings` of its own, such as its `id_column` and `time_column`.
        default_args: Go to both tasks, such as `retries` and an `on_failure_callback`.
        settings: For every table, as `MonitorTableOperator` takes them.
    """
    shared: dict[str, Any] = {"conn_id": conn_id, "artifact_path": artifact_path}
    defaults: dict[str, Any] = {"default_args": dict(default_args or {})}
    with TaskGroup(group_id, **defaults) as group:
        tables = ListTablesOperator(
            task_id="tables",
            schema=schema,
            include=include,
            exclude=exclude,
            overridden=list(overrides or ()),
            watcher=group.child_id("check"),
            **shared,
        )
        MonitorTableOperator.partial(
            task_id="check",
            settings=settings,
            overrides=overrides,
            is_announced=True,
            map_index_template="{{ task.table }}",
            **shared,
        ).expand(table=tables.output)
    return group
