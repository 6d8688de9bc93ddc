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
    rows, count = candidates.rows, len(candidates.missed)
    matched = np.bincount(rows, probability, count)
    scores = np.clip(candidates.log_ratio, 0, _HIGHEST_SCORE)
    bins = scores.astype(np.intp)
    claimed, decoys, expected = (
        np.bincount(bins, weights, _HIGHEST_SCORE + 1)
        for weights in (probability, matched[rows] - probability, label_count * probability * np.exp(-scores))
    )
    claimed += 1e-9
    # A single row takes only one label, so a decoy counts by the chance that none of the row's better ones is free.
    order = np.lexsort((-scores, rows))
    before = np.cumsum((1 - probability)[order]) - (1 - probability)[order]
    better = np.empty(len(rows))
    better[order] = before - before[candidates.starts[rows]]
    first_free = (matched[rows] - probability) * min(claimed.sum() / label_count, 1) ** better
    excess = np.bincount(bins, first_free, len(claimed)) * (1 - np.minimum(expected / (decoys + 1e-9), 1))
    false = np.zeros(len(claimed))
    for _ in range(_ROUNDS):
        pairs = claimed @ (1 - false)
        singles = max(count - pairs, 0) * max(label_count - pairs, 0) / (claimed.sum() * label_count)
        unexpected = excess * singles / (claimed + expected * singles)
        false = isotonic_regression(np.minimum(unexpected, 1), weights=claimed, increasing=False).x
    return 1 - false[bins]
