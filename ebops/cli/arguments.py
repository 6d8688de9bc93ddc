"""The command line's grammar. It imports no numerics, so that `--help` answers at once."""

import argparse
from collections.abc import Callable
from typing import Any

_COMMANDS = {
    "check": (
        "look for unlabeled, shuffled and scrambled rows",
        "readings.csv --feature-columns sensor --label-columns lab",
    ),
    "link": (
        "put labels on the rows that they belong to",
        "readings.csv --feature-columns s1,s2 --label-columns l1,l2 --output fixed.csv",
    ),
    "fill": (
        "give empty label cells a marked pseudo-label",
        "readings.csv --feature-columns sensor --label-columns lab --output filled.csv",
    ),
    "unscramble": ("move values back to their own columns", "sites.csv --swap-columns lat,lon --output fixed.csv"),
    "repair": (
        "check, then unscramble, link and fill",
        "readings.csv --feature-columns s1,s2 --label-columns l1,l2 --output fixed.csv",
    ),
}
_EXITS = "Exits 0 when all is well, 1 when check finds a fault or can't test, and 2 on bad input."


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _matrix(text: str) -> list[list[float]]:
    return [[float(cell) for cell in row.split(",")] for row in text.split(";")]


def _gamma(text: str) -> float | str:
    return text if text == "paper" else float(text)


_ALL, _PAIRS, _SWAPS = tuple(_COMMANDS), ("check", "link", "fill", "repair"), ("check", "unscramble", "repair")
_CHECKS, _TWO_TABLES = ("check", "repair"), ("link", "fill", "repair")
# The option, the commands that take it, its type, a word for its value, and its help.
OPTIONS: tuple[tuple[str, tuple[str, ...], Callable[[str], Any], str, str], ...] = (
    ("feature_columns", _PAIRS, _names, "A,B", "the noisy measurements"),
    ("label_columns", _PAIRS, _names, "A,B", "the labels"),
    ("swap_columns", _SWAPS, _names, "A,B", "columns whose values may sit in each other's place"),
    ("ordered", _SWAPS, _names, "LOW,HIGH", "swap columns that never fall from one to the next"),
    (
        "permutations",
        _SWAPS,
        lambda text: [_names(part) for part in text.split(";")],
        "'B,A;...'",
        "the scrambles to consider (all)",
    ),
    ("id_column", _ALL, _names, "A", "what identifies a row (its line in the file)"),
    ("label_id_column", _TWO_TABLES, _names, "A", "the same for --labels"),
    ("group_by", _ALL, _names, "A,B", "columns whose groups are modelled apart"),
    ("carry_columns", ("link", "repair"), _names, "A,B", "columns that move with the label"),
    (
        "context_columns",
        ("check", "fill", "unscramble", "repair"),
        _names,
        "A,B",
        "columns that say what to expect in a row",
    ),
    ("order_by", ("check", "link", "repair"), str, "A", "the column that orders the rows, for shifts and drift"),
    ("error_columns", _PAIRS, _names, "A,B", "each feature's standard error"),
    ("exposure_column", _PAIRS, str, "A", "each count's exposure"),
    ("noise_covariance", _PAIRS, _matrix, "'1,0;0,1'", "K, row by row, if it is known"),
    ("model", _PAIRS, str, "NAME", "gaussian, poisson or geometric (gaussian)"),
    ("poisson_scale", _PAIRS, float, "X", "a, in a count's mean of a × label + λ (1)"),
    ("poisson_background", _PAIRS, float, "X", "λ (0)"),
    ("overlap", ("link", "repair"), float, "SHARE", "of the smaller of two tables that has a partner (learnt)"),
    ("gamma", _TWO_TABLES, _gamma, "X", "the weight of the estimate from the features, or 'paper' (learnt)"),
    ("level", ("fill", "repair"), float, "P", "of the pseudo-labels' intervals (0.9)"),
    ("max_error_rate", ("link", "unscramble", "repair"), float, "SHARE", "the budget for wrong changes (0.01)"),
    ("false_alarm_rate", _CHECKS, float, "P", "of each test (0.001)"),
    ("max_unlabeled", _CHECKS, float, "SHARE", "of rows that may lack a label (0)"),
    ("method", _ALL[1:], str, "NAME", "auto, or paper for the published procedure, which never abstains (auto)"),
    ("seed", _ALL, int, "N", "(0)"),
)


def parser() -> argparse.ArgumentParser:
    raw = argparse.RawDescriptionHelpFormatter
    top = argparse.ArgumentParser(
        prog="ebops",
        description="Find and repair shuffled rows, missing labels and scrambled columns.",
        epilog=f"example:\n  ebops unscramble {_COMMANDS['unscramble'][1]}\n\n{_EXITS}",
        formatter_class=raw,
    )
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (purpose, example) in _COMMANDS.items():
        epilog = f"example:\n  ebops {name} {example}\n\n{_EXITS}"
        command = commands.add_parser(
            name, help=purpose, description=f"{purpose.capitalize()}.", epilog=epilog, formatter_class=raw
        )
        command.add_argument("table", help="a CSV, TSV, Parquet or xlsx file; it is never changed")
        for option, takers, kind, value, words in OPTIONS:
            if name in takers:
                command.add_argument(f"--{option.replace('_', '-')}", type=kind, metavar=value, help=words)
        if name == "repair":
            command.add_argument("--force", action="store_true", help="skip the first check")
        _add_files(command, name)
    return top


def _add_files(command: argparse.ArgumentParser, name: str) -> None:
    files = command.add_argument_group("files")
    if name in _TWO_TABLES:
        files.add_argument("--labels", metavar="FILE", help="a second table that holds the labels")
    files.add_argument("--reference", metavar="FILE", help="trusted rows with the table's columns")
    if name != "check":
        files.add_argument("--output", metavar="FILE", help="write the repaired table")
        files.add_argument("--changes", metavar="FILE", help="write the change log")
    if name in ("link", "repair"):
        files.add_argument("--leftover", metavar="FILE", help="write the labels that ended on no row")
    files.add_argument("--report", metavar="FILE", help="write the HTML report")
    files.add_argument("--json", action="store_true", help="print the summary as JSON")
    reading = command.add_argument_group("reading")
    reading.add_argument(
        "--missing", action="append", default=[], metavar="TEXT", help="marks an empty cell; may be repeated"
    )
    reading.add_argument("--decimal", choices=".,", metavar="MARK", help="'.' or ',' (found from the values)")
    reading.add_argument(
        "--delimiter", type=lambda text: text.replace("\\t", "\t")[:1], metavar="MARK", help="(found from the header)"
    )
    reading.add_argument("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y (ISO 8601)")
    reading.add_argument("--encoding", default="utf-8", metavar="NAME", help="(utf-8)")
    reading.add_argument("--sheet", metavar="NAME", help="of an xlsx file (the one with these columns)")
