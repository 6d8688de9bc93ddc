"""The ways to say "this is expected". Only a person's request leads here, never a check."""

import uuid
from datetime import UTC, datetime
from typing import get_args

from msgspec.structs import replace

from ebops.errors import InputError, suggestion
from ebops.formats.ledger import Action, Decision, Ledger, Signature
from ebops.monitor.ledgers import Ledgers
from ebops.monitor.standings import in_force

MOST_CHARACTERS = 1000  # of a reason, a name or a rule


def decide(
    ledgers: Ledgers, table: str, action: Action, subject: str, *, who: str, why: str, seen_at: datetime | None = None
) -> Decision:
    """`subject` is a partition's label, or the name of the rule to retire. A repeated request changes nothing.

    `seen_at` is when the person looked. A fault that was found since is not theirs to accept yet.
    """
    if action not in get_args(Action):
        raise InputError(f"The action must be 'accept', 'retire' or 'restart', not {action!r}.")
    made = _signed(who, why)

    def add(ledger: Ledger) -> Ledger:
        new = _decision(ledger, action, subject, made)
        if seen_at and any(cell.label == subject and cell.signs and cell.checked_at > seen_at for cell in ledger.cells):
            raise InputError(f"{subject} was checked again in the meantime. Look at its verdict, and decide then.")
        if any(set(new.signs) <= set(one.signs) for one in _like(ledger, action, subject)):
            return ledger
        return replace(ledger, decisions=(*ledger.decisions, new))

    return _like(ledgers.update(table, add), action, subject)[-1]


def take_back(ledgers: Ledgers, table: str, action: Action, subject: str, *, who: str, why: str) -> Decision:
    """The decision stays on record, with who took it back. A repeated request changes nothing."""
    signature = _signed(who, why)

    def alike(ledger: Ledger) -> list[Decision]:
        return [one for one in ledger.decisions if (one.action, one.subject) == (action, subject)]

    def withdraw(ledger: Ledger) -> Ledger:
        if not alike(ledger):
            raise InputError(f"There is no decision to {action} {subject!r} for {table!r}, so none can be taken back.")
        standing = _like(ledger, action, subject)
        decisions = (replace(one, taken_back=signature) if one in standing else one for one in ledger.decisions)
        return replace(ledger, decisions=tuple(decisions))

    return alike(ledgers.update(table, withdraw))[-1]


def in_words(decision: Decision) -> str:
    """Such as "ada accepted 2026-01-04 on 2026-01-06: a stocktake"."""
    done = {"accept": "accepted", "retire": "retired the rule", "restart": "started the history afresh from"}
    made, back = decision.made, decision.taken_back
    words = f"{made.who} {done[decision.action]} {decision.subject} on {made.when:%Y-%m-%d}: {made.why}"
    return words + (f" ({back.who} took that back on {back.when:%Y-%m-%d}: {back.why})" if back else "")


def _like(ledger: Ledger, action: Action, subject: str) -> list[Decision]:
    return [one for one in in_force(ledger) if (one.action, one.subject) == (action, subject)]


def _signed(who: str, why: str) -> Signature:
    for name, text in (("who decided", who), ("why", why)):
        if not isinstance(text, str) or not 0 < len(text.strip()) <= MOST_CHARACTERS:
            raise InputError(f"Say {name}, in at most {MOST_CHARACTERS:,} characters. It stays on record.")
    return Signature(who.strip(), datetime.now(UTC), why.strip())


def _decision(ledger: Ledger, action: Action, subject: str, made: Signature) -> Decision:
    if not ledger.cells:
        raise InputError(f"This DAG has checked no table {ledger.table!r}. Name it as the overview does.")
    new = Decision(uuid.uuid4().hex[:12], action, subject, made)
    if action == "retire":
        broken = {rule for cell in ledger.cells for sign in cell.signs for rule in sign.rules}
        if subject not in broken:
            raise InputError(
                f"No batch of {ledger.table!r} has broken a rule {subject!r}.{suggestion(subject, broken)}"
            )
        return new
    if not (cells := [cell for cell in ledger.cells if cell.label == subject]):
        raise InputError(
            f"No partition {subject!r} of {ledger.table!r} has been checked. The latest is {ledger.cells[-1].label!r}."
        )
    signs = tuple(dict.fromkeys(sign for cell in cells for sign in cell.signs))
    if action == "accept" and not signs:
        raise InputError(f"{ledger.table}, {subject} has no fault to accept.")
    return replace(new, signs=signs, start=cells[0].start)
