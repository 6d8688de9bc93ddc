"""A suite that was loaded without this package fails.

GX drops the expectations that it doesn't know, and passes on the rest. So the guard is one of its own, with a value
that no table can meet. Importing this module teaches that expectation the guard, and changes no other use of it.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from great_expectations import expectations as built_in
from great_expectations.core import ExpectationValidationResult

from ebops_gx.metrics import METRIC

_NO_TABLES_COUNT = -1
_DESCRIPTION = "ebops' expectations must run: import ebops_gx before this suite is loaded."


def import_guard() -> built_in.ExpectTableColumnCountToEqual:
    """An expectation that fails unless one of ebops' own was run with it."""
    return built_in.ExpectTableColumnCountToEqual(value=_NO_TABLES_COUNT, description=_DESCRIPTION)


def is_guard(expectation: object) -> bool:
    return isinstance(expectation, built_in.ExpectTableColumnCountToEqual) and expectation.value == _NO_TABLES_COUNT


@contextmanager
def _replacing_quietly() -> Iterator[None]:
    """GX warns of each class and renderer that takes a registered one's name."""
    registry = logging.getLogger("great_expectations.expectations.registry")
    was_disabled, registry.disabled = registry.disabled, True
    yield
    registry.disabled = was_disabled


with _replacing_quietly():

    class ExpectTableColumnCountToEqual(built_in.ExpectTableColumnCountToEqual):
        def metrics_validate(self, metrics: Any, *arguments: Any, **settings: Any) -> ExpectationValidationResult:
            """`metrics` are those of the whole suite, so an import that came after its loading doesn't pass."""
            result = super().metrics_validate(metrics, *arguments, **settings)
            if is_guard(self):
                result.success = any(name == METRIC for name, *_ in metrics)
                words = "ebops' expectations ran." if result.success else "None of ebops' expectations gave a verdict."
                seen = {"observed_value": words, "details": {"status": "passed" if result.success else "untested"}}
                result.result = result.result and seen
            return result
