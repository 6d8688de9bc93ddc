"""The gate before a repair, and the second check after it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypedDict

import numpy as np
import pandas as pd

from ebops.detection.evidence import Untestable
from ebops.errors import WorseAfterRepairError
from ebops.stages.batch import Batch
from ebops.stages.faults import find_scrambled, find_shuffled, find_unlabeled
from ebops.stages.run import Artifact, Run, Stage
from ebops.stages.sides import count_model

_TESTS = {"unlabeled": find_unlabeled, "shuffled": find_shuffled, "scrambled": find_scrambled}
FAULTS = tuple(_TESTS)
RECHECKED = ("shuffled", "scrambled")


class Verdict(TypedDict):
    """One test's answer, ready for JSON."""

    status: Literal["passed", "found", "untested"]
    share: float | None
    low: float | None
    high: float | None
    message: str
    pattern: str | None


@dataclass(frozen=True, eq=False)
class Finding:
    """A fault: its `share` of the rows with a 95% interval, the ids of the suspect `rows`, and any `pattern`."""

    share: float
    low: float
    high: float
    message: str
    rows: pd.Index = field(repr=False)
    pattern: str | None


@dataclass(frozen=True, eq=False)
class Examination:
    findings: dict[str, Finding]
    verdicts: dict[str, Verdict]


def faults_of(batch: Batch, among: Sequence[str] = FAULTS) -> list[str]:
    """The faults whose columns were given."""
    options = batch.options
    return [fault for fault in among if (options.swap_columns if fault == "scrambled" else options.feature_columns)]


def examine(batch: Batch, faults: Sequence[str] = FAULTS) -> Examination:
    findings, verdicts = {}, dict[str, Verdict]()
    if batch.options.feature_columns:
        count_model(batch)
    for fault in faults_of(batch, faults):
        try:
            if not len(batch):
                raise Untestable("The batch has no rows.")
            seen = _TESTS[fault](replace(batch, labels=None, label_ids=pd.RangeIndex(0)))
        except Untestable as reason:
            verdicts[fault] = Verdict(
                status="untested", share=None, low=None, high=None, message=str(reason), pattern=None
            )
            continue
        share, low, high = float(seen.share), float(seen.low), float(seen.high)
        verdicts[fault] = Verdict(
            status="found" if seen.found else "passed",
            share=share,
            low=low,
            high=high,
            message=seen.message,
            pattern=seen.pattern,
        )
        if seen.found:
            findings[fault] = Finding(share, low, high, seen.message, batch.ids[np.sort(seen.rows)], seen.pattern)
    return Examination(findings, verdicts)


def gate_artifact(verdicts: Mapping[str, Verdict]) -> Artifact:
    return Artifact(summary={"check": dict(verdicts)})


def recheck_artifact(run: Run, verdicts: Mapping[str, Verdict]) -> Artifact:
    before = _verdicts(run, "check")
    for fault, after in verdicts.items():
        limit = before[fault]["high"] if fault in before else None
        if after["status"] == "found" and limit is not None and (after["low"] or 0) > limit:
            raise WorseAfterRepairError(
                f"The repair made the batch worse. Before: {before[fault]['message']} After: {after['message']}"
            )
    return Artifact(summary={"recheck": dict(verdicts)})


def needs_repair(run: Run) -> bool:
    return "check" not in run.artifacts or "found" in _statuses(run, "check")


def outcome(run: Run) -> str:
    """ "clean", "untestable", "repaired", or "partial" if the second check still found a fault or rows stay in doubt."""
    if not needs_repair(run):
        return "untestable" if "untested" in _statuses(run, "check") else "clean"
    counts: dict[str, Any] = {
        name: value for artifact in run.artifacts.values() for name, value in artifact.summary.items()
    }
    left = [counts.get(name, {}).get(status, 0) for name, status in _UNRESOLVED]
    if "found" in _statuses(run, "recheck") or any(left):
        return "partial"
    if "check" not in run.artifacts and not any(counts.get(name, {}).get(status, 0) for name, status in _RESOLVED):
        return "untestable" if "untested" in _statuses(run, "recheck") else "clean"
    return "repaired"


_UNRESOLVED = (("link_status", "ambiguous"), ("swap_status", "ambiguous"), ("fill_status", "unfillable"))
_RESOLVED = (("link_status", "linked"), ("swap_status", "unscrambled"), ("fill_status", "filled"))


def _verdicts(run: Run, stage: str) -> Mapping[str, Verdict]:
    return run.artifacts[stage].summary[stage] if stage in run.artifacts else {}


def _statuses(run: Run, stage: str) -> set[str]:
    return {verdict["status"] for verdict in _verdicts(run, stage).values()}


GATE = Stage("check", lambda run: gate_artifact(examine(run.batch).verdicts))
RECHECK = Stage("recheck", lambda run: recheck_artifact(run, examine(run.batch, RECHECKED).verdicts))
