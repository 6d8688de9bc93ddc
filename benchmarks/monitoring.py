"""A monitor's tasks, without Airflow's own time for each: python -m benchmarks.monitoring [case ...]"""

import tempfile
from collections import Counter
from contextlib import contextmanager

import pandas as pd
import pyarrow as pa
from upath import UPath

from benchmarks.measuring import main, peak_gigabytes, timed
from ebops.formats.ledger import Task
from ebops.monitor.ledgers import Ledgers
from ebops.monitor.spans import DAY, Span
from ebops.monitor.watching import Watch
from tests.support import servers, shop
from tests.support.warehouses import open_warehouse

TABLES, ROWS = 200, 20_000_000
FIRST_DAY = pd.Timestamp("2026-03-01")
# Seven days of a million rows, and then the large one. From its row 15,000,000 on, `amount` is one row early.
_LARGE = f"""
CREATE TABLE events AS
SELECT id, TIMESTAMP '{FIRST_DAY}' + CASE WHEN id < 7000000 THEN id * 0.0864 ELSE 604800 + (id - 7000000) * 0.00432 END
        * INTERVAL '1 second' AS created_at,
    'product ' || product AS product, product * 2.5 AS price, quantity,
    CASE WHEN id < 22000000 THEN product * 2.5 * quantity
        ELSE (1 + (id + 1) * 7919 % 104729 % 200) * 2.5 * (1 + (id + 1) * 6271 % 99991 % 9) END AS amount,
    random() * 100 AS weight, md5(id::text) AS token
FROM (SELECT id, 1 + id * 7919 % 104729 % 200 AS product, 1 + id * 6271 % 99991 % 9 AS quantity
    FROM generate_series(0::bigint, {7_000_000 + ROWS - 1}) AS numbers (id)) AS numbered
"""


def watched(warehouse, folder, table, day):
    ledgers, start = Ledgers.of(UPath(folder), "dag"), FIRST_DAY + day * DAY
    watch = Watch(
        warehouse, table, Span(start, start + DAY), {}, ledgers, ledgers.claim(table, "w"), Task("run", "check")
    )
    watch.enter(seen := watch.check())
    return seen.cell


@contextmanager
def _postgres():
    with servers.postgres() as connection, tempfile.TemporaryDirectory() as folder:
        yield open_warehouse(connection), folder


def small_tables():
    """Of 12 columns and 150 rows a day, in PostgreSQL. A week has been checked before the last day is timed."""
    with _postgres() as (warehouse, folder):
        for number in range(TABLES):
            rows = pa.Table.from_pandas(shop.orders(range(16 * number, 16 * number + 16)), preserve_index=False)
            days = pa.array(FIRST_DAY + DAY * (pd.RangeIndex(len(rows)) // 150))
            rows = rows.set_column(1, "day", days)
            with warehouse.transaction() as session:
                session.create(f"orders_{number}", rows.schema)
                session.insert(f"orders_{number}", rows)
        verdicts, seconds = Counter(), {}
        for day in range(7, 16):
            cells, seconds[day] = timed(list, (watched(warehouse, folder, f"orders_{n}", day) for n in range(TABLES)))
            verdicts.update(cell.verdict for cell in cells)
    return f"first run {seconds[7]:.0f} s, a later one {seconds[15]:.0f} s, {peak_gigabytes():.1f} GB, {dict(verdicts)}"


def _large(warehouse, folder):
    (_, first), (cell, large) = (timed(watched, warehouse, folder, "events", day) for day in (6, 7))
    found = [(sign.fault, *sign.columns) for sign in cell.signs]
    return f"first run {first:.0f} s; {cell.rows:,} rows in {large:.0f} s, {peak_gigabytes():.1f} GB, {found}"


def large_in_postgres():
    with _postgres() as (warehouse, folder):
        with warehouse.transaction() as session:
            session.execute([_LARGE])
            session.execute(["CREATE INDEX ON events (created_at)"])
            session.execute(["ANALYZE events"])
        return _large(warehouse, folder)


def large_in_duckdb():
    """DuckDB runs in the task's process, so its memory counts."""
    with tempfile.TemporaryDirectory() as folder:
        warehouse = open_warehouse({"conn_type": "duckdb", "host": f"{folder}/warehouse"})
        with warehouse.transaction() as session:
            session.spare_memory()
            session.execute([_LARGE])
        return _large(warehouse, folder)


if __name__ == "__main__":
    main(small_tables, large_in_postgres, large_in_duckdb)
