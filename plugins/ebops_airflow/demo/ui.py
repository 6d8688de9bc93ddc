"""`make ui`: check two weeks of the demo's warehouse, and then serve Airflow with the overview."""

import argparse
import shutil
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path
from subprocess import CalledProcessError
from typing import NoReturn

from ebops_airflow.demo import fortnight, weather
from ebops_airflow.demo.services import HOST, Site
from ebops_airflow.demo.setting import prepare
from ebops_airflow.demo.task_logs import file_task_logs
from ebops_airflow.ui.urls import Urls

_MONITOR, _REPAIR, _USER = "monitor_tables", "repair_weather", "admin"
_SERVICES = (("api-server",), ("dag-processor",), ("scheduler", "--skip-serve-logs"))


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m ebops_airflow.demo.ui", description=__doc__)
    parser.add_argument("--port", type=int, default=8080, help=f"on {HOST} (8080)")
    port = parser.parse_args(argv).port
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError) as error:
        parser.error(f"{error}. Choose another port, as in `make ui PORT=8081`")
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    out = Path(tempfile.mkdtemp(prefix="ebops-ui-"))
    try:
        _serve(_filled(out, port))
    except KeyboardInterrupt:
        shutil.rmtree(out, ignore_errors=True)
        return 0
    except (CalledProcessError, ChildProcessError) as error:
        cause = error if isinstance(error, ChildProcessError) else "Airflow could not run the DAGs."
        print(f"{cause} The logs are in {out / 'airflow'}", file=sys.stderr)
        return 1


def _filled(out: Path, port: int) -> Site:
    """All days but yesterday, which is left to the scheduler. It would take many minutes over the rest."""
    today = datetime.now(UTC).date()
    tables = fortnight.tables(today) | {"weather": weather.damaged(weather.true_weather(), 0)}
    airflow = prepare(out, tables, (_MONITOR, _REPAIR), AIRFLOW__CORE__PARALLELISM="2")
    site = Site.of(airflow, port, {_USER: "admin"})
    print("Repairing a month of weather, and checking two weeks of four tables. This takes a few minutes.", flush=True)
    site.airflow.migrate()
    firsts = (datetime(2013, weather.DAMAGED_MONTH + later, 1, tzinfo=UTC) for later in range(3))
    runs = [{"dag_id": _REPAIR, "date": (first - timedelta(minutes=1)).isoformat()} for first in firsts]
    # A run looks at the day before its date. Midnight is the scheduler's, and no two runs may share a date.
    runs += [
        {"dag_id": _MONITOR, "date": f"{today - timedelta(ago)}T00:01Z"} for ago in range(fortnight.DAYS - 1, 0, -1)
    ]
    outcomes = site.airflow.run(*runs)
    file_task_logs(site.airflow)
    if any(outcome["tasks"].get("monitor.tables", outcome["state"]) != "success" for outcome in outcomes):
        raise ChildProcessError("A run failed before it gave its verdicts.")
    site.airflow.python("-m", "airflow", "dags", "unpause", _MONITOR)
    return site


def _serve(site: Site) -> NoReturn:
    with ExitStack() as stack:
        processes = {}
        for service, *arguments in _SERVICES:
            processes[service] = stack.enter_context(site.running(service, *arguments))
            site.wait_for(processes["api-server"])
        story = fortnight.STORY | {"weather": f"April 2013 was damaged, and {_REPAIR} repaired it"}
        print("", *(f"  {table:<12}{words}" for table, words in story.items()), sep="\n")
        print(
            f"\nOpen {Urls(site.url).overview_in_airflow}\nSign in as {_USER} with the password {site.passwords[_USER]}"
        )
        print("The scheduler is now checking yesterday. Ctrl-C ends Airflow and deletes the demo's data.", flush=True)
        while not (ended := [service for service, process in processes.items() if process.poll() is not None]):
            time.sleep(1)
        raise ChildProcessError(f"Airflow's {ended[0]} has ended.")


if __name__ == "__main__":
    sys.exit(main())
