"""The overview of 200 tables by 90 days, on a real API server and in Chromium: python -m benchmarks.overview"""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import median

import psutil
from upath import UPath

from benchmarks.measuring import main, timed
from ebops.monitor.ledgers import Ledgers
from ebops_airflow.links import LEDGERS_XCOM
from tests.support.browser import chromium_page, sign_in
from tests.support.overview import announcing_site, client_of, ledger, serving, store

DAG, TABLES, DAYS = "monitor_tables", 200, 90
XCOMS, ANNOUNCEMENTS = 2_000_000, 20_000
REPEATS = 7
_LOADED = "() => new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"


def _crowd(database):
    """Other XComs, and earlier runs' announcements. SQLite checks no foreign key unless it is asked to."""
    rows = (
        (-number, LEDGERS_XCOM if number <= ANNOUNCEMENTS else "return_value", DAG, str(number))
        for number in range(1, XCOMS + 1)
    )
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.executemany(
            "INSERT INTO xcom (dag_run_id, key, dag_id, run_id, task_id, value, timestamp)"
            " VALUES (?, ?, ?, ?, 'check', '1', '2026-01-01 00:00:00')",
            rows,
        )


def _load_seconds(page, url):
    """From the request to the first frame that is drawn after the page has loaded."""
    page.goto(url)
    return page.evaluate(_LOADED) / 1000


def overview():
    with tempfile.TemporaryDirectory() as folder:
        ledgers = Ledgers.of(UPath(folder), DAG)
        for number in range(TABLES):
            store(ledgers, ledger(f"table_{number}", ("" if number % 10 else "xxxxx").rjust(DAYS, ".")))
        site, _ = announcing_site(Path(folder), {DAG: [str(ledgers.folder)]}, {"ada": "user"})
        _crowd(Path(folder, "airflow.db"))
        with serving(site) as server, chromium_page() as page:
            client, memory = client_of(site, "ada"), psutil.Process(server.pid).memory_info
            before = memory().rss
            answer, first = timed(client.get, "overview")
            assert answer.text.count(': sound"') + answer.text.count(': faulty, needs someone"') == TABLES * DAYS
            later, own = (
                median(timed(client.get, address)[1] for _ in range(REPEATS))
                for address in ("overview", f"tables/{DAG}?name=table_0")
            )
            grown = memory().rss - before
            sign_in(page, site.url, "ada", site.passwords["ada"])
            drawn = median(_load_seconds(page, f"{site.url}/ebops/overview") for _ in range(REPEATS))
    return (
        f"served in {later:.2f} s ({first:.2f} s the first time), {len(answer.content) / 1e6:.1f} MB "
        f"({answer.num_bytes_downloaded / 1e3:.0f} kB as sent), drawn {drawn:.2f} s after the request; "
        f"a table's page in {own:.2f} s; the server grew by {grown / 1e6:.0f} MB"
    )


if __name__ == "__main__":
    main(overview)
