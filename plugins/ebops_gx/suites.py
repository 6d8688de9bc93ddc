"""Build and load suites."""

import json
from typing import Any

import msgspec
from great_expectations import ExpectationSuite
from great_expectations.exceptions import GreatExpectationsError
from upath import UPath

from ebops.errors import StorageError
from ebops.faults import registry
from ebops.options import Options
from ebops.storage.paths import read_bytes
from ebops_gx.expectations import expectation_for
from ebops_gx.guard import import_guard
from ebops_gx.metrics import ANY_FAULT

_COUNT = "ebops_expectation_count"
_EXPECTATION_SETTINGS = ("mostly", "severity", "result_format", "reference_path", "sample_size")


def build_suite(name: str = "ebops", **options: Any) -> ExpectationSuite:
    """A suite with each expectation whose columns are given, or with none given, the one for the whole table.

    It takes `ebops.check`'s options, and `mostly`, `severity`, `result_format`, `reference_path` and `sample_size`.
    Its last expectation is `import_guard`.
    """
    settings = {key: value for key in _EXPECTATION_SETTINGS if (value := options.pop(key, None)) is not None}
    parsed = Options.of(**options)
    faults = [ANY_FAULT] if parsed.names_no_columns else [fault.name for fault in registry.sought(parsed)]
    # An empty list of context columns means none, which is not the default.
    given = {
        key: value
        for key, value in json.loads(msgspec.json.encode(parsed)).items()
        if value not in ([], {}, None) or key == "context_columns"
    }
    chosen = [expectation_for(fault, given | settings) for fault in faults]
    return counted_suite(name, [*chosen, import_guard()])


def counted_suite(name: str, expectations: list[Any]) -> ExpectationSuite:
    """One that `require_whole` can tell has lost any."""
    return ExpectationSuite(name, expectations=expectations, meta={_COUNT: len(expectations)})


def load_suite(path: Any) -> ExpectationSuite:
    """Read a suite's JSON, as a file context keeps it, and refuse it if GX drops any of its expectations."""
    try:
        document = json.loads(read_bytes(path if hasattr(path, "fs") else UPath(path)))
        saved = len(document["expectations"])
        suite = ExpectationSuite(
            document["name"], document["expectations"], document.get("suite_parameters"), document.get("meta")
        )
    except (OSError, ValueError, LookupError, TypeError, GreatExpectationsError) as error:
        raise StorageError(f"The suite {path} can't be loaded whole: {error}") from None
    return require_whole(suite, saved)


def require_whole(suite: ExpectationSuite, saved: int = 0) -> ExpectationSuite:
    expected = max(saved, (suite.meta or {}).get(_COUNT, 0), 1)
    if len(suite.expectations) < expected:
        raise StorageError(
            f"The suite {suite.name!r} has {len(suite.expectations)} of at least {expected} expectations. "
            "Import ebops_gx, and the module of any other custom expectation, before a suite is loaded."
        )
    return suite
