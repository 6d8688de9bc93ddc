"""Which words of a text go with which items of another cell: its class, a range of its numbers, or its own words.

A word u is in n(u) rows, of which n(u, v) have the item v. The pairs that are beyond chance are kept, each with its
squared odds M = (n(u, v) / (n(u) − n(u, v) + 1))², so that a text's most telling word nearly decides, as in a decision
list (Yarowsky, 1994). With p(v) the share of the rows that hold v, a text x and a cell y have the likelihood ratio

    L = Σ M(u, v) / p(v) over u in x and v in y, divided by Σ M(u, v) over u in x and all v.

Its mean is 1 for shuffled columns, whatever M is.
"""

from functools import cached_property
from typing import Self

import msgspec
import numpy as np
from scipy import sparse
from scipy.special import rel_entr

from ebops.columns.prose import Bags
from ebops.numerics.arrays import Floats, Ints

_FEWEST_ROWS = 3
_LEAST_SURPRISE = 6.0  # in nats
_MOST_PAIRS = 10_000
_MOST_PRODUCTS = 1_500_000  # of a word and an item, that are counted
_SURE_ODDS, _CLEAR_LEAD = 2.0, 2.0  # of a word that calls for an item; times the weight of all other items


class Associations(msgspec.Struct, frozen=True, eq=False, dict=True):
    """Words and items are known by their keys. The last three fields have an entry for each pair."""

    items: Floats  # sorted: those of any pair, and all that are common
    shares: Floats  # p, of each item
    words: Floats
    partners: Floats
    odds: Floats

    @classmethod
    def fit(cls, texts: Bags, cells: Bags) -> Self:
        """From rows in random order, in which neither bag is empty."""
        count = int(np.searchsorted(np.cumsum(texts.sizes * cells.sizes.astype(np.int64)), _MOST_PRODUCTS))
        texts, cells = texts.take(np.arange(count)), cells.take(np.arange(count))
        shares, joint = (cells.counts + 1) / (count + 2), (texts.held.T @ cells.held).tocoo()
        often = joint.data >= _FEWEST_ROWS
        word, item, both = joint.row[often], joint.col[often], joint.data[often].astype(float)
        total, expected = texts.counts[word], texts.counts[word] * shares[item]
        surprise = (rel_entr(both, expected) + rel_entr(total - both, total - expected)) * (both > expected)
        kept = np.argsort(-surprise, kind="stable")[: min(_MOST_PAIRS, np.count_nonzero(surprise > _LEAST_SURPRISE))]
        known, odds = cells.counts >= _FEWEST_ROWS, (both / (total - both + 1))[kept].round(3)
        return cls(cells.keys[known], shares[known], texts.keys[word[kept]], cells.keys[item[kept]], odds)

    def shares_of(self, cells: Bags) -> Floats:
        """For each of their keys. One that was not common counts as half as common as the rarest that was."""
        return np.append(self.shares, self.shares.min(initial=1) / 2)[cells.places_in(self.items)]

    def ratios(self, texts: Bags, cells: Bags, partners: Ints) -> Floats:
        """L (n, s) for each text with its s `partners` among the cells. NaN where it has no telling word."""
        if not len(self.odds):
            return np.full(partners.shape, np.nan)
        wanted, held = self._wanted(texts), cells.by(self.items)
        owners = np.repeat(np.arange(len(texts)), partners.shape[1])
        found = wanted[owners].multiply(held[partners.ravel()]) @ (1 / self.shares)
        total = wanted @ np.ones(len(self.items))
        return np.asarray(found.reshape(partners.shape) / np.where(total > 0, total, np.nan)[:, None])

    def favourites(self, texts: Bags) -> Floats:
        """For each text, the key of the item that it clearly calls for, or NaN."""
        if not len(self.odds):
            return np.full(len(texts), np.nan)
        wanted = self._wanted(texts)
        most = wanted.max(axis=1).toarray().ravel()
        is_clear = (most >= _SURE_ODDS**2) & (most >= _CLEAR_LEAD * (wanted.sum(axis=1) - most))
        return np.where(is_clear, self.items[wanted.argmax(axis=1).ravel()], np.nan)

    def _wanted(self, texts: Bags) -> sparse.csr_array:
        words, weights = self._weights
        return texts.by(words) @ weights

    @cached_property
    def _weights(self) -> tuple[Floats, sparse.csr_array]:
        words, rows = np.unique(self.words, return_inverse=True)
        places = rows, np.searchsorted(self.items, self.partners)
        return words, sparse.csr_array((self.odds**2, places), shape=(len(words), len(self.items)))
