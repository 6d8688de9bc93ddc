"""Build and load suites."""

import json
from typing import Any

import msgspec
from great_expectations import ExpectationSuite
from great_expectations.exceptions import GreatExpectationsError
from upath import UPath

from ebops.errors import StorageError
from ebops.options import Options
from ebops.storage.paths import read_bytes
from ebops_gx import expectations
from ebops_gx.guard import import_guard

_COUNT = "ebops_expectation_count"
_EXPECTATION_SETTINGS = ("mostly", "severity", "result_format", "reference_path", "sample_size")


def build_suite(name: str = "ebops", **options: Any) -> ExpectationSuite:
    """A suite with each expectation whose columns are given, or with none given, the one for the whole table.

    It takes `ebops.check`'s options, and `mostly`, `severity`, `result_format`, `reference_path` and `sample_size`.
    Its last expectation is `import_guard`.
    """
    settings = {key: value for key in _EXPECTATION_SETTINGS if (value := options.pop(key, None)) is not None}
    parsed = Options.of(**options)
    names_columns = parsed.label_columns or parsed.swap_columns
    wanted: dict[Any, Any] = {
        expectations.ExpectTableRowsToBeLabeled: parsed.label_columns,
        expectations.ExpectTableRowsToBeAligned: parsed.label_columns,
        expectations.ExpectMulticolumnValuesToBeUnscrambled: parsed.swap_columns,
        expectations.ExpectTableRowsToBeValid: names_columns and (parsed.ordered or parsed.bounds),
        expectations.ExpectTableToBeSound: not names_columns,
    }
    # An empty list of context columns means none, which is not the default.
    given = {
        key: value
        for key, value in json.loads(msgspec.json.encode(parsed)).items()
        if value not in ([], {}, None) or key == "context_columns"
    }
    chosen = [
        kind(**{key: value for key, value in (given | settings).items() if key in kind.__fields__})
        for kind, is_wanted in wanted.items()
        if is_wanted
    ]
    return ExpectationSuite(name, expectations=[*chosen, import_guard()], meta={_COUNT: len(chosen) + 1})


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
