"""The Great Expectations gate."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

from airflow.sdk import Context, SkipMixin
from airflow.sdk.exceptions import AirflowFailException

from ebops.errors import InputError
from ebops_airflow.operators.base import BatchOperator

if TYPE_CHECKING:
    from ebops.storage.artifacts import Progress


class CheckBatchOperator(BatchOperator, SkipMixin):
    """Validate a batch with ebops' expectations. After a repair, validate it again, and fail only if it got worse.

    Args:
        on_fault: "fail" also fails a batch that can't be tested. "warn" only logs. "branch" skips every task directly
            downstream except those in `follow_if_fault` or, without a fault, those in `follow_if_clean`.
        suite: Your own suite, run as well: an `ExpectationSuite`, a function that returns one, or the path of its JSON.
        record: Add the verdicts to `ebops_runs`.
    """

    def __init__(
        self,
        *,
        on_fault: Literal["fail", "warn", "branch"] = "fail",
        follow_if_fault: str | Sequence[str] = (),
        follow_if_clean: str | Sequence[str] = (),
        suite: Any = None,
        record: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.on_fault = on_fault
        self.follow_if_fault = follow_if_fault
        self.follow_if_clean = follow_if_clean
        self.suite = suite
        self.record = record

    @property
    def reports(self) -> bool:
        return True

    def work(self, context: Context) -> Any:
        from ebops.report import words

        if self.on_fault not in ("fail", "warn", "branch"):
            raise InputError(f"on_fault must be 'fail', 'warn' or 'branch', not {self.on_fault!r}.")
        output = self.store(self.advance(self.begin()), context, record=self.record)
        summary = output["summary"]
        if "recheck" in summary:
            return output
        # Failing and branching both leave by an exception, which would lose the returned value.
        context["ti"].xcom_push("return_value", output)
        if summary["outcome"] != "clean":
            message = " ".join(
                [
                    words.verdict(summary)[0],
                    *(seen["message"] for seen in summary["check"].values() if seen["status"] != "passed"),
                ]
            )
            if self.on_fault == "fail":
                raise AirflowFailException(message)
            self.log.warning(message)
        if self.on_fault == "branch":
            self.skip_all_except(
                context["ti"], self.follow_if_fault if summary["outcome"] == "faulty" else self.follow_if_clean
            )
        return output

    def advance(self, progress: "Progress") -> "Progress":
        from ebops.stages import check
        from ebops_gx.gate import validate

        run = progress.run
        if run.artifacts:
            verdicts = validate(run.batch, check.RECHECKED, self._own_suite())[0]
            return replace(progress, run=run.after(check.RECHECK, check.recheck_artifact(run, verdicts)))
        return replace(
            progress,
            run=run.after(check.GATE, check.gate_artifact(*validate(run.batch, check.FAULTS, self._own_suite()))),
        )

    def _own_suite(self) -> Any:
        from ebops_gx.suites import load_suite, require_whole

        if self.suite is None:
            return None
        suite = self.suite() if callable(self.suite) else self.suite
        return require_whole(suite) if hasattr(suite, "expectations") else load_suite(suite)
