"""Patch the source table, and take that back."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from airflow.sdk import Context

from ebops.options import Columns, Options
from ebops_airflow.lineage import assets, lineage
from ebops_airflow.operators.base import EbopsOperator, run_id_of

if TYPE_CHECKING:
    from ebops.storage.history.patches import Patch


class _PatchOperator(EbopsOperator):
    template_fields: Sequence[str] = ("conn_id", "table", "output_table", "run_id")

    def __init__(
        self,
        *,
        conn_id: str,
        table: str,
        id_column: str | Columns,
        output_table: str,
        run_id: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.conn_id = conn_id
        self.table = table
        self.id_column = id_column
        self.output_table = output_table
        self.run_id = run_id
        self.outlets = [*self.outlets, *assets(conn_id, table)]

    def get_openlineage_facets_on_start(self) -> Any:
        return lineage(self.conn_id, [f"{self.output_table}_changes"], [self.table])

    def _patch(self, context: Context) -> "Patch":
        from ebops.storage.history.patches import Patch
        from ebops_airflow.connections import warehouse_for

        ids = Options.of(id_column=self.id_column).id_column
        return Patch(warehouse_for(self.conn_id), self.table, ids, self.output_table, self.run_id or run_id_of(context))


class ApplyChangesOperator(_PatchOperator):
    """Write a run's changes into `table`, in one transaction. A group of changes whose cells have changed is skipped.

    Args:
        output_table: The repair's, whose change log is read.
        run_id: As in `ebops_runs`. By default, this DAG run.
        pseudo_labels: Write those too. `table` then needs each label's marker column, `ebops_<name>_filled`.
    """

    def __init__(self, *, pseudo_labels: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.pseudo_labels = pseudo_labels

    def work(self, context: Context) -> Any:
        return self._patch(context).apply(pseudo_labels=self.pseudo_labels)


class UndoChangesOperator(_PatchOperator):
    """Restore what `ApplyChangesOperator` wrote for `run_id`. A group whose cells have changed since is skipped."""

    def work(self, context: Context) -> Any:
        return self._patch(context).undo()
