"""A lineup as some pairs would leave it, with its relation learnt anew."""

import numpy as np

from ebops.faults.shuffled.lineups import Lineup, natures_of
from ebops.numerics.arrays import Floats, Ints
from ebops.orders.fit import Fit, Scores
from ebops.orders.series import Series, spread_rows
from ebops.orders.sorts import Judge, fitted_scores

FEWEST_TRUSTED = 30
_FEWEST_TO_LEARN_FROM = 60  # a smaller batch is judged by its reference's relation, if it has one


def fit_of(lineup: Lineup, rows: Ints, labels: Ints) -> Fit:
    """How well each row's label fits it, beside those of the pairs before and after."""
    if trusted := reference_scores(lineup):
        return Fit.of(lambda at, beside: trusted(rows[at], labels[beside]), len(rows))
    values = lineup.feature_values[rows], lineup.label_values[labels]
    kinds, sample = (lineup.batch.feature_kinds, lineup.batch.label_kinds), spread_rows(len(rows))
    ours, theirs = (Series.of(one, natures_of(kind)).innovations(one) for one, kind in zip(values, kinds, strict=True))
    return Fit.of(fitted_scores(ours, theirs, sample, sample), len(rows))


def fit_in_order(lineup: Lineup, partner: Ints) -> Fit:
    """For each row's label, where those keep their order."""
    return fit_of(lineup, np.flatnonzero(partner >= 0), partner[partner >= 0])


def rebuilding_judge(lineup: Lineup) -> Judge:
    """Gives each pair's log odds of being right, among the pairs that it is given."""
    known = dict[bytes, Floats]()

    def judge(rows: Ints, labels: Ints) -> Floats:
        order, odds = np.argsort(labels), np.empty(len(rows))
        if (key := rows[order].tobytes() + labels[order].tobytes()) not in known:
            known[key] = np.log(fit_of(lineup, rows[order], labels[order]).ratio)
        odds[order] = known[key]
        return odds

    return judge


def reference_scores(lineup: Lineup) -> Scores | None:
    """For a lineup that is too small to learn from."""
    batch, trusted = lineup.batch, lineup.trusted if len(lineup.rows) < _FEWEST_TO_LEARN_FROM else None
    if trusted is None or len(trusted.rows) < FEWEST_TRUSTED:
        return None
    sample = spread_rows(len(trusted.rows))
    features = np.vstack([lineup.feature_values, trusted.feature_values[sample]])
    labels = np.vstack([lineup.label_values, trusted.label_values[sample]])
    series = Series.of(features, natures_of(batch.feature_kinds)), Series.of(labels, natures_of(batch.label_kinds))
    rows = np.arange(len(lineup.rows), len(features))
    return fitted_scores(*series, rows, rows)
