"""A run's summary for the places that keep one of every run: XCom and the history tables."""

from collections.abc import Mapping
from typing import Any

from ebops.faults.verdicts import Checked, Rechecked

_FINDINGS_WITH_RULES = 20  # of each fault. Where a thousand groups have it, they all break the same rules


def brief(summary: Mapping[str, Any], most_rules: int | None = None) -> dict[str, Any]:
    """Without the example rows of broken rules, since those are the table's own cells, and of any length."""
    checks = [check.name for check in (Checked, Rechecked) if check.name in summary]
    return {
        **summary,
        **{check: {fault: _verdict(seen, most_rules) for fault, seen in summary[check].items()} for check in checks},
    }


def _verdict(seen: Mapping[str, Any], most_rules: int | None) -> dict[str, Any]:
    if "rules" not in seen:
        return dict(seen)
    rules = [{key: value for key, value in rule.items() if key != "examples"} for rule in seen["rules"][:most_rules]]
    others = [
        _verdict(other, most_rules if place < _FINDINGS_WITH_RULES else 0)
        for place, other in enumerate(seen["others"], start=1)
    ]
    return {**seen, "rules": rules, "others": others}
