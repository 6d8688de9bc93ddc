"""What a caller knows of a batch from its table's history, and the rows themselves can't show."""

import msgspec


class Background(msgspec.Struct, frozen=True, omit_defaults=True):
    is_sampled: bool = False  # it or its reference, so the number of rows says nothing
    warnings: tuple[str, ...] = ()
    doubt: str = ""  # why it can't be called sound, even if no test objects
    is_unvouched: bool = False  # its reference has partitions that never passed a task, so no value may move by it
    is_accepted: bool = False  # a person said that its faults are expected, so it needs no repair
