"""Judge a partition's sample by the parts that were drawn for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from ebops.batch.background import Background
from ebops.batch.run import Run
from ebops.faults.search import FEWEST_ROWS
from ebops.monitor.checking import checked, column_sets, has_key
from ebops.monitor.references import Reference
from ebops.monitor.sampling import Sample
from ebops.monitor.stacking import stacked
from ebops.options import Options
from ebops.pipeline.running import summarise
from ebops.wording import counted, listed

_GRAVEST_FIRST = ("faulty", "untestable", "clean")


@dataclass(frozen=True, eq=False)
class Judged:
    run: Run  # on the set of columns that fared worst
    summaries: Sequence[Mapping[str, Any]]  # of every set, that one first
    notes: Sequence[str]
    had_reference: bool

    @property
    def is_faulty(self) -> bool:
        return self.summaries[0]["outcome"] == "faulty"


def judged(sample: Sample, reference: Reference, options: Options, time_column: str | None) -> Judged:
    """A small partition is first tried alone, since other rows would thin its fault. It passes only when pooled."""
    warnings = reference.warnings_on(sample.total)
    alone = _judged(sample.rows, reference, options, time_column, warnings)
    if not time_column or sample.total >= FEWEST_ROWS or not reference.parts or alone.is_faulty:
        return replace(alone, notes=[*alone.notes, *sample.blind_spots])
    rows, reference, labels = _pooled(sample.rows, reference, [time_column, *options.id_column])
    pooled = _judged(rows, reference, options, time_column, warnings)
    note = (
        f"With {counted(sample.total)} it is too small to be tested alone, so it is pooled with "
        f"{counted(len(rows) - sample.total)} of {listed(labels)}."
    )
    return replace(pooled, notes=[*pooled.notes, note])


def judged_with_appended(whole: Judged, appended: Sample | None, reference: Reference, options: Options) -> Judged:
    """A sampled table's new rows get a check of their own, which counts if it alone finds a fault."""
    if (
        appended is None
        or whole.is_faulty
        or not (own := _judged(appended.rows, reference, options, None, ())).is_faulty
    ):
        return whole
    note = f"This report is of the {counted(appended.total)} that were added since the last good state."
    return replace(own, notes=[*own.notes, note, *appended.blind_spots])


def _judged(
    rows: pa.Table, reference: Reference, options: Options, time_column: str | None, warnings: Sequence[str]
) -> Judged:
    if options.id_column and not has_key(rows, options.id_column):
        warnings = [
            *warnings,
            f"The key {listed(options.id_column)} repeats or is empty here, so it is judged as a column.",
        ]
        options = options.but(id_column=())
    trusted, runs, notes = reference.rows, [], reference.notes
    for columns in (sets := column_sets(rows.column_names, options, time_column)):
        known = None if trusted is None else trusted.select(_columns_like(trusted, columns, rows.column_names))
        runs.append(checked(rows.select(columns), options, known, Background(True, tuple(warnings), reference.doubt)))
    ranked = sorted(((run, summarise(run)) for run in runs), key=lambda one: _GRAVEST_FIRST.index(one[1]["outcome"]))
    if len(sets) > 1:
        notes.append(
            f"Its {rows.num_columns:,} columns were checked in {len(sets)} sets of neighbours, so no tie from one set "
            f"to another was. This report is of set {runs.index(ranked[0][0]) + 1}, which fared worst."
        )
    return Judged(ranked[0][0], [summary for _, summary in ranked], notes, trusted is not None)


def _columns_like(reference: pa.Table, wanted: Sequence[str], present: Sequence[str]) -> list[str]:
    """The reference's columns in a set, and those that the table has lost, of which the check warns."""
    return [name for name in reference.column_names if name in wanted or name not in present]


def _pooled(rows: pa.Table, reference: Reference, order: Sequence[str]) -> tuple[pa.Table, Reference, list[str]]:
    """The batch with just enough of the latest earlier rows, so as not to thin a fault. The reference gives them up."""
    taken, parts, labels = list[pa.Table](), list(reference.parts), list[str]()
    while parts and (lacking := FEWEST_ROWS - len(rows) - sum(map(len, taken))) > 0:
        part = parts.pop(0)
        keys = [(name, "descending") for name in order if name in part.sample.rows.column_names]
        latest = part.sample.rows.sort_by(keys) if keys else part.sample.rows
        taken.append(latest.slice(0, lacking))
        labels.append(part.label)
        if len(latest) > lacking:
            parts.insert(0, replace(part, sample=replace(part.sample, rows=latest.slice(lacking))))
    return stacked([rows, *taken], rows.column_names), replace(reference, parts=parts), labels
