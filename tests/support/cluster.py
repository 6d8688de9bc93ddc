"""The services of docker-compose.yml, with its commands and settings, as plain processes on loopback."""

import base64
import json
import re
import secrets
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import httpx
import psutil
import psycopg
import yaml

from ebops_airflow.demo.local_airflow import LocalAirflow
from tests.support import servers

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


@dataclass
class Cluster:
    url: str
    api: httpx.Client
    workers: dict[str, psutil.Process]
    warehouse: str
    passwords: dict[str, str]

    def headers_of(self, user):
        login = {"username": user, "password": self.passwords[user]}
        return {"Authorization": f"Bearer {self.api.post(f'{self.url}/auth/token', json=login).json()['access_token']}"}

    def sql(self, query):
        with psycopg.connect(self.warehouse) as connection:
            return connection.execute(query).fetchall()

    def unpause(self, dag_id):
        servers.wait_for(lambda: self.api.patch(f"dags/{dag_id}", json={"is_paused": False}).is_success, dag_id)

    def trigger(self, dag_id, **conf):
        self.unpause(dag_id)
        return (
            self.api.post(f"dags/{dag_id}/dagRuns", json={"logical_date": None, "conf": conf})
            .raise_for_status()
            .json()["dag_run_id"]
        )

    def tasks(self, dag_id, run_id):
        return self.api.get(f"dags/{dag_id}/dagRuns/{run_id}/taskInstances?limit=100").json()["task_instances"]

    def ended(self, dag_id, run_id):
        state = self.api.get(f"dags/{dag_id}/dagRuns/{run_id}").json()["state"]
        return state if state in ("success", "failed") else None

    def kill_a_busy_worker(self, task_id):
        """Wait for a worker to be running such a task, and end it and its children with no chance to tidy up."""

        def busy():
            running = {
                ti["id"]
                for ti in self.api.get(f"dags/~/dagRuns/~/taskInstances?state=running&task_id={task_id}").json()[
                    "task_instances"
                ]
            }
            with suppress(psutil.NoSuchProcess):
                return next(
                    (
                        name
                        for name, worker in self.workers.items()
                        for child in worker.children(recursive=True)
                        if any(key in " ".join(child.cmdline()) for key in running)
                    ),
                    None,
                )

        _kill(self.workers.pop(servers.wait_for(busy, f"{task_id} to start", 900)))


def _kill(process):
    with suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()


@contextmanager
def cluster(home, postgres, redis, rows, more_settings=None):
    port, login = servers.free_port(), f"ebops:{quote(postgres['password'], safe='')}@{servers.HOST}:{postgres['port']}"
    with psycopg.connect(f"postgresql://{login}/postgres", autocommit=True) as admin:
        admin.execute("CREATE DATABASE airflow").execute("CREATE DATABASE warehouse")
    local = {
        r"ebops:\$\{EBOPS_PASSWORD.*?\}@postgres:5432": login,
        r"\$\{EBOPS_SECRET.*?\}": secrets.token_hex(32),
        r"\$\{EBOPS_FERNET_KEY.*?\}": base64.urlsafe_b64encode(secrets.token_bytes(32)).decode(),
        "redis://redis:6379/0": redis,
        r"(api-server|127\.0\.0\.1):8080": f"{servers.HOST}:{port}",
        "/opt/airflow": str(home),
    }
    settings = json.dumps(SERVICES["worker"]["environment"])
    for pattern, value in local.items():
        settings = re.sub(pattern, value, settings)
    own = {
        "AIRFLOW__API__HOST": servers.HOST,
        "AIRFLOW__API__PORT": str(port),
        "AIRFLOW__CORE__HOSTNAME_CALLABLE": "socket.gethostname",
        "AIRFLOW__CELERY__SYNC_PARALLELISM": "1",
        # So that a killed worker is noticed in seconds, not in five minutes.
        "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "15",
    }
    airflow = LocalAirflow(home, ROOT / "dags", json.loads(settings) | own | (more_settings or {}))
    home.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:

        def start(service, *more):
            process = stack.enter_context(
                servers.running(
                    [*SERVICES[service]["command"], *more], home / f"{service}.log", env=airflow.environment
                )
            )
            stack.callback(_kill, psutil.Process(process.pid))
            return process

        for service, more in (("migrate", ()), ("seed", (str(rows),))):
            if code := start(service, *more).wait():
                raise subprocess.CalledProcessError(code, service, (home / f"{service}.log").read_text())
        for service in ("api-server", "dag-processor", "scheduler"):
            start(service)
        names = [f"worker{number}" for number in range(SERVICES["worker"]["deploy"]["replicas"])]
        workers = {
            name: psutil.Process(start("worker", "-H", name, "--pid", str(home / f"{name}.pid")).pid) for name in names
        }
        servers.wait_for(lambda: servers.listens(port), "the API server")
        passwords = json.loads((home / "simple_auth_manager_passwords.json.generated").read_text())
        url = f"http://{servers.HOST}:{port}"
        api = stack.enter_context(httpx.Client(base_url=f"{url}/api/v2/", timeout=60, trust_env=False))
        running = Cluster(url, api, workers, f"postgresql://{login}/warehouse", passwords)
        api.headers.update(running.headers_of("admin"))
        yield running
