"""Validate rows with a user's suite, in a context of its own that sends nothing anywhere."""

from typing import Any

import great_expectations as gx
import pandas as pd
import pyarrow as pa
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)

from ebops.errors import InputError
from ebops.faults.verdicts import Verdict, plain_verdict
from ebops_gx.expectations import RULE_NAME

_FAILURES_NAMED = 10


class ExpectationCrashed(RuntimeError):
    """An expectation raised, which says nothing about the data."""


def validate(table: pd.DataFrame, suite: gx.ExpectationSuite) -> Verdict:
    """A fault is found if a critical expectation fails."""
    # GX's own expectations are written for numpy's types.
    frame = pd.DataFrame({name: pa.array(column).to_pandas() for name, column in table.items()})
    results = _results(frame, suite)
    failed = [result.expectation_config for result in results if not result.success]
    names = ", ".join(map(_name, failed[:_FAILURES_NAMED]))
    critical = any(config.severity.value == "critical" for config in failed)
    message = f"{len(failed)} of {len(results)} expectations failed: {names}." if failed else "Every expectation holds."
    return plain_verdict("found" if critical else "passed", message)


def _name(config: Any) -> str:
    rule = (config.meta or {}).get(RULE_NAME)
    return str(rule) if rule else " on ".join(filter(None, [config.type, config.kwargs.get("column")]))


def _results(frame: pd.DataFrame, suite: gx.ExpectationSuite) -> list[Any]:
    stores = InMemoryStoreBackendDefaults(init_temp_docs_sites=False)
    config = DataContextConfig(
        store_backend_defaults=stores, analytics_enabled=False, progress_bars=ProgressBarsConfig(globally=False)
    )
    asset = gx.get_context(config, mode="ephemeral").data_sources.add_pandas("ebops").add_dataframe_asset("batch")
    batch = asset.add_batch_definition_whole_dataframe("whole").get_batch({"dataframe": frame})
    results: list[Any] = batch.validate(suite).results
    for result in results:
        info = result.exception_info or {}
        for crash in (info, *(value for value in info.values() if hasattr(value, "get"))):
            if crash.get("raised_exception"):
                if "ebops.errors." in (crash.get("exception_traceback") or ""):
                    raise InputError(crash["exception_message"])
                raise ExpectationCrashed(f"{result.expectation_config.type} crashed: {crash['exception_message']}")
    return results
