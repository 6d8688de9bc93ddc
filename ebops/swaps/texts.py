"""The words behind the hashes that stand for texts, in whichever column or row those have ended up."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ebops.columns.prose import Bags, is_prose
from ebops.columns.reader import WORD, Reader
from ebops.numerics.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Texts:
    """Those of one column. Nothing is read until it is asked for."""

    reader: Reader

    @cached_property
    def is_prose(self) -> bool:
        count = int((self.reader.forms >= WORD).sum())
        return 2 * count > (~self.reader.empty).sum() and is_prose(self.reader.texts, count)

    @cached_property
    def bags(self) -> Bags:
        return Bags.of_words(self.reader.words)

    def codes_of(self, values: Floats) -> Ints:
        """−1 for a value that is none of its texts."""
        hashes, codes = self._index
        places = np.searchsorted(hashes[:-1], values)
        return np.where(hashes[places] == values, codes[places], -1)

    @cached_property
    def _index(self) -> tuple[Floats, Ints]:
        rows = np.flatnonzero(self.reader.forms >= WORD)
        hashes, first = np.unique(self.reader.values[rows], return_index=True)
        return np.append(hashes, np.nan), np.append(self.reader.codes[rows[first]], -1)


def bags_of(values: Floats, columns: Sequence[Texts]) -> Bags:
    """The words of each of these values that is a text of some column."""
    parts, left = list[Bags](), values
    for texts in columns:
        if ((codes := texts.codes_of(left)) >= 0).any():
            parts.append(texts.bags.take(codes))
            left = np.where(codes < 0, left, np.nan)
    keys = np.unique(np.concatenate([np.empty(0), *(part.keys for part in parts)]))
    return Bags(keys, sum((part.by(keys) for part in parts), sparse.csr_array((len(values), len(keys)), dtype="f")))
