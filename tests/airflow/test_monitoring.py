"""Ten days of real flights through Airflow, with no column names."""

import json
from email import message_from_bytes, policy
from pathlib import Path

import duckdb
import pandas as pd
import pytest
from aiosmtpd.controller import Controller

from ebops_airflow.demo import flights
from ebops_airflow.demo.local_airflow import LocalAirflow
from tests.support.flights import carelessly_joined
from tests.support.servers import HOST, free_port

pytestmark = pytest.mark.slow
PLANE = ["carrier", "flight", "tailnum"]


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


def test_exactly_the_three_damaged_days_raise_an_alarm_that_names_the_columns(tmp_path, mail):
    days = {day.day: rows for day, rows in flights.true_flights().groupby("flight_date")}
    days[4] = carelessly_joined(days[4], seed=0)
    # Only the days before it can show that a block which is shuffled throughout has come loose.
    days[8] = days[8].assign(**days[8][PLANE].sample(frac=1, random_state=0).set_axis(days[8].index))
    days[10] = days[10].assign(air_time=days[10]["air_time"].mask(days[10].index % 2 == 0))
    with duckdb.connect(tmp_path / "warehouse.duckdb") as connection:
        connection.register("given", pd.concat(days.values())).execute("CREATE TABLE flights AS FROM given")
    smtp = {"disable_ssl": True, "disable_tls": True, "from_email": "airflow@example.com"}
    settings = {
        "AIRFLOW_CONN_WAREHOUSE": json.dumps({"conn_type": "duckdb", "host": str(tmp_path / "warehouse.duckdb")}),
        "AIRFLOW_CONN_SMTP_DEFAULT": json.dumps({"conn_type": "smtp", "host": HOST, "port": mail.port, "extra": smtp}),
        "AIRFLOW_VAR_EBOPS_ALERT_ADDRESS": "owner@example.com",
        "AIRFLOW_VAR_EBOPS_ARTIFACT_PATH": str(tmp_path / "artifacts"),
        "AIRFLOW__API__BASE_URL": "https://airflow.example.com",
    }
    airflow = LocalAirflow(tmp_path / "airflow", Path(__file__).parents[2] / "dags", settings)
    airflow.migrate()
    runs = airflow.run(*({"dag_id": "monitor_tables", "date": f"2013-10-{day:02}T00:00Z"} for day in days))
    assert [day for day, run in zip(days, runs, strict=True) if run["state"] != "success"] == [4, 8, 10]
    assert [letter["Subject"] for letter in mail.handler] == [
        f"ebops: flights of 2013-10-{day:02} needs a look" for day in (4, 8, 10)
    ]
    for letter, columns in zip(
        mail.handler, (flights.ROUTE, PLANE, ["ignore_rules", "fullness(air_time"]), strict=True
    ):
        text = letter.get_body().get_content()
        assert all(name in text for name in columns)
        assert 'href="https://airflow.example.com/dags/monitor_tables/runs/' in text
