"""Texts that repeat, or nearly, and so must share a fold.

In different folds, two copies with one wrong label would vouch for each other. Two with different labels would each
seem to hold the other's, and be exchanged.
"""

import msgspec
import numpy as np
import pandas as pd

from ebops.columns.kinds import Column
from ebops.columns.levels import first_places
from ebops.numerics.arrays import Floats, Ints

RECURRING = 3  # texts that hold a word
_MOST_VARIANTS = 4  # more texts that differ only in their rare words are a pattern, such as a brand and a number
_CLEARLY = 2.5  # standard errors


class Copies(msgspec.Struct, frozen=True, eq=False):
    hashes: Floats  # of the texts
    folds: Floats

    @classmethod
    def of(cls, codes: Floats, kind: Column, folds: Ints, share: float, rng: np.random.Generator) -> "Copies":
        """For this `share` of the sets of texts that agree in all recurring words, the fold of the set's first row."""
        rows = np.flatnonzero(~np.isnan(codes))
        texts, first, text_of_row = np.unique(codes[rows].astype(np.intp), return_index=True, return_inverse=True)
        held = kind.words.held[texts]
        marks = rng.integers(2**40, size=held.shape[1])
        recurring = held @ (marks * (np.bincount(held.indices, minlength=len(marks)) >= RECURRING))
        _, alike, variants = np.unique(recurring, return_inverse=True, return_counts=True)
        keys = np.where(variants[alike] <= _MOST_VARIANTS, recurring, -(held @ marks))
        _, leader, sets = np.unique(keys, return_index=True, return_inverse=True)
        kept = ((np.bincount(sets[text_of_row]) > 1) & (rng.random(len(leader)) < share))[sets]
        return cls(hashes_of(texts[kept], kind), folds[rows[first[leader[sets[kept]]]]].astype(float))

    @classmethod
    def of_families(cls, codes: Floats, kind: Column, families: Ints, fold_count: int) -> "Copies | None":
        """Each family of texts in one fold. None if one is too large for that."""
        cells = codes[~np.isnan(codes)].astype(np.intp)
        if np.bincount(families[cells]).max() > len(cells) / fold_count:
            return None
        texts = np.unique(cells)
        return cls(hashes_of(texts, kind), (families[texts] % fold_count).astype(float))

    def places(self, codes: Floats, kind: Column) -> Ints:
        """Each cell's place among the `hashes`, or −1."""
        return first_places(pd.Index(self.hashes), pd.Index(hashes_of(codes, kind)))

    def folds_for(self, codes: Floats, kind: Column, folds: Ints) -> Ints:
        """The rows' `folds`, with those of copies put in. A row that is in no fold stays so."""
        if not len(self.hashes) or (folds < 0).all():
            return folds
        places = self.places(codes, kind)
        return np.where((places < 0) | (folds < 0), folds, self.folds[places]).astype(np.intp)


def hashes_of(codes: np.ndarray, kind: Column) -> Floats:
    """Of the cells' texts, as whole numbers that a float holds exactly. An empty cell's is −1."""
    hashes, present = np.full(len(codes), -1.0), ~np.isnan(codes)
    hashes[present] = pd.util.hash_array(kind.levels[codes[present].astype(np.intp)].to_numpy(object)) >> np.uint64(16)
    return hashes


def share_apart(wanted: Floats, fitted: Floats) -> float:
    """The share of copies to keep in one fold, so that held-out texts are new as often as the `wanted` ones are."""
    wanted, fitted = wanted[~np.isnan(wanted)], fitted[~np.isnan(fitted)]
    repeated = pd.Series(fitted).duplicated(keep=False).mean()
    if not len(wanted) or not repeated:
        return 0.0
    shortfall = repeated - np.isin(wanted, fitted).mean()
    by_chance = _CLEARLY * np.sqrt(repeated * (1 - repeated) * (1 / len(wanted) + 1 / len(fitted)))
    return float(shortfall / repeated) if shortfall > by_chance else 0.0
