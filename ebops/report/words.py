"""A run's summary in plain sentences, for the report, the command line and task logs."""

from collections.abc import Mapping
from typing import Any

_DONE = (
    ("swap_status", "unscrambled", "unscrambled"),
    ("link_status", "linked", "given their own label"),
    ("fill_status", "filled", "given a pseudo-label"),
)
_STATUS_TITLES = {"swap_status": "Unscramble", "link_status": "Link", "fill_status": "Fill"}


def verdict(summary: Mapping[str, Any]) -> tuple[str, str]:
    """The sentence that a reader needs first, and its tone: "good", "mixed" or "bad"."""
    rows, checks = _rows(summary["rows"]), summary.get("check", {})
    if not any(name in summary for name in _STATUS_TITLES):
        by_status = {
            status: [fault for fault, seen in checks.items() if seen["status"] == status]
            for status in ("found", "untested")
        }
        if by_status["found"]:
            faults = ["failed expectations" if fault == "suite" else f"{fault} rows" for fault in by_status["found"]]
            return f"This batch of {rows} has {_listed(faults)}.", "bad"
        if by_status["untested"]:
            return f"This batch of {rows} could not be tested for {_listed(by_status['untested'])} rows.", "mixed"
        return (f"No fault was found in {rows}.", "good") if checks else (f"The model was fitted to {rows}.", "good")
    done = [f"{count:,} {words}" for name, status, words in _DONE if (count := summary.get(name, {}).get(status))]
    doubtful = sum(
        summary.get(name, {}).get(status, 0)
        for name in _STATUS_TITLES
        for status in ("ambiguous", "suspect", "unfillable")
    )
    sentence = f"Of {rows}: {_listed(done)}" if done else f"Nothing was changed in {rows}"
    if doubtful:
        return f"{sentence}; {doubtful:,} {'is' if doubtful == 1 else 'are'} in doubt and marked for review.", "mixed"
    return f"{sentence}.", "mixed" if summary["warnings"] or summary.get("outcome") == "partial" else "good"


def details(summary: Mapping[str, Any]) -> list[tuple[str, str]]:
    """A heading and a line for each thing that the run found or did."""
    lines = [(f"Check: {fault}", seen["message"]) for fault, seen in summary.get("check", {}).items()]
    discovered = summary.get("discovered", {})
    for fault in discovered.get("faults", ()):
        lines += [("Found", fault["message"])] * all(fault["message"] != line for _, line in lines)
        lines.append(("To repair it", fault["call"]))
    lines += [("Not tested", line) for line in discovered.get("untested", ())]
    for name, title in _STATUS_TITLES.items():
        if name in summary:
            counts = [f"{count:,} {status.replace('_', ' ')}" for status, count in summary[name].items() if count]
            lines.append((title, ", ".join(counts) or "no rows"))
    if held_out := summary.get("held_out"):
        raw = held_out["raw_features_mean_squared_error"]
        beside = "" if raw is None else f", against {raw:.4g} for the raw features"
        lines.append(("Held-out error", f"mean square {held_out['mean_squared_error']:.4g}{beside}"))
    if summary.get("expected_wrong_changes"):
        lines.append(("Expected wrong moves", f"{summary['expected_wrong_changes']:.2f}"))
    lines += [(f"Check again: {fault}", seen["message"]) for fault, seen in summary.get("recheck", {}).items()]
    return lines + [("Warning", warning) for warning in summary.get("warnings", [])]


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"


def _listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
