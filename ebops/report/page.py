"""Put the report together."""

from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from ebops.matching.decisions import AMBIGUOUS, SHORTLIST
from ebops.report import charts, figures, words
from ebops.stages.changes import change_log
from ebops.stages.check import FAULTS, suspects
from ebops.stages.pipeline import summarise
from ebops.stages.run import Run

_MOST_ROWS = 200
_MOST_COLUMNS = 8
_LONGEST_TEXT = 60


@dataclass(frozen=True)
class _Listing:
    title: str
    total: int
    header: list[str]
    rows: list[list[str]]

    @classmethod
    def of(cls, title: str, frame: pd.DataFrame, total: int) -> "_Listing":
        rows = [[_text(cell) for cell in row] for row in frame.head(_MOST_ROWS).astype(object).to_numpy()]
        return cls(title, total, [_text(name) for name in frame.columns], rows)


def render_report(run: Run, subject: str = "", history: pd.DataFrame | None = None) -> str:
    """The page. `history` holds past runs' rows of `ebops_runs`, the oldest first."""
    summary = summarise(run)
    sections = {
        "Features against labels": figures.features_against_labels(run),
        "Decisions": [*figures.swaps(run), *figures.probabilities(run), *figures.risk(run)],
        "Trend": [] if history is None else figures.trend(history),
    }
    listings = [_changes(run), _ambiguous(run)] if run.edits else [_suspects(run, fault, summary) for fault in FAULTS]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ebops", "report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    sentence, tone = words.verdict(summary)
    return environment.get_template("page.html.jinja").render(
        sentence=sentence,
        tone=tone,
        subject=subject,
        details=words.details(summary),
        sections=sections,
        listings=[listing for listing in listings if listing.rows],
        frame=charts,
    )


def _changes(run: Run) -> _Listing:
    changes = change_log(run)
    # Moves are what a reviewer must judge, and the least sure of them most of all.
    shown = changes.iloc[np.argsort(changes["probability"].to_numpy(), kind="stable")[:_MOST_ROWS]]
    shown = shown.assign(probability=shown["probability"].round(4), change_group=shown["change_group"].astype(str))
    return _Listing.of(
        "Changes, the least sure first", shown.rename(columns=lambda name: name.replace("_", " ")), len(changes)
    )


def _ambiguous(run: Run) -> _Listing:
    if "match" not in run.artifacts:
        return _Listing("", 0, [], [])
    batch, links = run.source, run.artifacts["match"].tables["links"]
    links = links[links["status"] == AMBIGUOUS]
    shown, ids = links.nlargest(_MOST_ROWS, "probability_0"), batch.label_ids if batch.joins_two_tables else batch.ids
    columns = {"row id": batch.ids[shown.index].to_list()}
    for place, title in enumerate(["best label", *["runner-up"] * (SHORTLIST - 1)]):
        pairs = zip(shown[f"best_{place}"], shown[f"probability_{place}"], strict=True)
        columns[title + " " * place] = [
            f"{_text(ids[best])} ({chance:.1%})" if best >= 0 else "" for best, chance in pairs
        ]
    return _Listing.of("Ambiguous rows, with their likeliest labels", pd.DataFrame(columns), len(links))


def _suspects(run: Run, fault: str, summary: dict[str, Any]) -> _Listing:
    batch, rows = run.source, suspects(run, fault)
    options, total = batch.options, round((summary.get("check", {}).get(fault, {}).get("share") or 0) * len(batch))
    named = options.swap_columns if fault == "scrambled" else (*options.feature_columns[:4], *batch.label_columns)
    shown = batch.table[[name for name in named if name in batch.table][:_MOST_COLUMNS]].take(rows[:_MOST_ROWS])
    shown.insert(0, "row id", batch.ids[rows[:_MOST_ROWS]].to_list(), allow_duplicates=True)
    return _Listing.of(f"Rows that look {fault}", shown, max(total, len(rows)) if len(rows) > _MOST_ROWS else len(rows))


def _text(cell: Any) -> str:
    if pd.api.types.is_scalar(cell) and pd.isna(cell):
        return ""
    text = f"{cell:.10g}" if isinstance(cell, float) else str(cell)
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"
