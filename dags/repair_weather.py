"""Check each month of weather readings, repair it if it needs that, and publish it."""

from airflow.sdk import DAG
from airflow.timetables.interval import CronDataIntervalTimetable

from ebops_airflow import repair_group

# A run that is started by hand may have no data interval, and then takes the last whole month.
MONTH = {
    "start": "{{ (dag_run.data_interval_start or dag_run.run_after.replace(day=1) - macros.timedelta(days=1))"
    ".strftime('%Y-%m-01') }}",
    "end": "{{ (dag_run.data_interval_end or dag_run.run_after).strftime('%Y-%m-01') }}",
}

# No start_date or end_date: a run outside them has no tasks, and is green. Earlier months take a backfill.
with DAG(
    "repair_weather",
    schedule=CronDataIntervalTimetable("@monthly", "UTC"),
    catchup=False,
    max_active_runs=2,
):
    repair_group(
        conn_id="warehouse",
        table="weather",
        id_column="id",
        partition={"observed_at": MONTH},
        order_by="observed_at",
        feature_columns=["jfk_temp", "jfk_dew_point", "jfk_pressure", "jfk_wind"],
        label_columns=["lga_temp", "lga_dew_point", "lga_pressure", "lga_wind"],
        swap_columns=["jfk_temp", "jfk_dew_point"],
        output_table="weather_repaired",
        artifact_path="{{ var.value.ebops_artifact_path }}",
    )
