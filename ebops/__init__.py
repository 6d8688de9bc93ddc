"""Find and repair shuffled rows, missing labels and scrambled columns.

The names below load on first use, so that a DAG file can import ebops without paying for the numerics.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ebops.errors import EbopsError, InputError, LimitError, NotIdentifiedError, StorageError, WorseAfterRepairError

if TYPE_CHECKING:
    from ebops.api import check, fill, link, repair, rules, suggest, unscramble
    from ebops.faults.verdicts import Finding
    from ebops.regressor import EmpiricalBayesRegressor
    from ebops.rehearsal.rehearse import rehearse
    from ebops.results import CheckResult, Model, Result, load_model
    from ebops.rulebook.rule import Rule
    from ebops.swaps.theory import column_overlap_error, key_indices, swap_error

_HOMES = {
    "ebops.api": ("check", "fill", "link", "repair", "rules", "suggest", "unscramble"),
    "ebops.rehearsal.rehearse": ("rehearse",),
    "ebops.results": ("CheckResult", "Model", "Result", "load_model"),
    "ebops.faults.verdicts": ("Finding",),
    "ebops.rulebook.rule": ("Rule",),
    "ebops.regressor": ("EmpiricalBayesRegressor",),
    "ebops.swaps.theory": ("column_overlap_error", "key_indices", "swap_error"),
}

__all__ = [
    "CheckResult",
    "EbopsError",
    "EmpiricalBayesRegressor",
    "Finding",
    "InputError",
    "LimitError",
    "Model",
    "NotIdentifiedError",
    "Result",
    "Rule",
    "StorageError",
    "WorseAfterRepairError",
    "check",
    "column_overlap_error",
    "fill",
    "key_indices",
    "link",
    "load_model",
    "rehearse",
    "repair",
    "rules",
    "suggest",
    "swap_error",
    "unscramble",
]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'ebops' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
