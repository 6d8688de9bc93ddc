"""A suite that is saved with one of ebops' expectations gets the guard, however it was put together.

GX has no hook for saving, so importing this module wraps its four public methods that save a suite.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

from great_expectations import ExpectationSuite
from great_expectations.core.factory import SuiteFactory

from ebops_gx.expectations import EbopsExpectation
from ebops_gx.guard import import_guard, is_guard


def _add_guard(suite: ExpectationSuite, add: Callable[[Any], Any]) -> None:
    needs_one = any(isinstance(one, EbopsExpectation) for one in suite.expectations)
    if needs_one and not any(map(is_guard, suite.expectations)):
        add(import_guard())


def _guarding_first(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def guarded(*arguments: Any, **named: Any) -> Any:
        for suite in (*arguments, *named.values()):
            if isinstance(suite, ExpectationSuite):
                _add_guard(suite, suite.expectations.append)
        return method(*arguments, **named)

    return guarded


def _guarding_afterwards(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def guarded(suite: ExpectationSuite, expectation: Any) -> Any:
        added = method(suite, expectation)
        if added.id and isinstance(added, EbopsExpectation):  # only a saved suite gives its expectations ids
            _add_guard(suite, suite.add_expectation)
        return added

    return guarded


for _owner, _name, _wrap in (
    (SuiteFactory, "add", _guarding_first),
    (SuiteFactory, "add_or_update", _guarding_first),
    (ExpectationSuite, "save", _guarding_first),
    (ExpectationSuite, "add_expectation", _guarding_afterwards),
):
    setattr(_owner, _name, _wrap(getattr(_owner, _name)))
