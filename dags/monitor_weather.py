"""One DAG only checks and records. When it finds a fault it starts the other through an asset, and fails."""

from typing import Any

from airflow.providers.common.compat.sdk import AirflowFailException
from airflow.providers.standard.sensors.date_time import DateTimeSensor
from airflow.sdk import DAG, Asset, task
from airflow.timetables.trigger import CronTriggerTimetable

from ebops_airflow import CheckBatchOperator, RepairOperator

FAULTS = Asset("weather_faults")
# Airflow names a run by the time when it is due. So April's is due in April's last minute, and waits for its end.
LAST_MINUTE_OF_EACH_MONTH = CronTriggerTimetable("59 23 L * *", timezone="UTC")
# A run that is started by hand takes the last whole month. It may have no logical date.
END = "((dag_run.logical_date or dag_run.run_after) + macros.timedelta(minutes=1)).replace(day=1)"
MONTH = {
    "start": "{{ (" + END + " - macros.timedelta(days=1)).strftime('%Y-%m-01') }}",
    "end": "{{ " + END + ".strftime('%Y-%m-01') }}",
}
PARTITION = {"observed_at": MONTH}
VERDICT = "{{ ti.xcom_pull(task_ids='check')['message'].splitlines()[0] | truncate(250) }}"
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

# No start_date or end_date: a run outside them has no tasks, and is green. Earlier months take a backfill.
with DAG(
    "monitor_weather",
    schedule=LAST_MINUTE_OF_EACH_MONTH,
    catchup=False,
    max_active_runs=2,
):

    @task(outlets=[FAULTS])
    def announce(partition: dict[str, Any], **context: Any) -> None:
        context["outlet_events"][FAULTS].extra = {"partition": partition}

    @task(trigger_rule="none_failed", map_index_template=VERDICT)
    def alarm(found: Any) -> None:
        """A failed run is red in Airflow's list of runs, so the months that are faulty or untestable stand out."""
        if found["summary"]["outcome"] != "clean":
            raise AirflowFailException(found["message"])

    month_is_over = DateTimeSensor(task_id="month_is_over", target_time=MONTH["end"] + "T00:00:00+00:00")
    check = CheckBatchOperator(
        task_id="check",
        partition=PARTITION,
        record=True,
        on_fault="branch",
        follow_if_fault="announce",
        follow_if_clean="alarm",
        **WEATHER,
    )
    month_is_over >> check >> announce(PARTITION) >> alarm(check.output)

with DAG("repair_announced_weather", schedule=[FAULTS]):

    @task
    def announced(**context: Any) -> list[dict[str, Any]]:
        """One run may stand for several events."""
        if not (events := context["triggering_asset_events"][FAULTS]):
            raise AirflowFailException("No fault was announced. To repair a month by hand, trigger repair_weather.")
        return [event.extra["partition"] for event in events]

    RepairOperator.partial(task_id="repair", output_table="weather_repaired", **WEATHER).expand(partition=announced())
