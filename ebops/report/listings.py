"""The report's lists. One that is cut short carries the whole of itself as a file to download."""

import base64
import csv
import io
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from ebops.batch.changes import ACCEPTED
from ebops.batch.run import Run
from ebops.columns.cells import defused
from ebops.columns.names import probability_of
from ebops.columns.numbers import as_floats
from ebops.drawing.places import Places
from ebops.faults import registry
from ebops.numerics.arrays import Bools, Ints
from ebops.pipeline.tally import doubtful_rows
from ebops.report.sightings import Sighting
from ebops.wording import counted, natural_order, percent, spelt

_SHOWN_LINES = 100
_MOST_COLUMNS = 8
_MOST_PLAIN_LINES = 10_000  # a longer file is zipped
_MOST_LINES = 200_000  # a longer one would make the page too large to open
_CHANCE = "probability"
_OWN_COLUMNS, _CONTEXT_COLUMNS = 4, 3  # beside a row in doubt, for each fault


@dataclass(frozen=True)
class Listing:
    name: str  # of its anchor and its file
    title: str
    note: str
    total: int
    header: list[str]
    rows: list[list[str]]
    file_name: str = ""
    address: str = ""  # a data: URL

    @classmethod
    def of(cls, name: str, title: str, note: str, lines: Ints, part: Callable[[Ints], pd.DataFrame]) -> "Listing":
        """`part` makes the table of some of the `lines`, so that those which are in no file cost nothing."""
        frame = part(lines if len(lines) <= _MOST_LINES else lines[:_SHOWN_LINES])
        shown = [
            map(percent if _is_chance(column, cells) else spelt, cells[:_SHOWN_LINES].tolist())
            for column, cells in frame.items()
        ]
        file = _download(name, frame) if _SHOWN_LINES < len(lines) <= _MOST_LINES else ("", "")
        rows = [list(row) for row in zip(*shown, strict=True)]
        return cls(name, title, note, len(lines), list(map(str, frame.columns)), rows, *file)


def _is_chance(column: object, cells: pd.Series) -> bool:
    return column == _CHANCE and cells.dtype == float and not (cells.abs() > 1.001).any()


def listings_of(
    run: Run, places: Places, sightings: list[Sighting], logs: Mapping[str, pd.DataFrame], leftover: pd.DataFrame
) -> list[Listing]:
    """`logs` holds the "changes" and the "proposals"."""
    lists = [
        _doubts(run, places),
        _proposals(logs["proposals"], places),
        _changes(run, logs["changes"], places),
        _leftover(leftover, places),
        *(_suspects(places, sighting) for sighting in sightings),
        _groups(places, sightings),
    ]
    return [listing for listing in lists if listing.total]


def _with_ids(frame: pd.DataFrame, title: str, ids: pd.Index | pd.Series) -> pd.DataFrame:
    frame = frame.reset_index(drop=True)
    frame.insert(0, title, pd.Series(ids.tolist(), dtype=object), allow_duplicates=True)
    return frame


def _values(table: pd.DataFrame, names: list[str], rows: Ints, places: Places) -> pd.DataFrame:
    wanted = [name for name in dict.fromkeys([places.column, *places.batch.options.group_by, *names]) if name in table]
    return table[[name for name in wanted if name not in places.batch.options.id_column][:_MOST_COLUMNS]].take(rows)


def _doubts(run: Run, places: Places) -> Listing:
    batch, reasons, own, context = run.source, dict[str, Bools](), list[str](), list[str]()
    for repair in registry.repairs():
        reasons |= {words: run.has_status(repair.decisions, status) for status, words in repair.doubts.items()}
    for one, fault in product(run.rounds, registry.FAULTS):
        if fault.repair and one.has_status(fault.repair.decisions, *fault.repair.doubts).any():
            beside = fault.context(one.source)[:_CONTEXT_COLUMNS]
            own += fault.columns(one.source)[: _CONTEXT_COLUMNS if beside else _OWN_COLUMNS]
            context += beside

    def part(rows: Ints) -> pd.DataFrame:
        frame = _values(run.batch.table, own + context, rows, places)
        why = ["; ".join(words for words, holds in reasons.items() if holds[row]) for row in rows]
        frame.insert(0, "why", why, allow_duplicates=True)
        return _with_ids(frame, places.id_title, batch.ids[rows])

    rows = places.by_id[doubtful_rows(run)[places.by_id]]
    return Listing.of("doubts", "Rows in doubt", "With the values that they have in the output.", rows, part)


def _cells(log: pd.DataFrame, places: Places, headings: Mapping[str, str]) -> Callable[[Ints], pd.DataFrame]:
    how = {repair.decisions.logged_as: repair.how for repair in registry.repairs()} | {ACCEPTED: "chosen by a person"}

    def part(lines: Ints) -> pd.DataFrame:
        cells = log.take(lines)
        frame = cells.assign(stage=cells["stage"].map(how))[list(headings)].rename(columns=headings)
        return _with_ids(frame, places.id_title, cells["row_id"])

    return part


def _rows_of(log: pd.DataFrame, places: Places) -> Ints:
    return places.batch.ids.to_flat_index().get_indexer(log["row_id"])


def _by_id(log: pd.DataFrame, places: Places) -> Ints:
    """Each line's rank in the natural order of the ids."""
    return places.by_id.argsort()[_rows_of(log, places)]


def _changes(run: Run, log: pd.DataFrame, places: Places) -> Listing:
    headings = {"column_name": "column", "old_value": "was", "new_value": "now", "stage": "how", _CHANCE: _CHANCE}
    lines = np.argsort(_by_id(log, places), kind="stable")
    # An estimate's probability is that of its class, where the log has that of the move which emptied its cell.
    rows, is_estimate = _rows_of(log, places), log["stage"].isin(registry.estimating()).to_numpy(bool)
    chance = np.where(is_estimate, np.nan, log[_CHANCE])
    for name in (name for name in run.source.label_columns if probability_of(name) in run.batch.table):
        cells = is_estimate & log["column_name"].eq(name).to_numpy(bool)
        chance[cells] = as_floats(run.batch.table[probability_of(name)])[rows[cells]]
    log = log.assign(probability=chance)
    return Listing.of("changes", "Changed cells", "", lines, _cells(log, places, headings))


def _proposals(log: pd.DataFrame, places: Places) -> Listing:
    headings = {"change_group": "group", "column_name": "column", "old_value": "now", "new_value": "proposed"}
    groups = counted(log["change_group"].nunique(), "proposal")
    note = f"{groups} that ebops was not sure enough to make, the likeliest first. A group is accepted whole."
    lines = np.lexsort((_by_id(log, places), log["change_group"]))
    return Listing.of(
        "proposals", "Cells in the proposals", note, lines, _cells(log, places, headings | {_CHANCE: _CHANCE})
    )


def _leftover(labels: pd.DataFrame, places: Places) -> Listing:
    title = "second table's row" if places.batch.is_join else f"came from {places.id_title}"

    def part(lines: Ints) -> pd.DataFrame:
        return _with_ids(labels.take(lines), title, labels.index[lines])

    note = "They are in no row of the output, and are kept here."
    return Listing.of("leftover", "Labels left over", note, natural_order(labels.index), part)


def _suspects(places: Places, sighting: Sighting) -> Listing:
    batch, fault = places.batch, sighting.fault
    names = [*sighting.listed_columns, *fault.context(batch)]

    def part(rows: Ints) -> pd.DataFrame:
        return _with_ids(_values(batch.table, names, rows, places), places.id_title, batch.ids[rows])

    note = "" if fault.is_exact else "The likeliest ones. Some may be sound, and others may be missing."
    title = fault.words.title
    if sighting.is_of_rules:
        title, note = "Rows that break these rules", "A few rows of a sound table may do so too."
    rows = places.by_id[sighting.marks.suspected[places.by_id]]
    return Listing.of(sighting.anchor, fault.words.suspects or title, note, rows, part)


def _groups(places: Places, sightings: list[Sighting]) -> Listing:
    flagged = np.logical_or.reduce([np.zeros(len(places.batch), bool), *(one.marks.rows for one in sightings)])
    groups = places.groups(flagged).rename(columns={"flagged": "rows affected"})
    titles = dict.fromkeys(one.account.title for one in sightings)
    for title in titles if len(titles) > 1 else ():
        rows = np.logical_or.reduce([one.marks.rows for one in sightings if one.account.title == title])
        groups[title.lower()] = places.groups(rows)["flagged"].reindex(groups.index, fill_value=0)
    return Listing.of("groups", "Groups affected", "", np.arange(len(groups)), groups.take)


def _download(name: str, frame: pd.DataFrame) -> tuple[str, str]:
    """The file's name and its address. The byte-order mark tells Excel that it is UTF-8."""
    text, columns = io.StringIO(), ([column, *cells.tolist()] for column, cells in frame.items())
    csv.writer(text).writerows(
        zip(*([defused(spelt(cell, exact=True)) for cell in cells] for cells in columns), strict=True)
    )
    content, kind, suffix = text.getvalue().encode("utf-8-sig", "replace"), "text/csv", "csv"
    if len(frame) > _MOST_PLAIN_LINES:
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            archive.writestr(zipfile.ZipInfo(f"{name}.csv"), content, zipfile.ZIP_DEFLATED)
        content, kind, suffix = packed.getvalue(), "application/zip", "zip"
    return f"{name}.{suffix}", f"data:{kind};base64,{base64.b64encode(content).decode()}"
