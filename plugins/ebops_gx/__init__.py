"""Great Expectations for faults that leave every column's distribution intact.

Import this package before a saved suite is loaded. Otherwise GX drops these expectations, and `import_guard` fails.
"""

from ebops_gx import saving as saving  # imported for its effect
from ebops_gx.expectations import (
    ExpectMulticolumnValuesToBeUnscrambled,
    ExpectTableRowsToBeAligned,
    ExpectTableRowsToBeLabeled,
    ExpectTableRowsToBeValid,
    ExpectTableToBeSound,
)
from ebops_gx.guard import import_guard
from ebops_gx.suites import build_suite, load_suite

__all__ = [
    "ExpectMulticolumnValuesToBeUnscrambled",
    "ExpectTableRowsToBeAligned",
    "ExpectTableRowsToBeLabeled",
    "ExpectTableRowsToBeValid",
    "ExpectTableToBeSound",
    "build_suite",
    "import_guard",
    "load_suite",
]
