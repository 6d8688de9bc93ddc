"""One DAG only checks and records. When it finds a fault it starts the other through an asset, and fails."""

from datetime import UTC, datetime
from typing import Any

from airflow.providers.common.compat.sdk import AirflowFailException
from airflow.sdk import DAG, Asset, task
from airflow.timetables.interval import CronDataIntervalTimetable

from ebops_airflow import CheckBatchOperator, RepairOperator

FAULTS = Asset("weather_faults")
MONTH = {"observed_at": {"start": "{{ data_interval_start }}", "end": "{{ data_interval_end }}"}}
WEATHER: dict[str, Any] = {
    "conn_id": "warehouse",
    "table": "weather",
    "id_column": "id",
    "order_by": "observed_at",
    "feature_columns": ["jfk_temp", "jfk_dew_point", "jfk_pressure", "jfk_wind"],
    "label_columns": ["lga_temp", "lga_dew_point", "lga_pressure", "lga_wind"],
    "swap_columns": ["jfk_temp", "jfk_dew_point"],
    "artifact_path": "{{ var.value.ebops_artifact_path }}",
}

with DAG(
    "monitor_weather",
    schedule=CronDataIntervalTimetable("@monthly", "UTC"),
    start_date=datetime(2013, 1, 1, tzinfo=UTC),
    end_date=datetime(2013, 12, 31, tzinfo=UTC),
    catchup=True,
    max_active_runs=2,
):

    @task(outlets=[FAULTS])
    def announce(partition: dict[str, Any], **context: Any) -> None:
        context["outlet_events"][FAULTS].extra = {"partition": partition}

    @task
    def alarm(found: Any) -> None:
        """A failed run is red in Airflow's list of runs, so the faulty months stand out."""
        raise AirflowFailException(found["message"])

    check = CheckBatchOperator(
        task_id="check", partition=MONTH, record=True, on_fault="branch", follow_if_fault="announce", **WEATHER
    )
    check >> announce(MONTH) >> alarm(check.output)

with DAG("repair_announced_weather", schedule=[FAULTS]):

    @task
    def announced(**context: Any) -> list[dict[str, Any]]:
        """One run may stand for several events."""
        return [event.extra["partition"] for event in context["triggering_asset_events"][FAULTS]]

    RepairOperator.partial(task_id="repair", output_table="weather_repaired", **WEATHER).expand(partition=announced())
