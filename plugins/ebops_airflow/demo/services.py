"""Airflow's long-running services, for one person and on loopback only."""

import json
import os
import secrets
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import httpx
import psutil

from ebops_airflow.demo.local_airflow import LocalAirflow

HOST = "127.0.0.1"
_START_SECONDS = 240
_STOP_SECONDS = 5


def hostname() -> str:
    """Of every task. The API server asks that host for a running task's log."""
    return HOST


@dataclass(frozen=True)
class Site:
    airflow: LocalAirflow
    url: str
    passwords: dict[str, str]

    @classmethod
    def of(cls, airflow: LocalAirflow, port: int, roles: Mapping[str, str], path: str = "") -> "Site":
        """Each user of `roles` gets a new password."""
        url, passwords = f"http://{HOST}:{port}{path}", {user: secrets.token_urlsafe(12) for user in roles}
        airflow.home.mkdir(parents=True, exist_ok=True)
        (file := airflow.home / "passwords.json").touch(0o600)
        file.write_text(json.dumps(passwords))
        settings = {
            "AIRFLOW__API__HOST": HOST,
            "AIRFLOW__API__PORT": str(port),
            "AIRFLOW__API__BASE_URL": url,
            "AIRFLOW__API__WORKERS": "1",
            "AIRFLOW__API__SECRET_KEY": secrets.token_hex(32),
            "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_hex(32),
            "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{url}/execution/",
            "AIRFLOW__CORE__HOSTNAME_CALLABLE": f"{__name__}.{hostname.__name__}",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": ",".join(map(":".join, roles.items())),
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(file),
            "no_proxy": HOST,
        }
        return cls(replace(airflow, settings={**settings, **airflow.settings}), url, passwords)

    @contextmanager
    def running(self, service: str, *arguments: str) -> Iterator[subprocess.Popen[bytes]]:
        """In a group of its own, so that its children end with it."""
        command, environment = [sys.executable, "-m", "airflow", service, *arguments], self.airflow.environment
        with (self.airflow.home / f"{service}.log").open("a") as log:
            process = subprocess.Popen(
                command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        try:
            yield process
        finally:
            _end(process)

    def wait_for(self, api_server: subprocess.Popen[bytes]) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while api_server.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.HTTPError):
                httpx.get(f"{self.url}/api/v2/version", trust_env=False).raise_for_status()
                return
            time.sleep(0.3)
        raise ChildProcessError("The API server did not start.")


def _end(process: subprocess.Popen[bytes]) -> None:
    """A task may have left its service's group, and a second Ctrl-C must leave nothing behind."""
    family: list[psutil.Process] = []
    try:
        with suppress(psutil.NoSuchProcess, ProcessLookupError, subprocess.TimeoutExpired):
            family = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
            os.killpg(process.pid, signal.SIGTERM)
            process.wait(_STOP_SECONDS)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()
