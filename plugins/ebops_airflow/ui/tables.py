"""How a table stands, as the pages show it."""

from dataclasses import dataclass
from enum import IntEnum

from ebops.formats.ledger import Cell, Ledger
from ebops.monitor.standings import Incident, Standing, in_force, standings

_MILDEST_FIRST = ("sound", "accepted", "repaired", "empty", "untested", "faulty")
_MISHAPS = {"error": "could not be checked", "gone": "table is gone"}


class Need(IntEnum):
    NOW = 0  # its latest verdict is in an incident
    EARLIER = 1
    NONE = 2


@dataclass(frozen=True, eq=False)
class Table:
    dag_id: str
    folder_id: str
    ledger: Ledger
    standings: list[Standing]  # the oldest first
    partitions: dict[str, Standing]  # the worse of those that share a label, the oldest first
    incidents: list[Incident]  # the latest first
    need: Need

    @classmethod
    def of(cls, dag_id: str, folder_id: str, ledger: Ledger) -> "Table":
        every, partitions = standings(ledger), dict[str, Standing]()
        for one in every:
            if (other := partitions.get(one.cell.label)) is None or _badness(one) > _badness(other):
                partitions[one.cell.label] = one
        incidents = list(dict.fromkeys(one.incident for one in reversed(every) if one.incident))
        need = Need.NONE
        if incidents:
            # By start, not label: the sites of one day are all the latest.
            need = Need.NOW if incidents[0].cells[-1].start == every[-1].cell.start else Need.EARLIER
        return cls(dag_id, folder_id, ledger, every, partitions, incidents, need)

    @property
    def name(self) -> str:
        return self.ledger.table

    @property
    def acceptable(self) -> list[str]:
        """The labels of the partitions in an incident, the latest first."""
        return [label for label, one in reversed(self.partitions.items()) if one.incident]

    @property
    def retirable(self) -> list[str]:
        """The rules that its incidents break, those of the latest first."""
        retired = {one.subject for one in in_force(self.ledger) if one.action == "retire"}
        cells = (cell for incident in self.incidents for cell in reversed(incident.cells))
        broken = dict.fromkeys(rule for cell in cells for sign in cell.signs for rule in sign.rules)
        return [rule for rule in broken if rule not in retired]

    def standings_in(self, incident: Incident) -> list[Standing]:
        return [one for one in self.standings if one.incident is incident]


def look(standing: Standing) -> str:
    """The classes that give a cell its sign, and its shape if it is an alarm."""
    return f"{_mishap(standing) or standing.status} alarm" if standing.incident else standing.status


def status_in_words(standing: Standing) -> str:
    if not standing.incident:
        return standing.status
    return f"{_MISHAPS.get(_mishap(standing), standing.status)}, needs someone"


def headline(cell: Cell) -> str:
    return cell.message.strip().partition("\n")[0] or ", ".join(sign.fault for sign in cell.signs)


def particulars(cell: Cell) -> str:
    """What its message says after the headline."""
    return cell.message.strip().partition("\n")[2]


def _mishap(standing: Standing) -> str:
    return next((sign.fault for sign in standing.cell.signs if sign.fault in _MISHAPS), "")


def _badness(standing: Standing) -> tuple[bool, int]:
    return standing.incident is not None, _MILDEST_FIRST.index(standing.status)
