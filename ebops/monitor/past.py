"""What is known of a source's other partitions: which passed, and which must stay out of a reference."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from ebops.formats.ledger import Decision, Ledger
from ebops.monitor.standings import Standing, fresh_start, has_passed, standings
from ebops.storage.warehouses.partitions import Partition, partition_key


@dataclass(frozen=True)
class Past:
    passed: Sequence[Partition]  # the last checked first
    barred: Sequence[Partition]
    trusted: Collection[str]  # the keys of those that passed against a reference, or that a person vouched for
    restart: Decision | None = None  # nothing before it counts

    @classmethod
    def of(
        cls, ledger: Ledger, like: Partition, start: datetime, passed: Sequence[Partition], faulty: Sequence[Partition]
    ) -> "Past":
        """`passed` and `faulty` are the verdicts of all tasks, which the ledger's decisions may overrule."""
        known = [one for one in standings(ledger) if set(one.cell.partition) == set(like)]
        cleared = _by_key(one for one in known if one.status == "accepted" and is_norm(one))
        kept_out = _by_key(one for one in known if one.decision and not is_norm(one))
        barred = {key: one for one in faulty if (key := partition_key(one)) not in cleared} | kept_out
        usable = {partition_key(one): one for one in passed} | cleared
        restart = fresh_start(ledger, start)
        trusted = _by_key(one for one in known if is_trusted(one, restart))
        return cls([one for key, one in usable.items() if key not in barred], list(barred.values()), trusted, restart)

    @classmethod
    def in_ledger(cls, ledger: Ledger, like: Partition, start: datetime) -> "Past":
        cells = [cell for cell in reversed(ledger.cells) if set(cell.partition) == set(like)]
        passed = [cell.partition for cell in cells if has_passed(cell)]
        faulty = [cell.partition for cell in cells if cell.verdict in ("faulty", "repaired")]
        return cls.of(ledger, like, start, passed, faulty)


def is_norm(standing: Standing) -> bool:
    """Whether later batches may be judged by it. A batch that was accepted by itself is an exception, and no norm."""
    is_meant = standing.decision is not None and standing.decision.action != "accept"
    return (has_passed(standing.cell) and standing.decision is None) or (standing.status == "accepted" and is_meant)


def is_trusted(standing: Standing, restart: Decision | None) -> bool:
    """One that passed alone may have a fault that only others can show."""
    is_vouched_for = restart is not None and restart.subject == standing.cell.label
    return is_vouched_for or (is_norm(standing) and standing.cell.had_reference and not standing.cell.signs)


def _by_key(known: Iterable[Standing]) -> dict[str, Partition]:
    return {partition_key(one.cell.partition): one.cell.partition for one in known}
