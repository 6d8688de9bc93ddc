"""The example DAG watches a schema of mixed tables in PostgreSQL for two weeks, as a role that may only read."""

import json
import shutil
from email import message_from_bytes, policy
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from aiosmtpd.controller import Controller
from upath import UPath

from ebops.monitor.ledgers import Ledgers
from ebops.monitor.standings import standings
from ebops_airflow.demo import flights
from ebops_airflow.demo.local_airflow import LocalAirflow
from tests.support import shop
from tests.support.flights import carelessly_joined
from tests.support.monitors import FIRST_DAY, label
from tests.support.servers import HOST, free_port

pytestmark = pytest.mark.slow
DAYS, WATCHED = range(17), range(3, 17)
# It publishes each day's rows before the monitor looks at them. `stock` is filled anew.
LOADER = """
from airflow.providers.postgres.hooks.postgres import PostgresHook
from airflow.sdk import DAG, task

with DAG("load"):

    @task
    def load(dag_run):
        day, hook = dag_run.conf["day"], PostgresHook("owner")
        for name in ("flights", "orders", "stock", "visits", "wide"):
            cleared = f"number <> {day}" if name == "stock" else f"number > {day}"
            columns = hook.get_first(f"SELECT string_agg(attname, ', ' ORDER BY attnum) FROM pg_attribute "
                f"WHERE attrelid = '{name}'::regclass AND attnum > 0 AND NOT attisdropped")[0]
            hook.run([f"TRUNCATE {name}", f"INSERT INTO {name} SELECT {columns} FROM days.{name} WHERE NOT {cleared}"])

    load()
"""


class Mailbox(list):
    async def handle_DATA(self, server, session, envelope):
        self.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


@pytest.fixture
def mail():
    server = Controller(Mailbox(), hostname=HOST, port=free_port())
    server.start()
    yield server
    server.stop()


def orders(day):
    """From day 8 on, weights are meant to be in another unit."""
    rows = shop.orders([day])
    rows = shop.in_cents(rows) if day >= 8 else rows
    return shop.with_a_surcharge(rows) if day == 14 else rows


@cache
def days_of_flights():
    return [rows for _, rows in flights.true_flights().groupby("flight_date")]


def real_flights(day):
    """With no id, and only on weekdays. Day 11's load is missing, and day 12's was joined by position."""
    weekdays, known = [one for one in DAYS if one % 7 not in (0, 6) and one != 11], days_of_flights()
    rows = known[weekdays.index(day) % len(known)] if day in weekdays else known[0][:0]
    rows = carelessly_joined(rows, seed=0) if day == 12 else rows
    return rows.drop(columns="id").assign(flight_date=pd.Timestamp(label(day)))


def stock(day):
    """With no time. It grows, and on day 6 half of a column is lost."""
    rows = shop.orders(range(day + 2), 40).drop(columns="day")
    return shop.emptied(rows) if day == 6 else rows


def visits(day):
    """Too few a day to be tested alone."""
    return shop.orders([day], 12)[["id", "day", "product", "size", "price"]]


def wide(day):
    first, last = (
        shop.orders([number], 40)[["day", "product", "size", "price", "low", "weight"]] for number in (day, day + 50)
    )
    flags = pd.DataFrame(np.zeros((40, 220), int)).add_prefix("flag_")
    return pd.concat(
        [first, flags, (shop.emptied(last) if day == 15 else last).iloc[:, 1:].add_prefix("gift_")], axis=1
    )


def test_it_alarms_on_just_the_damaged_days_and_turns_green_once_a_change_is_accepted(tmp_path, mail, connect, server):
    database = connect("postgres")
    database.run("CREATE SCHEMA days", "CREATE TABLE unused (id bigint, created_at timestamptz)")
    for name, table in {
        "flights": real_flights,
        "orders": orders,
        "stock": stock,
        "visits": visits,
        "wide": wide,
    }.items():
        database.load(f"days.{name}", pd.concat(table(day).copy().assign(number=day) for day in DAYS))
        database.run(f"CREATE TABLE {name} (LIKE days.{name})", f"ALTER TABLE {name} DROP number")
    database.run(
        "ALTER TABLE orders ADD PRIMARY KEY (id)",
        "CREATE MATERIALIZED VIEW broken AS SELECT 1 AS one WITH NO DATA",
        "CREATE ROLE watcher LOGIN PASSWORD 'reads'",
        "ALTER ROLE watcher SET default_transaction_read_only = on",
        "GRANT SELECT ON ALL TABLES IN SCHEMA public TO watcher",
    )
    with database.transaction() as session:
        owner = server("postgres") | {"schema": session.read(["SELECT current_database()::text"])[0][0].as_py()}
    (dags := tmp_path / "dags").mkdir()
    (dags / "load.py").write_text(LOADER)
    shutil.copy(Path(__file__).parents[2] / "dags" / "monitor_tables.py", dags)
    smtp = {"disable_ssl": True, "disable_tls": True, "from_email": "airflow@example.com"}
    settings = {
        "AIRFLOW_CONN_OWNER": json.dumps(owner),
        "AIRFLOW_CONN_WAREHOUSE": json.dumps(owner | {"login": "watcher", "password": "reads"}),
        "AIRFLOW_CONN_SMTP_DEFAULT": json.dumps({"conn_type": "smtp", "host": HOST, "port": mail.port, "extra": smtp}),
        "AIRFLOW_VAR_EBOPS_ALERT_ADDRESS": "owner@example.com",
        "AIRFLOW_VAR_EBOPS_ARTIFACT_PATH": str(tmp_path / "artifacts"),
        "AIRFLOW__API__BASE_URL": "https://airflow.example.com",
    }
    airflow, plan = LocalAirflow(tmp_path / "airflow", dags, settings), []
    for day in WATCHED:
        night = (FIRST_DAY + pd.Timedelta(days=day + 1)).isoformat()
        plan += [
            {"dag_id": "load", "date": night, "run_conf": {"day": day}},
            {"dag_id": "monitor_tables", "date": night},
        ]
        if day == 10:
            wish = {"table": "orders", "action": "restart", "subject": label(8), "why": "In grams now.", "who": "ada"}
            plan.append({"dag_id": "mark_expected", "date": night, "run_conf": wish})
    airflow.migrate()
    runs = [run for step, run in zip(plan, airflow.run(*plan), strict=True) if step["dag_id"] == "monitor_tables"]

    names = ["broken", "flights", "orders", "stock", "unused", "visits", "wide"]
    red = {
        name: [day for day, run in zip(WATCHED, runs, strict=True) if run["tasks"][f"monitor.check[{n}]"] != "success"]
        for n, name in enumerate(names)
    }
    assert red == {
        "broken": list(WATCHED),
        "flights": [11, 12],
        "orders": [8, 9, 10, 14],
        "stock": [6],
        "unused": [],
        "visits": [],
        "wide": [15],
    }
    ledgers = Ledgers.of(UPath(tmp_path / "artifacts"), "monitor_tables")
    shown = {name: "".join(one.status[0] for one in standings(ledgers.read(name))) for name in names}
    assert shown == {
        "broken": "uuuuuuuuuuuuuu",
        "flights": "ssseesssefeess",
        "orders": "sssssaaasssfss",
        "stock": "sssfssssssssss",
        "unused": "eeeeeeeeeeeeee",
        "visits": "ssssssssssssss",
        "wide": "ssssssssssssfs",
    }
    letters = {letter["Subject"]: letter.get_body().get_content() for letter in mail.handler}
    new = [("broken", 3), ("stock", 6), ("orders", 8), ("flights", 11), ("flights", 12), ("orders", 14), ("wide", 15)]
    assert [letter["Subject"] for letter in mail.handler] == [
        f"ebops: {name}, {label(day)} needs a look" for name, day in new
    ]
    text = letters[f"ebops: flights, {label(12)} needs a look"]
    assert all(name in text for name in flights.ROUTE)
    assert 'href="https://airflow.example.com/dags/monitor_tables/runs/' in text
    assert "The key is id: the catalogue declares it" in airflow.log.read_text()
