"""Check each month of weather readings, repair it if it needs that, and publish it."""

from datetime import UTC, datetime

from airflow.sdk import DAG
from airflow.timetables.interval import CronDataIntervalTimetable

from ebops_airflow import repair_group

with DAG(
    "repair_weather",
    schedule=CronDataIntervalTimetable("@monthly", "UTC"),
    start_date=datetime(2013, 1, 1, tzinfo=UTC),
    end_date=datetime(2013, 12, 31, tzinfo=UTC),
    catchup=True,
    max_active_runs=2,
):
    repair_group(
        conn_id="warehouse",
        table="weather",
        id_column="id",
        partition={"observed_at": {"start": "{{ data_interval_start }}", "end": "{{ data_interval_end }}"}},
        order_by="observed_at",
        feature_columns=["jfk_temp", "jfk_dew_point", "jfk_pressure", "jfk_wind"],
        label_columns=["lga_temp", "lga_dew_point", "lga_pressure", "lga_wind"],
        swap_columns=["jfk_temp", "jfk_dew_point"],
        output_table="weather_repaired",
        artifact_path="{{ var.value.ebops_artifact_path }}",
    )
