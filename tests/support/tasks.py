"""Run one operator in this process, against real connections. Whole DAGs go through `LocalAirflow`."""

from collections import defaultdict
from types import SimpleNamespace

import pandas as pd
import pyarrow as pa

from ebops.storage.frames import to_frame
from ebops.storage.history.publishing import create
from ebops.storage.warehouses.sources import Source
from ebops_airflow.connections import warehouse_for


def execute(operator, run_id="first", xcoms=None, tries=(1, 0), map_index=-1, **context):
    """`tries` are the task instance's `try_number` and `max_tries`."""
    pushed = {} if xcoms is None else xcoms
    ti = SimpleNamespace(
        dag_id="dag", run_id=run_id, task_id=operator.task_id, map_index=map_index, xcom_push=pushed.__setitem__
    )
    ti.try_number, ti.max_tries = tries
    events = defaultdict(lambda: SimpleNamespace(extra={}))
    return operator.execute({"ti": ti, "outlet_events": events, **context})


class Database:
    """The connection `warehouse`, as a test sees it."""

    def __init__(self, kind):
        self.kind = kind

    def transaction(self):
        return warehouse_for("warehouse").transaction()

    def run(self, *statements):
        with self.transaction() as session:
            for statement in statements:
                session.execute(
                    [statement.replace('"', "`") if self.kind == "mariadb" and "{" not in statement else statement]
                )

    def load(self, name, frame):
        rows = pa.Table.from_pandas(frame, preserve_index=False)
        create(warehouse_for("warehouse"), {name: rows.schema})
        with self.transaction() as session:
            session.insert(name, rows)

    def read(self, name, order="id") -> pd.DataFrame:
        with self.transaction() as session:
            return to_frame(Source(name).read(session)).sort_values(order, ignore_index=True)
