"""The shares of the classes in a batch, and each row's most probable repair."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ebops.numerics.arrays import Floats, Ints, sample_rows
from ebops.numerics.mixtures import normalise
from ebops.numerics.threads import kernel, map_blocks
from ebops.swaps.model import PaperModel, Rows, SwapModel

_SAMPLE_CELLS = 4_000_000
_BLOCK_CELLS = 1_000_000
_ROWS_PER_REPEAT = 4000
_MANY_DISTINCT = 100
_NONE_SEEN = 0.02


@dataclass(frozen=True, eq=False)
class Verdicts:
    """For each row. Scrambles that give the same values count as one."""

    best: Ints  # the most probable scramble
    probability: Floats  # of the values that undoing it gives
    sound: Floats  # the chance that the row is right as it stands
    wrong: Floats  # the chance that it is wrong in a way that no scramble explains
    weights: Floats  # of the classes
    evidence: float  # the log likelihood ratio for there being any scrambled rows


def without_repeats(rows: Rows, most: int, rng: np.random.Generator) -> Rows:
    """At most `most` rows, with few copies of each: repeated rows must not vouch for each other."""
    rows = rows[sample_rows(len(rows), most, rng)]
    keys = pd.util.hash_pandas_object(pd.DataFrame(rows.values), index=False)
    copies = keys.groupby(keys.to_numpy())
    # In a large table of rounded values, repeats are the rule.
    usual = np.median(copies.transform("size")) - 1 if copies.ngroups >= _MANY_DISTINCT else 0
    return rows[copies.cumcount().to_numpy() <= usual + len(rows) // _ROWS_PER_REPEAT]


def class_weights(terms: Floats, scrambles: int, imaginary: Floats | float = 0.0, *, cautious: bool = True) -> Floats:
    """EM for the classes' shares, given their log densities (classes, n) and the counts of some `imaginary` rows.

    Where `cautious`, half a row comes off each scramble's count and goes on that of the errors, so that one chance
    fit can't establish a scramble.
    """
    density, classes = np.exp(terms - terms.max(axis=0)), len(terms)
    lean = np.concatenate(
        [[1], np.full(scrambles - 1, -0.5), np.full(classes - scrambles, 0.5 / max(classes - scrambles, 1))]
    )
    weights = np.full(classes, 0.1 / classes) + 0.9 * (np.arange(classes) == 0)
    for _ in range(200):
        counts = weights * (density @ (1 / (weights @ density))) + imaginary
        counts = np.maximum(counts + cautious * lean, _NONE_SEEN / scrambles)
        weights, previous = counts / counts.sum(), weights
        if (np.abs(weights - previous) < 0.002 * weights + 0.002 / counts.sum()).all():
            break
    return weights


def judge(
    model: SwapModel | PaperModel, rows: Rows, rng: np.random.Generator, imaginary: Floats | float = 0.0
) -> Verdicts:
    """Learn the classes' shares from these rows, and weigh every row under them."""
    count, most = len(model.scrambles), _SAMPLE_CELLS // (len(model.scrambles) + 10)
    robust = isinstance(model, SwapModel)
    terms = model.log_terms(without_repeats(rows, most, rng) if robust else rows[sample_rows(len(rows), most, rng)])
    weights, evidence = class_weights(terms, count, imaginary, cautious=robust), 0.0
    if robust and count > 1:
        plain = np.delete(terms, np.s_[1:count], axis=0)
        evidence = log_likelihood(terms, weights) - log_likelihood(plain, class_weights(plain, 1))
    undoings = np.argsort(model.scrambles, axis=1)

    def weigh(block: slice) -> tuple[Ints, Floats, Floats, Floats]:
        shares = normalise(model.log_terms(rows[block]) + np.log(weights)[:, None])[0]
        return *_best_values(np.ascontiguousarray(rows.values[block]), undoings, shares), shares[count:].sum(axis=0)

    blocks = map_blocks(weigh, len(rows), max(1000, _BLOCK_CELLS // (count + 10)))
    best, probability, sound, wrong = map(np.concatenate, zip(*blocks, strict=True))
    return Verdicts(best, probability, sound, wrong, weights, evidence)


def log_likelihood(terms: Floats, weights: Floats) -> float:
    return float(normalise(terms + np.log(weights)[:, None])[1].sum())


@kernel
def _best_values(values: Floats, undoings: Ints, shares: Floats) -> tuple[Ints, Floats, Floats]:
    count, width = values.shape
    best, probability, sound = np.zeros(count, np.intp), np.zeros(count), np.zeros(count)
    for row in range(count):
        least = shares[: len(undoings), row].max() / 24
        for one in range(len(undoings)):
            if one and shares[one, row] <= least:
                continue
            total = 0.0
            for other in range(len(undoings)):
                same = shares[other, row] > 0
                for column in range(width if same else 0):
                    mine, theirs = values[row, undoings[one, column]], values[row, undoings[other, column]]
                    same &= mine == theirs or (mine != mine and theirs != theirs)
                total += shares[other, row] if same else 0.0
            if one == 0:
                sound[row] = total
            if total > probability[row]:
                best[row], probability[row] = one, total
    return best, probability, sound
