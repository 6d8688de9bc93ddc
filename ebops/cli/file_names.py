"""The files that a command writes, and the names of those that it chooses itself."""

from collections.abc import Iterator
from itertools import count
from pathlib import PurePath

OUTPUTS = ("output", "changes", "proposals", "leftover", "report")
LOST = "lost values"


def split_name(name: str) -> tuple[str, str]:
    """`sales.2024.csv.gz` is `sales.2024` and `.csv.gz`."""
    stem = PurePath(name.removesuffix(".gz")).stem
    return stem, name.removeprefix(stem)


def numbering() -> Iterator[str]:
    """What follows a name until it is free."""
    return (f"_{number}" * (number > 1) for number in count(1))
