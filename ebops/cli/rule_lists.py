"""A table's rules, as `ebops rules` prints them."""

import json
import textwrap
from collections.abc import Sequence

from ebops.report.rule_words import is_tendency
from ebops.rulebook.rule import Rule
from ebops.wording import counted

_FIELDS = ("name", "kind", "columns", "text", "rows", "exceptions")
_HEADER = ("Rule", "Exceptions", "Name, for --ignore-rules")
_WIDEST_SENTENCE = 60


def as_json(rules: Sequence[Rule]) -> str:
    return json.dumps([{name: getattr(rule, name) for name in _FIELDS} for rule in rules], indent=2, ensure_ascii=False)


def as_text(rules: Sequence[Rule], most: int | None, *, of_reference: bool) -> str:
    if not rules:
        return "No rule was found. That takes some dozens of rows that differ from each other."
    strongest = rules[:most]
    worse = [rule for rule in rules[len(strongest) :] if of_reference and _fares_worse(rule)]
    cells = [_HEADER, *((rule.text, _exceptions(rule), rule.name) for rule in (*strongest, *worse))]
    width, counts_width = min(max(len(text) for text, *_ in cells), _WIDEST_SENTENCE), max(len(row[1]) for row in cells)
    lines = ["These are the reference's rules, with their exceptions in the table.", ""] * of_reference
    for text, counts, name in cells:
        first, *rest = textwrap.wrap(text, width, subsequent_indent="  ", break_on_hyphens=False)
        lines += [f"{first:<{width}}  {counts:>{counts_width}}  {name}", *rest]
    if len(strongest) + len(worse) < len(rules):
        also = f", and {len(worse):,} with more exceptions than in the reference" * bool(worse)
        lines += ["", f"These are the strongest {most} of {counted(len(rules), 'rule')}{also}. --all prints the rest."]
    return "\n".join(lines)


def _fares_worse(rule: Rule) -> bool:
    """Than in any part of the reference."""
    return not is_tendency(rule.kind) and rule.exceptions > rule.worst * (rule.rows + 1)


def _exceptions(rule: Rule) -> str:
    return "a tendency" if is_tendency(rule.kind) else f"{rule.exceptions:,} of {rule.rows:,}"
