"""The file of proposals that a person ticks in a spreadsheet.

A spreadsheet rewrites numbers, dates and ids when it saves, so none of those is read back. A line names its proposal by
a fingerprint of the input and of the proposal's cells, which also shows when a file belongs to another run.
"""

import codecs
import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ebops.columns.kinds import spell_levels
from ebops.errors import InputError
from ebops.options import Options
from ebops.results import Result
from ebops.storage.files.spelling import Spelling
from ebops.storage.files.tables import FileTable, Reading, read_file
from ebops.storage.paths import AnyPath, read_bytes

TICK = "x"
# Spreadsheets spell a check box's TRUE and FALSE in their own language.
_YES = {TICK, "yes", "y", "ok", "1", "1.0", "✓", "✔", "☑", "true", "wahr", "vrai", "vero", "verdadero", "verdadeiro"}
_BLANK = {"", "0", "0.0", "☐", "false", "falsch", "faux", "falso"}
_NO = {"no", "n"}
_READ_COLUMNS = ("accept", "change_group", "fingerprint")
_FINGERPRINT_BYTES = 6


@dataclass(frozen=True, eq=False)
class Ticks:
    """The lines of a file of proposals, indexed by their numbers."""

    path: AnyPath
    lines: pd.DataFrame

    @classmethod
    def read(cls, path: AnyPath) -> "Ticks":
        reading = Reading(Spelling("."), encoding=_encoding_of(path))
        frame = read_file(path, Options.of(label_id_column=_READ_COLUMNS), reading).frame
        if missing := [name for name in _READ_COLUMNS if name not in frame.columns]:
            raise InputError(f"{path} has no column {missing[0]!r}. --accept takes a file that --proposals wrote.")
        lines = frame[list(_READ_COLUMNS)].astype("string").fillna("")
        lines = lines.assign(**{name: lines[name].str.strip().str.casefold() for name in _READ_COLUMNS})
        for line, mark in lines["accept"][~lines["accept"].isin(_YES | _BLANK | _NO)].items():
            raise InputError(f"Line {line} of {path} has {mark!r} under accept. Write {TICK}, or leave it empty.")
        return cls(path, lines)

    def groups(self, fingerprints: pd.Series) -> list[int]:
        """The groups with a tick on any line. `fingerprints` are those of this run, by `change_group`."""
        lines = self.lines
        group = lines["fingerprint"].map(pd.Series(fingerprints.index, fingerprints.to_numpy()))
        for line in lines.index[group.isna()]:
            raise InputError(
                f"Line {line} of {self.path} is no proposal of this run. The file was made from another input or with "
                "other options. Give the same ones, or write it again with --proposals."
            )
        numbers = pd.to_numeric(lines["change_group"].str.replace(r"[.,]0{1,2}$|\D", "", regex=True), errors="coerce")
        for line in lines.index[numbers.to_numpy(float, na_value=np.nan) != group.to_numpy(float)]:
            raise InputError(
                f"Line {line} of {self.path} has the fingerprint of another change_group. Were only some columns "
                "sorted? Write the file again with --proposals."
            )
        ticked = group[lines["accept"].isin(_YES)]
        for line, number in group[lines["accept"].isin(_NO) & group.isin(ticked)].items():
            raise InputError(
                f"Line {line} of {self.path} says no to change_group {number}, and another line ticks it. "
                "A group is accepted whole or not at all."
            )
        return sorted(set(ticked.astype(int)))


def fingerprints_of(result: Result, files: Mapping[str, FileTable]) -> pd.Series:
    """A word for each `change_group` of the proposals. Its first letter keeps it from being taken for a number."""
    inputs = hashlib.sha256()
    for column in (column for file in files.values() for _, column in file.frame.items()):
        codes, levels = spell_levels(column)
        inputs.update(codes.astype("<i8").tobytes() + repr(levels.tolist()).encode())
    proposals, digests = result.proposals, dict[int, "hashlib.blake2b"]()
    for group, *cell in proposals[["change_group", "row_id", "column_name", "new_value"]].itertuples(index=False):
        if group not in digests:
            digests[group] = hashlib.blake2b(inputs.digest(), digest_size=_FINGERPRINT_BYTES)
        digests[group].update(repr(list(map(str, cell))).encode())
    return pd.Series({group: f"p{digest.hexdigest()}" for group, digest in digests.items()}, dtype=object)


def to_tick(proposals: pd.DataFrame, fingerprints: pd.Series, accepted: Iterable[int]) -> pd.DataFrame:
    """The proposals with `accept` first. Those `accepted` are ticked already, so one file holds every decision."""
    groups = proposals["change_group"]
    sheet = proposals.assign(probability=proposals["probability"].round(3), fingerprint=groups.map(fingerprints))
    sheet.insert(0, "accept", pd.Series(TICK, sheet.index, "string").where(groups.isin(list(accepted))))
    return sheet


def _encoding_of(path: AnyPath) -> str:
    """A spreadsheet saves in an encoding of its own choice. What is read back is the same in any one-byte encoding."""
    try:
        content = read_bytes(path)
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror or 'there is no such file'}.") from None
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    return "utf-8" if content.decode(errors="replace").encode() == content else "latin-1"
