"""The one family of exceptions that ebops raises."""

from collections.abc import Iterable
from difflib import get_close_matches


class EbopsError(Exception):
    """The base of every error that ebops raises on purpose."""


class InputError(EbopsError, ValueError):
    """The data or the options can't be used as given. Trying again won't help."""


class LimitError(InputError):
    """The input is past a stated limit."""


class NotIdentifiedError(InputError):
    """The data can't determine the model. The message says what to supply."""


class StorageError(EbopsError):
    """A table, an artifact or a saved model can't be read or written."""


class WorseAfterRepairError(EbopsError):
    """Never raised: such a repair is withheld, and its summary says so. It is a public name that programs catch."""


def suggestion(name: object, known: Iterable[object]) -> str:
    """The end of a message about an unknown name: the nearest known one, if any is near."""
    spellings = {str(candidate).strip().casefold(): candidate for candidate in known}
    nearest = get_close_matches(str(name).strip().casefold(), spellings, n=1)
    return f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""
