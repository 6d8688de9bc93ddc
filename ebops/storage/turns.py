"""Writers of one file take turns, on a disk or in an object store.

No lock is common to all stores. So a writer leaves a note and then looks for those of others: of two that come at
once, at least one sees the other, and steps back.
"""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_random

from ebops.storage.paths import AnyPath, files_under, read_bytes, write_bytes

_PATIENCE_SECONDS = 300
_LAPSE_SECONDS = 3600  # of a note whose writer was killed


@contextmanager
def turn(folder: AnyPath, name: str, writer: str, lapse: float = _LAPSE_SECONDS) -> Iterator[None]:
    """Wait until no other writer holds `name`. A retry has its `writer`'s name, and so never waits for a killed try."""
    prefix, own = (hashlib.sha256(text.encode()).hexdigest()[:16] for text in (name, writer))
    note = folder / f"{prefix}-{own}"
    patience, busy = stop_after_delay(_PATIENCE_SECONDS), retry_if_exception_type(TimeoutError)
    for attempt in Retrying(stop=patience, wait=wait_random(0.05, 1), retry=busy, reraise=True):
        with attempt:
            write_bytes(str(time.time()).encode(), note)
            for other in (folder / one for one in files_under(folder) if one.startswith(prefix) and one != note.name):
                if _is_held(other, lapse):
                    note.fs.rm_file(note.path)
                    raise TimeoutError(f"Another run is writing {name}. If it was killed, delete {other}.")
    try:
        yield
    finally:
        note.fs.rm_file(note.path)


def _is_held(note: AnyPath, lapse: float) -> bool:
    with suppress(FileNotFoundError):
        return time.time() - float(read_bytes(note)) < lapse
    return False
