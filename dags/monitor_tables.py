"""Watch a list of tables, with no column names. A faulty day is a failed run, and a mail says what is wrong."""

from airflow.providers.smtp.notifications.smtp import SmtpNotifier
from airflow.sdk import DAG
from airflow.timetables.interval import CronDataIntervalTimetable

from ebops_airflow import CheckBatchOperator

# For each table, the column that identifies a row and the one that holds its day.
TABLES = {"flights": ("id", "flight_date")}
# A run that is started by hand may have no logical date.
DAY = "{{ (dag_run.logical_date or dag_run.run_after) | ds }}"

# No start_date or end_date: a run outside them has no tasks, and is green. Earlier days take a backfill.
with DAG(
    "monitor_tables",
    schedule=CronDataIntervalTimetable("@daily", "UTC"),
    catchup=False,
    max_active_runs=1,
):
    for table, (id_column, day_column) in TABLES.items():
        CheckBatchOperator(
            task_id=table,
            conn_id="warehouse",
            table=table,
            id_column=id_column,
            partition={day_column: DAY},
            reference_runs=7,
            record=True,
            artifact_path="{{ var.value.ebops_artifact_path }}",
            # The exception names the table, the day, the columns and the cause, and ends with the report's link.
            on_failure_callback=SmtpNotifier(
                to="{{ var.value.ebops_alert_address }}",
                subject=f"ebops: {table} of {DAY} needs a look",
                html_content="<p style='white-space: pre-line'>{{ exception | string | urlize }}</p>",
            ),
        )
