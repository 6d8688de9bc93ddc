"""Validate a batch with a real suite, in a context of its own that sends nothing anywhere."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import great_expectations as gx
import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)

from ebops.errors import InputError
from ebops.numerics.arrays import Ints
from ebops.stages.batch import Batch
from ebops.stages.check import Verdict, plain_verdict
from ebops_gx.suites import build_suite

_SUSPECTS_KEPT = 2000


class ExpectationCrashed(RuntimeError):
    """An expectation raised, which says nothing about the data."""


def validate(
    batch: Batch, faults: Sequence[str], own_suite: gx.ExpectationSuite | None
) -> tuple[dict[str, Verdict], dict[str, Ints]]:
    """Each fault's verdict and suspect positions. The user's own suite adds a verdict named "suite"."""
    frame = batch.table.assign(**{label: np.nan for label in batch.label_columns if label not in batch.table})
    # The table is in the order of its ids already, so positions can stand for them.
    options = msgspec.structs.asdict(batch.options.but(label_columns=batch.label_columns, id_column=()))
    _raise_input_errors(batch)
    verdicts, positions = dict[str, Verdict](), {}
    with tempfile.TemporaryDirectory() as folder:
        if batch.reference is not None:
            options["reference_path"] = str(Path(folder, "reference.parquet"))
            batch.reference.to_parquet(options["reference_path"], index=False)
        context = _quiet_context()
        expectations: list[Any] = build_suite(**options).expectations
        chosen = {
            expectation.expectation_type: expectation for expectation in expectations if expectation.fault in faults
        }
        results = _results(context, frame, gx.ExpectationSuite("ebops", list(chosen.values())))
        for name, expectation in chosen.items():
            result = next(result.result for result in results if result.expectation_config.type == name)
            verdicts[expectation.fault] = msgspec.convert(result["details"], Verdict)
            if result["details"]["status"] == "found":
                positions[expectation.fault] = np.array(result["partial_unexpected_index_list"], np.intp)
    if own_suite is not None:
        verdicts["suite"] = _own_verdict(_results(context, _with_numpy_types(batch.table), own_suite))
    return verdicts, positions


def _raise_input_errors(batch: Batch) -> None:
    """Name a bad cell by its row's id, before GX gets to wrap the error."""
    options = batch.options
    batch.numbers(
        [
            name
            for name in (*options.feature_columns, *batch.label_columns, *options.swap_columns)
            if name in batch.table
        ]
    )


def _quiet_context() -> Any:
    stores = InMemoryStoreBackendDefaults(init_temp_docs_sites=False)
    config = DataContextConfig(
        store_backend_defaults=stores, analytics_enabled=False, progress_bars=ProgressBarsConfig(globally=False)
    )
    return gx.get_context(config, mode="ephemeral")


def _results(context: Any, frame: pd.DataFrame, suite: gx.ExpectationSuite) -> list[Any]:
    asset = context.data_sources.add_or_update_pandas("ebops").add_dataframe_asset("batch")
    batch = asset.add_batch_definition_whole_dataframe("whole").get_batch({"dataframe": frame})
    results = batch.validate(
        suite, result_format={"result_format": "SUMMARY", "partial_unexpected_count": _SUSPECTS_KEPT}
    ).results
    for result in results:
        info = result.exception_info or {}
        for crash in (info, *(value for value in info.values() if hasattr(value, "get"))):
            if crash.get("raised_exception"):
                if "ebops.errors." in (crash.get("exception_traceback") or ""):
                    raise InputError(crash["exception_message"])
                raise ExpectationCrashed(f"{result.expectation_config.type} crashed: {crash['exception_message']}")
    return results


def _with_numpy_types(frame: pd.DataFrame) -> pd.DataFrame:
    """GX's own expectations are written for these."""
    return pd.DataFrame({name: pa.array(column).to_pandas() for name, column in frame.items()})


def _own_verdict(results: list[Any]) -> Verdict:
    failed = [result.expectation_config for result in results if not result.success]
    names = ", ".join(" on ".join(filter(None, [config.type, config.kwargs.get("column")])) for config in failed[:10])
    critical = any(config.severity.value == "critical" for config in failed)
    message = f"{len(failed)} of {len(results)} expectations failed: {names}." if failed else "Every expectation holds."
    return plain_verdict("found" if critical else "passed", message)
