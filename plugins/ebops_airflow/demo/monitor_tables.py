"""Watch the demo's warehouse, a day at a time."""

from airflow.sdk import DAG
from airflow.timetables.interval import CronDataIntervalTimetable

from ebops_airflow import monitor_group

with DAG("monitor_tables", schedule=CronDataIntervalTimetable("@daily", "UTC"), catchup=False, max_active_runs=1):
    # The weather has a DAG of its own, which repairs it.
    monitor_group("warehouse", exclude="weather*", artifact_path="{{ var.value.ebops_artifact_path }}")
