"""Watch every table of the warehouse's schema. A new fault is a failed task and a mail that says what is wrong.

A second DAG records that something is expected, for those who would rather trigger a run than use the overview.
"""

from airflow.providers.smtp.notifications.smtp import SmtpNotifier
from airflow.sdk import DAG, Param
from airflow.timetables.interval import CronDataIntervalTimetable

from ebops_airflow import MarkExpectedOperator, monitor_group, when_new

ARTIFACTS = "{{ var.value.ebops_artifact_path }}"
# The exception names the table, the day, the columns and the cause, and links to the report.
MAIL = SmtpNotifier(
    to="{{ var.value.ebops_alert_address }}",
    subject="ebops: {{ exception.subject | default(ti.task_id) }} needs a look",
    html_content="<p style='white-space: pre-line'>{{ exception | string | urlize }}</p>",
)

# No start_date or end_date: a run outside them has no tasks, and is green. Earlier days take a backfill.
with DAG("monitor_tables", schedule=CronDataIntervalTimetable("@daily", "UTC"), catchup=False, max_active_runs=1):
    monitor_group(
        "warehouse",
        exclude=["*_repaired", "*_reviewed"],
        artifact_path=ARTIFACTS,
        default_args={"on_failure_callback": when_new(MAIL)},
    )

with DAG(
    "mark_expected",
    params={
        "table": Param("flights", type="string", description="As the overview names it"),
        "action": Param("accept", enum=["accept", "retire", "restart"]),
        "subject": Param("2013-10-04", type="string", description="The partition, or the rule to retire"),
        "why": Param("", type="string"),
        "who": Param(None, type=["null", "string"], description="By default, you"),
        "take_back": Param(False, type="boolean"),
    },
):
    MarkExpectedOperator(
        task_id="mark",
        monitor_dag_id="monitor_tables",
        table="{{ params.table }}",
        accept="{{ params.subject if params.action == 'accept' }}",
        retire="{{ params.subject if params.action == 'retire' }}",
        restart="{{ params.subject if params.action == 'restart' }}",
        why="{{ params.why }}",
        who="{{ params.who or '' }}",
        take_back="{{ params.take_back }}",
        artifact_path=ARTIFACTS,
    )
