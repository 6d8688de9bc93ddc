"""Version 1 of a table's ledger. Never edit a version: add the next."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

LEDGER_VERSION = 1

Verdict = Literal["sound", "faulty", "repaired", "empty", "untested"]
Action = Literal["accept", "retire", "restart"]


class Sign(Struct, frozen=True, omit_defaults=True):
    """What tells one fault from another."""

    fault: str  # a fault's name, or "empty", "undated", "doubt", "error" or "gone"
    columns: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()  # the broken ones, where retiring them would let the batch pass
    detail: str = ""  # a fault's pattern, or an error's cause


class Task(Struct, frozen=True, array_like=True):
    run_id: str
    task_id: str
    map_index: int = -1


class Cell(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """The last verdict on a partition, as the task gave it."""

    label: str  # names the partition, such as "2026-01-04" or "2026-01"
    start: datetime  # of the partition, or else the run's date
    partition: dict[str, Any] = {}  # empty for a whole table
    reader: str  # the task that read the batch. Two that check one partition have a cell each
    verdict: Verdict
    rows: int = 0
    undated: tuple[int, int] | None = None  # the table's rows with no time: at the check before, and at this one
    message: str = ""
    signs: tuple[Sign, ...] = ()  # of what still needs a person
    shares: dict[str, float] = {}  # of the rows, by fault
    had_reference: bool = False
    under: tuple[str, ...] = ()  # the ids of the decisions that the check went by
    checked_at: datetime
    task: Task  # that gave the verdict
    has_report: bool = True


class Signature(Struct, frozen=True):
    who: str
    when: datetime
    why: str


class Decision(Struct, frozen=True, omit_defaults=True):
    id: str
    action: Action
    subject: str  # a partition's label, or a rule's name
    made: Signature
    signs: tuple[Sign, ...] = ()  # that the partition had then. A fault that comes later is not accepted
    start: datetime | None = None  # of the partition
    taken_back: Signature | None = None


class Layout(Struct, frozen=True):
    """What was found out about a table, once."""

    id_column: tuple[str, ...]
    time_column: str | None
    reasons: tuple[str, str]  # for each of the two
    is_by_day: bool = False  # the time column has no clock
    is_final: bool = True  # not while the table is empty, holds one partition, or has had no rows for long


class Ledger(Struct, frozen=True, kw_only=True):
    version: int = LEDGER_VERSION
    table: str
    connection: str = ""  # through which the table is read
    layout: Layout | None = None
    cells: tuple[Cell, ...] = ()  # the oldest partition first
    decisions: tuple[Decision, ...] = ()  # the oldest first
