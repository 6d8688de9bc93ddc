"""A lineup as some pairs would leave it, with its relation learnt anew."""

import numpy as np

from ebops.faults.shuffled.causes.sort_search import reference_scores
from ebops.faults.shuffled.lineups import Lineup, classes_of
from ebops.numerics.arrays import Ints
from ebops.orders.fit import Fit
from ebops.orders.series import Series, spread_rows
from ebops.orders.sorts import fitted_scores


def fit_of(lineup: Lineup, rows: Ints, labels: Ints) -> Fit:
    """How well each row's label fits it, beside those of the pairs before and after."""
    if trusted := reference_scores(lineup):
        return Fit.of(lambda at, beside: trusted(rows[at], labels[beside]), len(rows))
    values = lineup.feature_values[rows], lineup.label_values[labels]
    kinds, sample = (lineup.batch.feature_kinds, lineup.batch.label_kinds), spread_rows(len(rows))
    ours, theirs = (Series.of(one, classes_of(kind)).innovations(one) for one, kind in zip(values, kinds, strict=True))
    return Fit.of(fitted_scores(ours, theirs, sample, sample), len(rows))


def fit_in_order(lineup: Lineup, partner: Ints) -> Fit:
    """For each row's label, where those keep their order."""
    return fit_of(lineup, np.flatnonzero(partner >= 0), partner[partner >= 0])
