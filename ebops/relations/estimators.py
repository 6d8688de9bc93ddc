"""The two estimators of a noisy relation, and their errors on rows that they never saw."""

from dataclasses import dataclass

import msgspec
import numpy as np
import pandas as pd

from ebops.bayes.estimates import Estimate, Observations
from ebops.bayes.mixing import populations_differ
from ebops.matching.sides import Sides
from ebops.numerics.arrays import Floats, Ints, sample_rows
from ebops.options import Options
from ebops.relations.noisy import Estimator, NoisyRelation, Prior

_FEWEST_LABELS = 10  # for a prior of their own
_FOLDS = 3
_MOST_HELD_OUT = 6000
_COMPARED_ROWS = 20_000


class Estimators(msgspec.Struct, frozen=True, eq=False):
    from_features: Estimator
    from_labels: Estimator | None
    feature_rows: int
    label_rows: int
    missing_at_random: bool = True


@dataclass(frozen=True, eq=False)
class Training:
    """A group's rows followed by its reference rows, and every label that either has."""

    rows: Observations
    labels: Floats
    label_context: Floats
    partner: Ints  # each row's trusted label, or −1
    unlabeled: Ints  # the rows that lack a label
    options: Options
    noise_covariance: Floats | None

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.options.seed)


def fit_published(relation: NoisyRelation, data: Training) -> tuple[Estimators, dict[str, pd.DataFrame]]:
    labels = None if np.isnan(data.labels).all(axis=0).any() else data.labels
    return Estimators(*relation.published_estimators(data.rows.features, labels), len(data.rows), len(data.labels)), {}


def fit_priors(relation: NoisyRelation, data: Training) -> tuple[Estimators, dict[str, pd.DataFrame]]:
    """Both priors, and the table from which γ is chosen: `held_out` if there are pairs, or else `densities`."""
    from_features, from_labels, tables = relation.prior_from_features(data.rows, data.rng()), None, {}
    paired = np.flatnonzero(data.partner >= 0)
    if len(paired) >= 2 * _FEWEST_LABELS:
        # The relation's own fit passes over pairs that fit badly, which intervals must not.
        relation, from_features = relation.refitted(
            from_features, _pairs(data, paired, data.rng()), data.noise_covariance
        )
    if (~np.isnan(data.labels)).sum(axis=0).min() >= _FEWEST_LABELS:
        from_labels = relation.prior_from_labels(data.labels, data.label_context, data.rng())
        if len(paired) >= 2 * _FEWEST_LABELS:
            tables["held_out"] = _hold_out_pairs(relation, data, from_features)
        else:
            tables["densities"] = _hold_out_features(relation, data, from_labels)
    labelled = np.setdiff1d(np.arange(len(data.rows)), data.unlabeled, assume_unique=True)
    samples = (
        data.rows.features[rows[sample_rows(len(rows), _COMPARED_ROWS, data.rng())]]
        for rows in (labelled, data.unlabeled)
    )
    at_random = not populations_differ(*samples)
    return Estimators(from_features, from_labels, len(data.rows), len(data.labels), at_random), tables


def _pairs(data: Training, rows: Ints, rng: np.random.Generator) -> Sides:
    rows = rng.permutation(rows)[:_MOST_HELD_OUT]
    return Sides.paired(data.rows.features[rows], data.labels[data.partner[rows]], data.rows[rows].variances)


def _hold_out_pairs(relation: NoisyRelation, data: Training, prior: Prior) -> pd.DataFrame:
    rng, paired = data.rng(), np.flatnonzero(data.partner >= 0)
    held, parts = rng.permutation(paired)[:_MOST_HELD_OUT], []
    # Where pairs are plenty, one fold holds out all that is needed.
    for rows in np.array_split(held, 1 if len(paired) > _FOLDS * len(held) else _FOLDS):
        pairs = _pairs(data, np.setdiff1d(paired, rows, assume_unique=True), rng)
        fold, from_features = relation.refitted(prior, pairs, data.noise_covariance)
        others = np.setdiff1d(np.arange(len(data.labels)), data.partner[rows], assume_unique=True)
        from_labels = fold.prior_from_labels(data.labels[others], data.label_context[others], data.rng())
        values = {"truth": data.labels[data.partner[rows]]}
        if (raw := relation.raw_estimate(data.rows[rows])) is not None:
            values["raw"] = raw
        for side, estimator in (("features", from_features), ("labels", from_labels)):
            estimate = estimator.estimate(data.rows[rows], data.options.level)
            values |= {f"{side}_{part}": cells for part, cells in zip(Estimate._fields, estimate, strict=True)}
        parts.append(pd.concat([pd.DataFrame(cells).add_prefix(f"{name}_") for name, cells in values.items()], axis=1))
    return pd.concat(parts)


def _hold_out_features(relation: NoisyRelation, data: Training, from_labels: Prior) -> pd.DataFrame:
    order = data.rng().permutation(len(data.rows))
    held = order[: min(_MOST_HELD_OUT, len(order) // _FOLDS)]
    if not len(held):
        return pd.DataFrame({"features": [0.0], "labels": [0.0]})
    from_features = relation.prior_from_features(data.rows[order[len(held) :]], data.rng())
    return pd.DataFrame(
        {"features": from_features.log_density(data.rows[held]), "labels": from_labels.log_density(data.rows[held])}
    )
