"""The words that speak for a pair, and those that speak against it."""

import unicodedata

import numpy as np

from ebops.columns.words import is_unspaced
from ebops.numerics.arrays import Ints
from ebops.relations.texts.likeness import WHOLE
from ebops.relations.texts.records import Records

_SHOWN = 6
_MOSTLY = 0.5  # a word with a smaller cover is missing from the other record


def deciding_words(records: Records, row: int, labels: Ints) -> dict[str, list[str]]:
    """For each label, the weightiest words that it shares with the row, and those that only one of them has."""
    told: dict[str, list[str]] = {"shared_words": [], "only_in_row": [], "only_in_label": []}
    for label in labels + records.row_count:
        ours, theirs = (records.held[[record]].indices for record in (row, label))
        here, there = (
            records.grams[words] @ (records.grams[others].sum(axis=0) > 0)
            for words, others in ((ours, theirs), (theirs, ours))
        )
        shared = _ranked(records, np.union1d(ours[here > WHOLE], theirs[there > WHOLE]))
        lists = shared, _ranked(records, ours[here < _MOSTLY]), _ranked(records, theirs[there < _MOSTLY])
        for listed, words in zip(told.values(), lists, strict=True):
            # "rx" and "v663" say nothing beside "rxv663".
            whole = [word for word in words if not any(word in other and word != other for other in (*words, *shared))]
            shown = [word for word in _chained(whole) if len(word) > 1 or not (word.isascii() and word.isalpha())]
            listed.append(unicodedata.normalize("NFC", " ".join(shown[:_SHOWN])))
    return told


def _chained(words: list[str]) -> list[str]:
    """The overlapping pairs of characters of a script with no spaces, put together again."""
    loose, spans = [word for word in words if len(word) == 2 and is_unspaced(word)], []
    others = set(words) - set(loose)
    for span in words:
        if span in loose:
            loose.remove(span)
            while pair := next((one for one in loose if one[0] == span[-1] or one[1] == span[0]), None):
                loose.remove(pair)
                span = span + pair[1] if pair[0] == span[-1] else pair[0] + span
        elif span not in others:
            continue
        spans.append(span)
    return spans


def _ranked(records: Records, words: Ints) -> list[str]:
    """The rarest first, and among equals the codes."""
    spelt = records.vocabulary.take(words).to_pylist()
    return [word for *_, word in sorted(zip(records.holders[words], ~records.is_code[words], spelt, strict=True))]
