"""A second check on links whose relation was learnt from those very links, by decoys.

Hide a matched row's partner, and its other candidates are fits by chance. Their number at each score is a rate that
owes nothing to the model, as in the target-decoy searches of Elias and Gygi. Rows that have no partner meet free
labels at that rate too, and are then linked wrongly.
"""

import numpy as np
from scipy.optimize import isotonic_regression

from ebops.matching.likelihood import Candidates
from ebops.numerics.arrays import Floats

_HIGHEST_SCORE = 60  # log ratios are binned by the nat, up to this
_ROUNDS = 20


def share_genuine(candidates: Candidates, probability: Floats, label_count: int) -> Floats:
    """For each candidate pair, the factor in [0, 1] by which the decoys lower its `probability`.

    With n rows, m labels and K pairs, let a bin of scores s hold T pairs and D decoys. The model expects, and has
    allowed for, E = m Σ probability × exp(−s) decoys. A decoy stands for φ = (n − K)(m − K) / (K m) chance fits
    between single rows and single labels, so the share (D − E) φ / (T + E φ) of the bin is false. That share is
    smoothed to fall with the score. Since it lowers K in turn, the two are iterated.
    """
    count, scores = len(candidates.missed), np.clip(candidates.log_ratio, 0, _HIGHEST_SCORE)
    bins = scores.astype(np.intp)

    def by_score(weights: Floats) -> Floats:
        return np.asarray(np.bincount(bins, weights, _HIGHEST_SCORE + 1) + 1e-9, float)

    # The chance that the pair's row has another partner, and that its label has.
    of_row, of_label = (np.bincount(at, probability)[at] - probability for at in (candidates.rows, candidates.labels))
    claimed, expected = by_score(probability), by_score(label_count * probability * np.exp(-scores))
    decoys, mirrored = by_score(of_row), by_score(of_label) * label_count / count
    # Chance fits are as common seen from the labels as from the rows. Records that one table repeats are not.
    by_chance = np.minimum(np.cumsum(mirrored[::-1]) / np.cumsum(decoys[::-1]), 1)[::-1]
    # A single row takes only one label, so a decoy counts by the chance that none of the row's better ones is free.
    taken = min(claimed.sum() / label_count, 1)
    excess = by_score(of_row * taken ** _better_decoys(candidates, probability))
    excess *= np.maximum(by_chance - expected / decoys, 0)
    false = np.zeros(len(claimed))
    for _ in range(_ROUNDS):
        pairs = float(claimed @ (1 - false))
        singles = max(count - pairs, 0) * max(label_count - pairs, 0) / (claimed.sum() * label_count)
        unexpected = excess * singles / (claimed + expected * singles)
        false = isotonic_regression(np.minimum(unexpected, 1), weights=claimed, increasing=False).x
    return 1 - false[bins]


def _better_decoys(candidates: Candidates, probability: Floats) -> Floats:
    """For each pair, how many of its row's candidates score higher and are not the row's partner."""
    # One key sorts by row and then by falling score, several times faster than two keys do.
    falling = 1 - np.clip(candidates.log_ratio, 0, _HIGHEST_SCORE) / _HIGHEST_SCORE
    order, better = np.argsort(2 * candidates.rows + falling, kind="stable"), np.empty(len(probability))
    before = np.cumsum(1 - probability[order]) - (1 - probability[order])
    better[order] = before - before[candidates.starts[candidates.rows]]
    return better
