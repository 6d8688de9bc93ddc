"""Read the files, call the API, write the outputs."""

import json
import logging
from argparse import Namespace
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from upath import UPath

from ebops import api
from ebops.cli.advice import ADVICE
from ebops.cli.file_names import LOST, OUTPUTS, numbering, split_name
from ebops.cli.printing import print_result
from ebops.cli.progress import progress
from ebops.cli.proposals import Ticks, fingerprints_of, to_tick
from ebops.errors import InputError
from ebops.options import Options
from ebops.pipeline.lost_values import lost_values
from ebops.pipeline.outcome import reasons_to_hold_back
from ebops.pipeline.proposals import with_every_proposal
from ebops.results import CheckResult, Result
from ebops.storage.files.spelling import Spelling
from ebops.storage.files.tables import FileTable, Reading, kind_of, read_file
from ebops.storage.files.writing import FileOutput
from ebops.storage.paths import exists, is_local, require_apart, write_bytes

_LOG = logging.getLogger(__name__)
_INPUTS = ("table", "labels", "reference")


def run_command(arguments: Namespace) -> int:
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    settings = {name: given[name] for name in Options.__struct_fields__ if name in given}
    options, paths = Options.of(**settings), _checked_paths(given)
    spelling = Spelling(arguments.decimal, arguments.missing, arguments.date_format)
    reading = Reading(spelling, arguments.delimiter, arguments.encoding, arguments.sheet)
    if arguments.command == "fill" and not options.label_columns:
        raise InputError("fill needs --label-columns.")
    with progress(f"Reading {paths['table'].name}"):
        files = {name: read_file(paths[name], options, reading) for name in _INPUTS if name in paths}
        ticks = Ticks.read(paths["accept"]) if "accept" in paths else None
        frames = {name: file.frame for name, file in files.items()}
        _LOG.info("Examining %s rows", f"{len(frames['table']):,}")
        advise = ADVICE.get(arguments.command)
        advice = advise(frames, settings, given) if advise else None
        if advice is None:
            forced = {"force": True} if given.get("force") else {}
            result = _warned(getattr(api, arguments.command)(**frames, **settings, **forced), files)
            if {"accept", "proposals"} & set(paths):
                result = _settled(result, ticks, files, paths, options)
            _LOG.info("Writing")
            if "output" in paths and result.summary.get("lost_values"):
                paths[LOST] = _write_lost(result, files["table"], paths, options)
            _write(result, files, paths, options)
    if advice is not None:
        print(advice)
        return 0
    reasons = reasons_to_hold_back(result.summary) if arguments.command == "repair" else []
    if arguments.json:
        print(json.dumps(result.summary, indent=2, ensure_ascii=False))
    else:
        print_result(result, given, paths, reasons)
    return int(not result.ok if isinstance(result, CheckResult) else bool(reasons))


def _checked_paths(given: Mapping[str, Any]) -> dict[str, UPath]:
    """Refuse, before any work, an output that can't be written or that would replace another file of this run."""
    paths = {}
    for name in (name for name in (*_INPUTS, "accept", *OUTPUTS) if name in given):
        try:
            paths[name] = path = UPath(given[name])
            path.fs.invalidate_cache()
        except (ImportError, ValueError) as error:
            raise InputError(f"{given[name]} can't be reached: {error}") from None
    for name in (name for name in OUTPUTS if name in paths):
        path = paths[name]
        require_apart({f"--{name}": path}, {f"the {other}": paths[other] for other in paths if other != name})
        if is_local(path) and not path.parent.is_dir():
            raise InputError(f"--{name}: there is no folder {path.parent}.")
        if name != "report":
            kind_of(path)
    return paths


def _warned(result: Any, files: Mapping[str, FileTable]) -> Any:
    """The result with the warnings from reading its files, in its summary and its report."""
    notes = tuple(note for file in files.values() for note in file.warnings)
    summary = result.summary | {"warnings": [*notes, *result.summary["warnings"]]}
    return replace(result, summary=summary, _run=replace(result._run, warnings=notes))


def _settled(
    result: Result, ticks: Ticks | None, files: Mapping[str, FileTable], paths: Mapping[str, UPath], options: Options
) -> Result:
    """The result with the ticked proposals made. All of its proposals are written, if they were asked for."""
    fingerprints = fingerprints_of(result, files)
    accepted = ticks.groups(fingerprints) if ticks else []
    if "proposals" in paths:
        before, after = (
            FileOutput.repaired(table, files["table"], files.get("labels"))
            for table in (result.table, with_every_proposal(result._run).as_given())
        )
        sheet = to_tick(_as_spelled(result.proposals, before, after, options), fingerprints, accepted)
        FileOutput(sheet, files["table"], None, {}).write(paths["proposals"])
    return result.accept(accepted)


def _write(
    result: Result | CheckResult, files: Mapping[str, FileTable], paths: Mapping[str, UPath], options: Options
) -> None:
    table, labels = files["table"], files.get("labels")
    if isinstance(result, Result) and {"output", "changes"} & set(paths):
        repaired = FileOutput.repaired(result.table, table, labels)
        if "output" in paths:
            repaired.write(paths["output"])
        if "changes" in paths:
            log = _as_spelled(result.changes, FileOutput.as_read(table), repaired, options)
            FileOutput(log, table, None, {}).write(paths["changes"])
    if isinstance(result, Result) and "leftover" in paths:
        left = result.leftover
        left = left.reset_index(
            drop=set(left.index.names) <= set(left.columns), names=[name or "row_id" for name in left.index.names]
        )
        FileOutput.excerpt(left, labels or table).write(paths["leftover"])
    if "report" in paths:
        write_bytes(result.report(title=paths["table"].name).encode(), paths["report"])


def _write_lost(result: Result, table: FileTable, paths: Mapping[str, UPath], options: Options) -> UPath:
    """The values that the output lacks go beside it, under a name that no file has, for their owner's eyes only."""
    stem, suffix = split_name(paths["output"].name)
    names = (f"{stem}_lost{number}{suffix}" for number in numbering())
    path = next(
        path for path in map(paths["output"].with_name, names) if not exists(path) and path not in paths.values()
    )
    if is_local(path):
        Path(path.path).touch(0o600)
    lost, given = lost_values(result._run), FileOutput.as_read(table)
    spelled = _as_spelled(lost, given, given, options).drop(columns="new_value")
    FileOutput(spelled, table, None, {}).write(path)
    return path


def _as_spelled(log: pd.DataFrame, before: FileOutput, after: FileOutput, options: Options) -> pd.DataFrame:
    """The change log with its values as the tables `before` and `after` spell them."""
    frame, names = after.table.frame, log["column_name"].to_numpy(object)
    ids = frame.set_index(list(options.id_column)).index if options.id_column else frame.index
    rows = ids.to_flat_index().get_indexer(log["row_id"])
    spelled = {}
    for side, file in (("old_value", before), ("new_value", after)):
        cells = spelled[side] = pd.Series(None, log.index, "string")
        for name in set(names) & set(file.frame.columns):
            texts = file.texts(name)
            cells[names == name] = [
                None if texts[row] in (None, "") else str(texts[row]) for row in rows[names == name]
            ]
    if len(options.id_column) > 1:
        spelled["row_id"] = [json.dumps(parts, default=str, ensure_ascii=False) for parts in log["row_id"]]
    return log.assign(**spelled)
