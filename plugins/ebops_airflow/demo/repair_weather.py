"""Check each month of weather readings, repair it if it needs that, and publish it."""

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.sensors.date_time import DateTimeSensor
from airflow.sdk import DAG
from airflow.timetables.trigger import CronTriggerTimetable

from ebops_airflow import repair_group

# Airflow names a run by the time when it is due. So April's is due in April's last minute, and waits for its end.
LAST_MINUTE_OF_EACH_MONTH = CronTriggerTimetable("59 23 L * *", timezone="UTC")
# A run that is started by hand takes the last whole month. It may have no logical date.
END = "((dag_run.logical_date or dag_run.run_after) + macros.timedelta(minutes=1)).replace(day=1)"
MONTH = {
    "start": "{{ (" + END + " - macros.timedelta(days=1)).strftime('%Y-%m-01') }}",
    "end": "{{ " + END + ".strftime('%Y-%m-01') }}",
}

# No start_date or end_date: a run outside them has no tasks, and is green. Earlier months take a backfill.
with DAG(
    "repair_weather",
    schedule=LAST_MINUTE_OF_EACH_MONTH,
    catchup=False,
    max_active_runs=2,
):
    month_is_over = DateTimeSensor(task_id="month_is_over", target_time=MONTH["end"] + "T00:00:00+00:00")
    repair = repair_group(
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
    month_is_over >> repair
    # A run that repairs is green too. In Airflow's grid, this task is green only in those runs, and else skipped.
    repair.get_child_by_label("recheck") >> EmptyOperator(task_id="needed_repair")
