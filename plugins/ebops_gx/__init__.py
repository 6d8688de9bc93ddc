"""Great Expectations for faults that leave every column's distribution intact.

Import this package before a saved suite is loaded. Otherwise GX drops these expectations, and `import_guard` fails.
"""

from ebops_gx import saving as saving  # imported for its effect
from ebops_gx.expectations import (
    ExpectMulticolumnValuesToBeUnscrambled,
    ExpectTableRowsToBeAligned,
    ExpectTableRowsToBeConsistent,
    ExpectTableRowsToBeLabeled,
    ExpectTableRowsToBeValid,
    ExpectTableRowsToKeepRule,
    ExpectTableToBeSound,
)
from ebops_gx.guard import import_guard
from ebops_gx.rule_suites import suite_from_rules
from ebops_gx.suites import build_suite, load_suite

__all__ = [
    "ExpectMulticolumnValuesToBeUnscrambled",
    "ExpectTableRowsToBeAligned",
    "ExpectTableRowsToBeConsistent",
    "ExpectTableRowsToBeLabeled",
    "ExpectTableRowsToBeValid",
    "ExpectTableRowsToKeepRule",
    "ExpectTableToBeSound",
    "build_suite",
    "import_guard",
    "load_suite",
    "suite_from_rules",
]
