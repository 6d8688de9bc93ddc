"""Read the files, call the API, write the outputs."""

import json
import logging
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from rich.console import Console
from rich.markup import escape
from upath import UPath

from ebops import api
from ebops.cli.arguments import OPTIONS
from ebops.errors import InputError
from ebops.options import Options
from ebops.report import words
from ebops.results import CheckResult, Result
from ebops.storage.files.spelling import Cell, Spelling
from ebops.storage.files.tables import FileTable, Reading, read_file, require_known_kind, write_bytes

_INPUTS = ("table", "labels", "reference")
_OUTPUTS = ("output", "changes", "leftover", "report")


def run_command(arguments: Namespace) -> int:
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    settings = {name: given[name] for name, *_ in OPTIONS if name in given}
    options, paths = Options.of(**settings), _checked_paths(given)
    spelling = Spelling(arguments.decimal, arguments.missing, arguments.date_format)
    reading = Reading(spelling, arguments.delimiter, arguments.encoding, arguments.sheet)
    needed = {"link": "feature_columns", "fill": "feature_columns", "unscramble": "swap_columns"}.get(arguments.command)
    if needed and needed not in settings:
        raise InputError(f"{arguments.command} needs --{needed.replace('_', '-')}.")
    with _progress():
        files = {name: read_file(paths[name], options, reading) for name in _INPUTS if name in paths}
        frames = {name: file.frame for name, file in files.items()}
        result = getattr(api, arguments.command)(
            **frames, **settings, **({"force": True} if given.get("force") else {})
        )
        _write(result, files, paths)
    summary = result.summary | {"warnings": result.summary["warnings"] + list(_oddities(files["table"], options))}
    if arguments.json:
        print(json.dumps(summary, indent=2, ensure_ascii=False))
    else:
        lines = [*words.details(summary), *((f"Wrote {name}", str(paths[name])) for name in _OUTPUTS if name in paths)]
        if isinstance(result, Result) and "output" not in paths:
            lines.append(("Note", "Give --output to save the repaired table."))
        width = max((len(heading) for heading, _ in lines), default=0)
        print(words.verdict(summary)[0], *(f"  {heading:<{width}}  {line}" for heading, line in lines), sep="\n")
    return int(isinstance(result, CheckResult) and not result.ok)


def _checked_paths(given: dict[str, str]) -> dict[str, UPath]:
    """Refuse, before any work, an output that can't be written or that would replace another file of this run."""
    paths = {name: Path(given[name]) for name in (*_INPUTS, *_OUTPUTS) if name in given}
    for name in set(_OUTPUTS) & set(paths):
        path = paths[name]
        for other in set(paths) - {name}:
            if path.resolve() == paths[other].resolve() or (
                path.exists() and paths[other].exists() and path.samefile(paths[other])
            ):
                raise InputError(f"--{name} is the same file as the {other}, which ebops won't overwrite.")
        if not path.parent.is_dir():
            raise InputError(f"--{name}: there is no folder {path.parent}.")
        if name != "report":
            require_known_kind(UPath(path))
    return {name: UPath(path) for name, path in paths.items()}


def _write(result: Result | CheckResult, files: dict[str, FileTable], paths: dict[str, UPath]) -> None:
    table = files["table"].joined_with(files.get("labels"))
    if isinstance(result, Result):
        if "output" in paths:
            table.write(result.table, paths["output"])
        if "changes" in paths:
            log = result.changes
            cells = {
                side: [table.as_text(*cell) for cell in zip(log["column_name"], log[side], strict=True)]
                for side in ("old_value", "new_value")
            }
            ids = [
                getattr(row, "original", row) if not isinstance(row, tuple) else json.dumps(row, default=str)
                for row in log["row_id"]
            ]
            table.write(log.assign(row_id=ids, **cells), paths["changes"], like_input=False)
        if "leftover" in paths:
            left = result.leftover
            left = left.reset_index(
                drop=set(left.index.names) <= set(left.columns), names=[name or "row_id" for name in left.index.names]
            )
            table.write(left, paths["leftover"], like_input=False)
    if "report" in paths:
        write_bytes(result.report(title=paths["table"].name).encode(), paths["report"])


def _oddities(file: FileTable, options: Options) -> Iterator[str]:
    """Warnings of a line of totals, and of values such as −200 that stand for "missing". Both are taken for data."""
    for name in dict.fromkeys((*options.feature_columns, *options.label_columns, *options.swap_columns)):
        column = file.frame.get(name, pd.Series()).dropna()
        if len(column) and isinstance(column.iloc[0], Cell):
            if len(column) > 5 and column.iloc[-1] and np.isclose(2 * column.iloc[-1], column.sum(), rtol=1e-3):
                yield f"Line {column.index[-1]} holds the total of {name!r}. If it is no row of data, delete it."
            values, counts = np.unique(column.to_numpy(float), return_counts=True)
            for end, inner in ((0, values[1:]), (-1, values[:-1])) if len(values) > 10 else ():
                if (
                    counts[end] >= 3
                    and np.abs(inner - values[end]).min() > 20 * np.median(np.diff(inner)) + inner.std() / 4
                ):
                    value = f"{values[end]:g}"
                    yield (
                        f"Column {name!r} holds {value} in {counts[end]:,} rows, far from the rest. "
                        f"If it marks an empty cell, give --missing={value}."
                    )


@contextmanager
def _progress() -> Iterator[None]:
    """On a terminal, a spinner with the stages' own log messages."""
    logger, level = logging.getLogger("ebops"), logging.getLogger("ebops").level
    with Console(stderr=True).status("Reading") as status:

        class Spinner(logging.Handler):
            def emit(self, record: logging.LogRecord) -> None:
                status.update(escape(record.getMessage()))

        logger.addHandler(handler := Spinner())
        logger.setLevel(logging.INFO)
        try:
            yield
        finally:
            logger.removeHandler(handler)
            logger.setLevel(level)
