"""What the caller that drew a reference from history knows of it, and the rows themselves can't show."""

import msgspec


class Drawn(msgspec.Struct, frozen=True, omit_defaults=True):
    is_sampled: bool = False  # so the number of rows says nothing
    warnings: tuple[str, ...] = ()
    doubt: str = ""  # why the batch can't be called sound, even if no test objects
