"""What lost rows and doubled rows share: one side is the other with some rows skipped."""

from dataclasses import replace

import numpy as np

from ebops.faults.shuffled.causes.base import Inquiry, Rearrangement
from ebops.faults.shuffled.causes.shifts import SHIFT
from ebops.numerics.arrays import Ints
from ebops.orders.scores import Scorer
from ebops.orders.subsequences import Subsequence

_ANCHORED = 3.0  # log odds


def is_more_than_a_lag(subject: Inquiry, found: Subsequence, scorer: Scorer) -> bool:
    """A source may lag by nature, so the skips must fit better where they are than all at the start."""
    items, partners = found.pairs
    lagging = items - (len(found.partner) - len(items))
    scores = scorer(items, np.column_stack([partners, lagging]))
    return subject.normal is not None or bool((scores[:, 0] - scores[:, 1]).sum() > _ANCHORED)


def undone(subject: Inquiry, found: Subsequence, *, skips_labels: bool) -> Rearrangement[Ints]:
    """Its detail is the places of the skips."""
    lineup, chances = subject.lineup, found.chances.tocoo()
    partner, drawn = (_inverse(path) if skips_labels else path for path in (found.partner, found.drawn))
    rows, labels = chances.coords[::-1] if skips_labels else chances.coords
    same = (partner[rows] >= 0) & (lineup.contents[labels] == lineup.contents[partner[rows]])
    probability = np.minimum(np.bincount(rows, chances.data * same, len(partner)), 1)
    chosen = Rearrangement.of_all(SHIFT, np.flatnonzero(found.partner < 0), lineup, partner, probability)
    unsure = (~chosen.moves & (chosen.partner >= 0)).sum()
    remark = f"Which label is theirs can't be told for {unsure:,} rows." * bool(unsure)
    return replace(chosen, remark=remark, cost=found.cost, drawn=drawn)


def _inverse(partner: Ints) -> Ints:
    inverse = np.full(len(partner), -1)
    inverse[partner[partner >= 0]] = np.flatnonzero(partner >= 0)
    return inverse
