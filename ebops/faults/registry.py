"""Every fault that ebops knows, in the order in which they are tested."""

from ebops.batch.batch import Batch
from ebops.detection.alarms import Budget
from ebops.errors import StorageError
from ebops.faults.base import Fault, Repair
from ebops.faults.inconsistent.fault import Inconsistent
from ebops.faults.invalid.fault import Invalid
from ebops.faults.own_suite import OwnSuite
from ebops.faults.scrambled.fault import Scrambled
from ebops.faults.shuffled.fault import Shuffled
from ebops.faults.unlabeled.fault import Unlabeled
from ebops.options import Options

FAULTS: list[Fault] = []


def register(*faults: Fault) -> None:
    """Add faults, each after those that it `needs`."""
    for fault in faults:
        if any(other.name == fault.name for other in FAULTS):
            raise ValueError(f"There is a fault named {fault.name!r} already.")
        FAULTS.append(fault)


register(Unlabeled(), Shuffled(), Scrambled(), Inconsistent(), Invalid(), OwnSuite())


def named(name: str) -> Fault:
    for fault in FAULTS:
        if fault.name == name:
            return fault
    raise StorageError(f"This ebops knows no fault named {name!r}. Use the version that gave that verdict.")


def sought(options: Options) -> list[Fault]:
    return [fault for fault in FAULTS if fault.applies(options)]


def gravest_first() -> list[Fault]:
    return sorted(FAULTS, key=lambda fault: fault.place_in_report)


def repairs() -> list[Repair]:
    """Those of the gravest faults first."""
    return [fault.repair for fault in gravest_first() if fault.repair]


def estimated() -> list[Fault]:
    """Those that only an estimate mends."""
    return [fault for fault in FAULTS if fault.repair and not fault.repair.moves_values]


def estimating() -> list[str]:
    """The `stage`s of the change log whose cells are estimates, and not values that moved."""
    return [repair.decisions.logged_as for repair in repairs() if not repair.moves_values]


def alarm_for(batch: Batch) -> Budget:
    """Each fault's part of `false_alarm_rate`, which nothing else reads.

    It goes by the user's own options, so a test gets the same part in a gate, in a stage and in an expectation.
    """
    options = batch.asked or batch.options
    return Budget(options.false_alarm_rate).per(max(1, sum(not fault.is_exact for fault in sought(options))))
