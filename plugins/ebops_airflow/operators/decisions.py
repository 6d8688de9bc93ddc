"""Say from a DAG that something is expected, as the overview's forms do."""

from collections.abc import Sequence
from typing import Any

from airflow.sdk import Context, ObjectStoragePath

from ebops.errors import InputError
from ebops_airflow.operators.base import EbopsOperator


class MarkExpectedOperator(EbopsOperator):
    """Record a person's decision about a table, or take one back. Give one of `accept`, `retire` and `restart`.

    Args:
        monitor_dag_id: The DAG that checks the table. By default, this one.
        table: As the overview names it.
        accept: A partition, such as "2026-01-04", whose faults are let pass. It does not become the norm.
        retire: The name of a rule that is no longer to judge this table.
        restart: The partition from which the table's history starts afresh.
        why: The reason, which stays on record.
        who: By default, the user who triggered this run.
        take_back: Withdraw that decision.
    """

    template_fields: Sequence[str] = (
        "artifact_path",
        "monitor_dag_id",
        "table",
        "accept",
        "retire",
        "restart",
        "why",
        "who",
        "take_back",
    )

    def __init__(
        self,
        *,
        artifact_path: str,
        table: str,
        why: str,
        monitor_dag_id: str | None = None,
        accept: str | None = None,
        retire: str | None = None,
        restart: str | None = None,
        who: str | None = None,
        take_back: bool | str = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.artifact_path = artifact_path
        self.table = table
        self.why = why
        self.monitor_dag_id = monitor_dag_id
        self.accept = accept
        self.retire = retire
        self.restart = restart
        self.who = who
        self.take_back = take_back

    def work(self, context: Context) -> dict[str, Any]:
        import msgspec

        from ebops.monitor import decisions
        from ebops.monitor.ledgers import Ledgers

        given: dict[Any, Any] = {"accept": self.accept, "retire": self.retire, "restart": self.restart}
        if len(chosen := [(action, str(subject)) for action, subject in given.items() if subject]) != 1:
            raise InputError("Give one of accept, retire and restart.")
        if (takes_back := str(self.take_back).lower()) not in ("true", "false"):
            raise InputError(f"take_back must be True or False, not {self.take_back!r}.")
        if not (who := self.who or getattr(context["dag_run"], "triggering_user_name", None)):
            raise InputError("No user triggered this run, so give who: a decision is always a person's.")
        ledgers = Ledgers.of(ObjectStoragePath(self.artifact_path), self.monitor_dag_id or context["ti"].dag_id)
        act = decisions.take_back if takes_back == "true" else decisions.decide
        decision = act(ledgers, self.table, *chosen[0], who=who, why=self.why)
        self.log.info("%s: %s", self.table, decisions.in_words(decision))
        return msgspec.to_builtins(decision)
