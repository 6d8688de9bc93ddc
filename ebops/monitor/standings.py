"""How a table's partitions stand, given what people decided, and which of their faults are one incident.

Nothing here is stored, so a decision that is taken back leaves no trace in a verdict.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from ebops.formats.ledger import Cell, Decision, Ledger, Sign, Verdict
from ebops.options import Options

Status = Verdict | Literal["accepted"]


@dataclass(eq=False, slots=True)
class Incident:
    """One fault, on partitions with no sound one between them."""

    cells: list[Cell] = field(default_factory=list)
    signs: set[Sign] = field(default_factory=set)

    @property
    def since(self) -> str:
        return self.cells[0].label


@dataclass(frozen=True, eq=False, slots=True)
class Standing:
    cell: Cell
    status: Status
    incident: Incident | None = None  # while it needs a person
    decision: Decision | None = None  # that accepts it, or that its check went by and that was taken back


def standings(ledger: Ledger) -> list[Standing]:
    """One for each cell, the oldest first."""
    active = in_force(ledger)
    withdrawn = {decision.id: decision for decision in ledger.decisions if decision.taken_back}
    running, result = dict[str, Incident](), []
    for cell in ledger.cells:
        if cell.signs and (decision := _accepting(cell, active)):
            result.append(Standing(cell, "accepted", decision=decision))
        elif cell.signs:
            incident = running.get(cell.reader)
            if incident is None or not are_among(cell.signs, incident.signs):
                incident = running[cell.reader] = Incident()
            incident.cells.append(cell)
            incident.signs.update(cell.signs)
            result.append(Standing(cell, cell.verdict, incident))
        elif has_passed(cell) and (void := [withdrawn[one] for one in cell.under if one in withdrawn]):
            result.append(Standing(cell, "untested", decision=void[0]))
        else:
            result.append(Standing(cell, cell.verdict))
        if result[-1].status in ("sound", "accepted", "repaired") and result[-1].incident is None:
            running.pop(cell.reader, None)
    return result


def has_passed(cell: Cell) -> bool:
    """Also one that kept its reference's rules, in a table where some other test can never run."""
    return cell.verdict == "sound" or (cell.verdict == "untested" and cell.had_reference)


def in_force(ledger: Ledger) -> list[Decision]:
    return [decision for decision in ledger.decisions if decision.taken_back is None]


def with_retired_rules(options: Options, ledger: Ledger) -> Options:
    retired = [decision.subject for decision in in_force(ledger) if decision.action == "retire"]
    return options.but(ignore_rules=tuple(dict.fromkeys([*options.ignore_rules, *retired])))


def decisions_behind(ledger: Ledger, start: datetime, *, is_whole_table: bool = False) -> tuple[str, ...]:
    """The ids of those that a check of the partition that begins at `start` goes by.

    In a whole table, the rows that were accepted earlier are still there.
    """
    restart, active = fresh_start(ledger, start), in_force(ledger)
    stay = [one for one in active if is_whole_table and one.action == "accept" and one.start and one.start < start]
    return tuple(one.id for one in active if one.action == "retire" or one is restart or one in stay)


def fresh_start(ledger: Ledger, start: datetime) -> Decision | None:
    """The one from which the history of the partition that begins at `start` counts."""
    restarts = [one for one in in_force(ledger) if one.action == "restart" and one.start and one.start <= start]
    return max(restarts, key=lambda one: one.start or start, default=None)


def are_among(signs: Iterable[Sign], known: Collection[Sign]) -> bool:
    """Whether each goes on from a known fault. One fault may go by two names on two days, so its columns count."""
    return all(any(_goes_on(sign, other) for other in known) for sign in signs)


def _goes_on(sign: Sign, known: Sign) -> bool:
    if not sign.columns or not known.columns:
        return (sign.fault, sign.columns) == (known.fault, known.columns)
    is_same_way = not sign.rules or not known.rules or not _laws(sign).isdisjoint(_laws(known))
    return is_same_way and not set(sign.columns).isdisjoint(known.columns)


def _is_covered(sign: Sign, accepted: Sign) -> bool:
    """Stricter than going on, since it lets a batch pass: no other column, and no other kind of rule."""
    is_alike = (sign.fault, sign.detail) == (accepted.fault, accepted.detail)
    return is_alike and set(sign.columns) <= set(accepted.columns) and _laws(sign) <= _laws(accepted)


def _laws(sign: Sign) -> set[str]:
    """Such as "form" or "fullness". Which rules of a law are broken varies with the reference."""
    return {rule.partition("(")[0] for rule in sign.rules}


def _accepting(cell: Cell, active: Sequence[Decision]) -> Decision | None:
    """The latest of the decisions that together account for all of a cell's signs."""
    retired = {one.subject: one for one in active if one.action == "retire" and cell.checked_at < one.made.when}
    used = []
    for sign in cell.signs:
        by = [one for one in active if _reaches(one, cell) and any(_is_covered(sign, known) for known in one.signs)]
        if not by and not (sign.rules and all(rule in retired for rule in sign.rules)):
            return None
        used += by or [retired[rule] for rule in sign.rules]
    return max(used, key=lambda one: one.made.when)


def _reaches(decision: Decision, cell: Cell) -> bool:
    """A fresh start also speaks for the later partitions that had been judged by the old history."""
    if decision.start is None:
        return False
    is_outdated = decision.start < cell.start and cell.checked_at < decision.made.when
    return decision.subject == cell.label or (decision.action == "restart" and is_outdated)
