"""The report's charts."""

import numpy as np
import pandas as pd

from ebops.columns.numbers import read_numbers
from ebops.matching.decisions import AMBIGUOUS, LINKED, SUSPECT
from ebops.numerics.arrays import Bools, Floats, has_all
from ebops.numerics.gaussians import completed
from ebops.report.charts import Chart, Colour, Series, chart
from ebops.stages import unscramble
from ebops.stages.check import FAULTS, suspects
from ebops.stages.run import Run
from ebops.swaps.rows import Cells

_MOST_LABELS = 3
_FAULT_COLOURS: tuple[Colour, ...] = ("new", "bad", "good")


def features_against_labels(run: Run) -> list[Chart]:
    before, after, charts = run.before("match"), run.batch, []
    moved = _has_status(run, "match", "links", LINKED)
    flagged = moved | _has_status(run, "match", "links", AMBIGUOUS, SUSPECT)
    if "match" not in run.artifacts:
        flagged[suspects(run, "shuffled")] = True
    for index, label in enumerate(before.label_columns[:_MOST_LABELS] if len(before) else ()):
        held, now = before.standing_labels[:, index], after.standing_labels[:, index]
        shown = read_numbers(after.table[[label]], [label], after.ids)[:, 0] if label in after.table else now
        feature = _best_feature(
            after.features, shown, index if len(before.label_columns) == after.features.shape[1] else None
        )
        x, name = after.features[:, feature], before.options.feature_columns[feature]
        if not np.isnan(held).all():
            series = [
                _dots("in place", "plain", x, held, ~flagged),
                _dots("misplaced or in doubt", "bad", x, held, flagged),
            ]
            charts.append(chart(f"{label}, as read", name, label, series))
        if {"match", "pseudo_labels"} & set(run.artifacts):
            series = [
                _dots("kept", "plain", x, now, ~flagged),
                _dots("pseudo-label", "new", x, shown, np.isnan(now)),
                _dots("linked", "good", x, now, moved),
                _dots("in doubt", "bad", x, now, flagged & ~moved),
            ]
            charts.append(chart(f"{label}, after", name, label, series))
    return sorted(charts, key=lambda drawn: drawn.title.endswith("after"))


def probabilities(run: Run) -> list[Chart]:
    charts = []
    kinds = (
        ("Links", "match", "links", "probability_0", LINKED, AMBIGUOUS),
        ("Swaps", "unscramble", "swaps", "probability", unscramble.UNSCRAMBLED, unscramble.AMBIGUOUS),
    )
    for title, stage, table, column, *statuses in kinds:
        if stage in run.artifacts:
            values = run.artifacts[stage].tables[table][column].to_numpy()
            made, left = (values[_has_status(run, stage, table, status) & ~np.isnan(values)] for status in statuses)
            if len(made) or len(left):
                edges = np.linspace(0, 1, 41)
                counts = [
                    np.histogram(np.minimum(part, 1), edges)[0].astype(float) for part in (np.append(made, left), made)
                ]
                middles = (edges[1:] + edges[:-1]) / 2
                series = [
                    Series("left alone", "bad", middles, counts[0], "bars"),
                    Series("moved", "good", middles, counts[1], "bars"),
                ]
                rule = (made.min(), f"cut-off {made.min():.2f}") if len(made) else None
                charts.append(
                    chart(
                        f"{title}: how sure", "probability of the best candidate", "rows", series[not len(left) :], rule
                    )
                )
    return charts


def risk(run: Run) -> list[Chart]:
    if "mix" not in run.artifacts or "risk" not in run.artifacts["mix"].tables:
        return []
    curve, gamma = run.artifacts["mix"].tables["risk"], run.artifacts["mix"].summary["gamma"]
    series = Series("held-out rows", "new", curve["gamma"].to_numpy(), curve["risk"].to_numpy(), "line")
    rule = (gamma, f"γ = {gamma:.2f}") if isinstance(gamma, float) else None
    return [
        chart(
            "Error of the pseudo-labels",
            "γ: 0 is the labels alone, 1 the features alone",
            "mean square",
            [series],
            rule,
        )
    ]


def swaps(run: Run) -> list[Chart]:
    columns = run.source.options.swap_columns
    if not columns or not len(run.source):
        return []
    given, repaired = (Cells.read(batch.table, columns).numbers for batch in (run.source, run.before("match")))
    if not has_all(given).any():
        return []
    moved = _has_status(run, "unscramble", "swaps", unscramble.UNSCRAMBLED)
    doubtful = _has_status(run, "unscramble", "swaps", unscramble.AMBIGUOUS, unscramble.SUSPECT)
    if "unscramble" not in run.artifacts:
        moved[suspects(run, "scrambled")] = True
    one, other = np.sort(np.argsort(-(given[moved] != repaired[moved]).sum(axis=0), kind="stable")[:2])
    series = [
        _dots("kept", "plain", given[:, one], given[:, other], ~moved & ~doubtful),
        _dots("in doubt", "new", given[:, one], given[:, other], doubtful),
        _dots("scrambled", "bad", given[:, one], given[:, other], moved),
        _dots("put back", "good", repaired[:, one], repaired[:, other], moved & ("unscramble" in run.artifacts)),
    ]
    return [chart("Swapped rows", columns[one], columns[other], series)]


def trend(history: pd.DataFrame) -> list[Chart]:
    age = np.arange(1.0 - len(history), 1)
    faults = [fault for fault in FAULTS if fault != "invalid"]  # the history keeps no share of those
    shares = (100 * history[f"{fault}_share"].to_numpy(float, na_value=np.nan) for fault in faults)
    series = [
        Series(fault, colour, age, share, "line")
        for fault, colour, share in zip(faults, _FAULT_COLOURS, shares, strict=True)
    ]
    drawn = chart("Faults in past runs", "runs, up to this one at 0", "% of rows", series)
    return [drawn] if len(history) > 1 and drawn.paths else []


def _has_status(run: Run, stage: str, table: str, *statuses: int) -> Bools:
    if stage not in run.artifacts:
        return np.zeros(len(run.source), bool)
    return np.isin(run.artifacts[stage].tables[table]["status"], statuses)


def _dots(name: str, colour: Colour, x: Floats, y: Floats, rows: Bools) -> Series:
    return Series(name, colour, x[rows], y[rows])


def _best_feature(features: Floats, label: Floats, corresponding: int | None) -> int:
    if corresponding is not None:
        return corresponding
    both = completed(np.column_stack([features, label])[:: max(1, len(label) // 5000)])
    both -= both.mean(axis=0)
    return int((np.abs(both[:, -1] @ both[:, :-1]) / (np.linalg.norm(both[:, :-1], axis=0) + 1e-300)).argmax())
