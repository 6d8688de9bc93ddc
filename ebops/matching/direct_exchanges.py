"""Mix-ups are often of two rows that got each other's labels, which a random permutation seldom gives.

A random permutation holds half such an exchange on average, however many rows it moves. If s more are expected, a
matching that has a given exchange weighs B = 1 + 2s times as much. So an exchange of probability q rises to
Bq / (1 + (B − 1)q). With c exchanges seen among m moved rows, s is c times the share 2c / m that they explain.
"""

from dataclasses import replace

import numpy as np

from ebops.matching.posterior import Posterior
from ebops.numerics.arrays import Ints


def favour_direct_exchanges(posterior: Posterior, own: Ints) -> Posterior:
    rows, labels, probability = posterior.rows, posterior.labels, posterior.probability
    moves = labels != own[rows]
    likely = np.flatnonzero(moves & (probability > 0.5) & (own[rows] >= 0))
    if not len(likely):
        return posterior
    edge_to = np.full(max(labels.max(), own.max()) + 1, -1)
    edge_to[labels[likely]] = likely
    back = edge_to[own[rows[likely]]]  # the edge that takes this row's own label
    is_mutual = (back >= 0) & (own[rows[back]] == labels[likely])
    forth, back = likely[is_mutual], back[is_mutual]
    both = probability[forth] + probability[back] - 1  # at least, by Fréchet's bound
    exchanges, moved = both.sum() / 2, probability[moves].sum() + posterior.unseen.sum()
    added = 2 * exchanges * (2 * exchanges / moved) * both
    total, weights = np.ones(len(own)), probability.copy()
    total[rows[forth]] += added
    weights[forth] += added
    return replace(
        posterior, probability=weights / total[rows], odd=posterior.odd / total, unseen=posterior.unseen / total
    )
