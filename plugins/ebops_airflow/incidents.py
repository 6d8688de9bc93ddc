"""The error of a task whose partition needs a person, and notifiers that are told only of new ones."""

from collections.abc import Callable, Mapping
from typing import Any

from airflow.providers.common.compat.sdk import AirflowFailException


class RetriedIncidentError(Exception):
    """Its `incident` has `is_new`, `since` and the number of `partitions` so far, and its `subject` names the batch."""

    def __init__(self, message: str, subject: str = "", incident: Mapping[str, Any] | None = None) -> None:
        super().__init__(message)
        self.subject, self.incident = subject, incident


class IncidentError(RetriedIncidentError, AirflowFailException):
    """One that no retry would change."""


def when_new(notifier: Callable[[Any], Any]) -> Callable[[Any], None]:
    """An `on_failure_callback` that keeps quiet while an incident goes on. Any other failure is passed on."""

    def notify(context: Any) -> None:
        incident = getattr(context.get("exception"), "incident", None)
        if incident is None or incident["is_new"]:
            notifier(context)

    return notify
