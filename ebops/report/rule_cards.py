"""The rules that show a fault's findings, each with its counts and a few of the rows that break it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ebops.drawing.painter import Picture
from ebops.drawing.places import Places
from ebops.report.examples import Cell, Example
from ebops.report.rule_words import breaking
from ebops.report.sightings import Sighting
from ebops.wording import listed


@dataclass(frozen=True)
class RuleCard:
    name: str
    text: str
    counts: str
    percent: float
    example: Example

    @classmethod
    def of(cls, rule: Mapping[str, Any], at_fault: Sequence[str], places: Places) -> "RuleCard":
        rows = rule["examples"]
        names = [name for name in next(iter(rows.values()), ()) if name not in places.batch.options.id_column]
        lines = [
            [Cell(row_id, row_id), *(Cell(cells[name], cells[name], name in at_fault) for name in names)]
            for row_id, cells in rows.items()
        ]
        percent = round(100 * rule["exceptions"] / max(rule["rows"], 1), 1)
        return cls(rule["name"], rule["text"], breaking(rule), percent, Example([places.id_title, *names], lines))


@dataclass(frozen=True)
class BrokenRules:
    """Those of the findings in the same columns, such as the stretches of one shift."""

    subject: str
    cards: list[RuleCard]
    pictures: list[Picture]


def broken_rules(sighting: Sighting, pictures: list[Picture], places: Places) -> list[BrokenRules]:
    rules = dict[tuple[str, ...], dict[str, Any]]()
    for finding in sighting.findings:
        for rule in finding.get("rules", ()):
            rules.setdefault(tuple(finding["columns"]), {}).setdefault(rule["name"], rule)
    return [
        BrokenRules(
            listed(columns) if columns else "whole rows",
            [RuleCard.of(rule, columns, places) for rule in by_name.values()],
            [picture for picture in pictures if picture.finding == columns],
        )
        for columns, by_name in rules.items()
    ]
