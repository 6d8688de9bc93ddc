"""What the functions return."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from ebops import formats
from ebops.errors import StorageError
from ebops.options import Goal, Options
from ebops.stages import check, match, pipeline
from ebops.stages.batch import Batch
from ebops.stages.changes import change_log
from ebops.stages.run import Run

_StoredFits = msgspec.defstruct(
    "_StoredFits",
    [(name, stage.fit_type | None, None) for name, stage in pipeline.STAGES.items() if stage.fit_type is not None],
    omit_defaults=True,
)
_StoredModel = msgspec.defstruct("_StoredModel", [("goal", Goal), ("options", Options), ("fits", _StoredFits)])


@dataclass(frozen=True, eq=False)
class Model:
    """What a run fitted, with the options that it ran under."""

    goal: Goal
    options: Options
    fits: Mapping[str, Any] = field(repr=False)

    def apply(self, table: pd.DataFrame, labels: pd.DataFrame | None = None) -> "Result":
        """Do the same job on a new batch with these fits. Only the shares of damaged rows are learnt afresh."""
        return Result.of(pipeline.finish(Run(Batch.of(self.goal, self.options, table, labels), self.fits)))

    def save(self, path: str | PathLike[str]) -> None:
        """Write versioned JSON for `load_model`."""
        document = formats.encode("model", _StoredModel(self.goal, self.options, _StoredFits(**self.fits)))
        try:
            Path(path).write_bytes(document)
        except OSError as error:
            raise StorageError(f"The model can't be saved to {path}: {error.strerror}.") from None


def load_model(path: str | PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote."""
    try:
        document = Path(path).read_bytes()
    except OSError as error:
        raise StorageError(f"The model can't be read from {path}: {error.strerror}.") from None
    stored = formats.decode("model", document, _StoredModel, source=path)
    fits = {name: fit for name, fit in msgspec.structs.asdict(stored.fits).items() if fit is not None}
    return Model(stored.goal, stored.options, fits)


@dataclass(frozen=True, eq=False)
class Result:
    """The outcome of `link`, `fill`, `unscramble` or `repair`.

    Attributes:
        table: The input's rows, order, index and other columns, with the repairs made and `ebops_*` columns added.
        changes: One row for each changed cell, with its old and new value.
        leftover: The labels that ended on no row, indexed by the id of the row that they came from.
        model: What was fitted.
        summary: Counts, estimates and warnings, ready for JSON.
    """

    table: pd.DataFrame = field(repr=False)
    changes: pd.DataFrame = field(repr=False)
    leftover: pd.DataFrame = field(repr=False)
    model: Model = field(repr=False)
    summary: dict[str, Any]

    @classmethod
    def of(cls, run: Run) -> "Result":
        """The result of a finished run."""
        source, changes = run.source, change_log(run)
        fits = {name: artifact.fit for name, artifact in run.artifacts.items() if artifact.fit is not None}
        summary = _summary(run) | {"changed_cells": len(changes)}
        if source.goal == "repair":
            summary["outcome"] = check.outcome(run)
        return cls(
            run.batch.as_given(), changes, match.leftover(run), Model(source.goal, source.options, fits), summary
        )


def _summary(run: Run) -> dict[str, Any]:
    summary: dict[str, Any] = {"rows": len(run.source), "method": run.source.options.method}
    summary |= {"noise_covariance": None, "gamma": None, "expected_wrong_changes": 0.0, "warnings": []}
    for artifact in run.artifacts.values():
        for name, value in artifact.summary.items():
            summary[name] = summary[name] + value if name in ("expected_wrong_changes", "warnings") else value
    return summary
