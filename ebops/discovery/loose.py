"""A block of columns that has lost the relations to the rest which a reference shows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import entr

from ebops.discovery.blocks import Columns
from ebops.discovery.graph import best_cut, information, levels_of, windows
from ebops.numerics.arrays import Bools, Floats
from ebops.orders.series import Series, spread_rows

_DRIFT = 0.25  # a relation may weaken to this share of its evidence by nature
_LEAST_VARIETY = 0.6  # of a column's entropy in the reference; a column that varies less can't show its relations
_LOST_WEIGHT = 4.0  # on the root of a lost relation's evidence, so that several weak ones outweigh a strong one
_KEPT_WEIGHT = 10.0  # a loose block keeps no relation at all, so one that is kept outweighs several that are lost
_SORTED_CORRELATION = 0.9
_SERIAL_MEMORY = 0.5
_CHANCE = 3.0  # the log odds that a kept relation must pass
_ENOUGH_VALUES = 8  # entropy beyond that of so many equally likely values only tells how fine the values are


@dataclass(frozen=True, eq=False)
class Loose:
    block: Bools
    partners: Bools  # the columns that it no longer goes with


def find_loose_block(batch: Columns, reference: Floats, rate: float) -> Loose | None:
    """`reference` has the batch's columns. A drift is no relation: both its halves, or its innovations, must agree."""
    width = batch.width
    now, before = (levels_of(values[windows(len(values))], batch.classes) for values in (batch.values, reference))
    halves = np.array_split(np.arange(len(before)), 2)
    usual = np.minimum(*(information(before, half, before, half, width) / len(half) for half in halves))
    sample = reference[windows(len(reference))]
    fresh, rows = before.innovations(sample), np.arange(len(sample))
    steady = np.minimum(*(information(series, rows, series, rows, width) for series in (before, fresh)))
    usual = np.maximum(usual, steady / len(rows))
    varies = _entropy(now) >= _LEAST_VARIETY * _entropy(before)
    varies[0] = False  # the position means something else in each batch
    expected = _DRIFT * usual * min(len(now), 2 * len(before)) * np.outer(varies, varies)
    seen = information(now, everyone := np.arange(len(now)), now, everyone, width)
    lost = np.where(seen < _DRIFT * expected, expected, 0)
    # A column whose neighbouring rows are alike, here as in the reference, was not shuffled.
    allowed = batch.movable & ~(_is_serial(batch.innovations, width) & _is_serial(fresh, width))
    block, gain = best_cut(np.sqrt(lost) * _LOST_WEIGHT - _KEPT_WEIGHT * np.maximum(seen - _CHANCE, 0), allowed)
    across = lost[~block][:, block]
    if not block.any() or gain <= 0 or across.sum() < np.log(width**2 / rate):
        return None
    return Loose(block, ~block & lost[:, block].any(axis=1))


def _is_serial(innovations: Series, width: int) -> Bools:
    """The columns that the rows before predict well, or that have runs."""
    serial = (np.abs(innovations.memory).sum(axis=1) > _SERIAL_MEMORY) | (innovations.owner >= width)
    return np.isin(np.arange(width), innovations.column[serial])


def _entropy(series: Series) -> Floats:
    """Of each column's codes, up to that of `_ENOUGH_VALUES` equally likely values."""
    entropies = [entr(np.bincount(codes) / len(codes)).sum() for codes in series.codes.T]
    return np.minimum(entropies, np.log(_ENOUGH_VALUES))


def follows_position(reference: Floats) -> Bools:
    """The reference's columns that are sorted, or nearly. If a batch's is not, then it is that column which moved."""
    sample = reference[spread_rows(len(reference))]
    ranks = pd.DataFrame(sample).rank().to_numpy()
    ranks = np.nan_to_num(ranks - np.nansum(ranks, axis=0) / np.maximum((~np.isnan(ranks)).sum(axis=0), 1))
    sizes = np.linalg.norm(ranks, axis=0)
    return np.asarray(np.abs(ranks[:, 0] @ ranks) > _SORTED_CORRELATION * sizes * sizes[0])
