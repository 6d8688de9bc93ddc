"""Build and load suites."""

import json
from os import PathLike
from typing import Any

import msgspec
from great_expectations import ExpectationSuite
from great_expectations.exceptions import GreatExpectationsError
from upath import UPath

from ebops.errors import InputError, StorageError
from ebops.options import Options
from ebops_gx.expectations import EXPECTATIONS

_COUNT = "ebops_expectation_count"
_EXPECTATION_SETTINGS = ("mostly", "severity", "result_format", "reference_path", "sample_size")


def build_suite(name: str = "ebops", **options: Any) -> ExpectationSuite:
    """A suite with each expectation whose columns are given.

    It takes `ebops.check`'s options, and `mostly`, `severity`, `result_format`, `reference_path` and `sample_size`.
    """
    settings = {key: value for key in _EXPECTATION_SETTINGS if (value := options.pop(key, None)) is not None}
    given = {
        key: value
        for key, value in json.loads(msgspec.json.encode(Options.of(**options))).items()
        if value not in ([], None)
    }
    expectations = [
        kind(**{key: value for key, value in (given | settings).items() if key in kind.__fields__})
        for kind in EXPECTATIONS
        if ("swap_columns" if kind.fault == "scrambled" else "label_columns") in given
    ]
    if not expectations:
        raise InputError("build_suite needs feature_columns and label_columns, or swap_columns.")
    return ExpectationSuite(name, expectations=expectations, meta={_COUNT: len(expectations)})


def load_suite(path: str | PathLike[str]) -> ExpectationSuite:
    """Read a suite's JSON, as a file context keeps it, and refuse it if GX drops any of its expectations."""
    try:
        document = json.loads(UPath(path).read_bytes())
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
