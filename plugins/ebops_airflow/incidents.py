"""The error of a task whose partition needs a person, and notifiers that are told only of new ones."""

from collections.abc import Callable, Mapping
from typing import Any


def with_incident(error: Exception, subject: str, incident: Mapping[str, Any] | None) -> Exception:
    """The `incident` has `is_new`, `since` and the number of `partitions` so far, and the `subject` names the batch."""
    vars(error).update(subject=subject, incident=incident)
    return error


def when_new(notifier: Callable[[Any], Any]) -> Callable[[Any], None]:
    """An `on_failure_callback` that keeps quiet while an incident goes on. Any other failure is passed on."""

    def notify(context: Any) -> None:
        incident = getattr(context.get("exception"), "incident", None)
        if incident is None or incident["is_new"]:
            notifier(context)

    return notify
