"""Dual score fitting: one estimator of the labels from the features alone, and one from the labels alone."""

import logging
from dataclasses import dataclass

import msgspec
import numpy as np
import pandas as pd

from ebops.bayes.count_priors import CountPrior, Robbins, empirical_prior, prior_from_counts
from ebops.bayes.count_priors import prior_from_labels as count_prior_from_labels
from ebops.bayes.estimates import Estimate, Observations
from ebops.bayes.gaussian_priors import GaussianPrior, prior_from_features, prior_from_labels
from ebops.bayes.mixing import populations_differ
from ebops.bayes.paper import EmpiricalScore, KernelScore
from ebops.errors import InputError
from ebops.matching.channel_fit import ChannelFit
from ebops.matching.relation import Relation, Sides
from ebops.numerics.arrays import Floats, Ints, has_all, has_any, sample_rows
from ebops.numerics.gaussians import completed
from ebops.stages.batch import Batch, Group
from ebops.stages.context import ContextColumn, context_matrix, describe_context
from ebops.stages.covariance import relation_for
from ebops.stages.run import Artifact, Run, Stage
from ebops.stages.sides import POOLED, sides_of, whole

Estimator = GaussianPrior | CountPrior | KernelScore | EmpiricalScore | Robbins

_LOG = logging.getLogger(__name__)
_SMALL_GROUP = 30
_FEWEST_LABELS = 10
_FOLDS = 3
_MOST_HELD_OUT = 6000


class Estimators(msgspec.Struct, frozen=True, eq=False):
    from_features: Estimator
    from_labels: Estimator | None
    feature_rows: int
    label_rows: int
    missing_at_random: bool = True


class Scores(msgspec.Struct, frozen=True, eq=False):
    context: list[ContextColumn]
    groups: dict[str, Estimators]

    def key_for(self, group: Group) -> str | None:
        return next((key for key in (group.key, POOLED) if key in self.groups), None)


@dataclass(frozen=True, eq=False)
class _Training:
    """A group's rows followed by its reference rows, and every label that either has."""

    rows: Observations
    labels: Floats
    label_context: Floats
    partner: Ints  # each row's trusted label, or −1
    unlabeled: Ints  # the rows that lack a label


def fit_scores(run: Run) -> Artifact:
    """Table `held_out`: for trusted pairs, the truth and both estimates, from fits that never saw that label.

    Table `densities`: where there are no such pairs, the log density of held-out features under each prior. In both,
    `group` is a position in the fit's groups.
    """
    batch, relations = run.batch, run.artifacts["covariance"].fit
    if "scores" in run.fitted:
        return Artifact(run.fitted["scores"])
    options = batch.options
    if options.method == "paper" and (options.exposure_column or options.context_columns):
        raise InputError("method='paper' has no use for exposure_column or context_columns. Use method='auto'.")
    context = describe_context(batch.table, options.context_columns, batch.ids)
    trainer, groups, held_out, densities, warnings = _Trainer(run, context), dict[str, Estimators](), [], [], []
    large = [group for group in batch.groups if len(group.rows) >= _SMALL_GROUP or options.method == "paper"]
    for group in batch.groups if len(batch.groups) == 1 else large + [whole(batch)] * (len(large) < len(batch.groups)):
        relation, data = relation_for(relations, group), trainer.data(group)
        if relation is None and group.key == POOLED and relations:
            relation = next(iter(relations.values()))
        if relation is None or not len(data.rows):
            continue
        _LOG.info("Fitting the estimators%s", batch.within(group))
        fit = _fit_paper(batch, relation, data) if options.method == "paper" else _fit_auto(batch, relation, data)
        if not fit.missing_at_random:
            warnings.append(
                f"Rows without a label differ from those with one{batch.within(group)}, so labels are not missing at "
                "random. Pseudo-labels rest on the features alone."
            )
        if options.method == "auto" and fit.from_labels and (data.partner >= 0).sum() >= _FEWEST_LABELS * 2:
            held_out.append(_hold_out_pairs(batch, relation, data, fit).assign(group=len(groups)))
        elif options.method == "auto" and fit.from_labels:
            densities.append(_hold_out_features(batch, relation, data, fit.from_labels).assign(group=len(groups)))
        groups[group.key] = fit
    tables = {
        name: pd.concat(parts, ignore_index=True)
        for name, parts in (("held_out", held_out), ("densities", densities))
        if parts
    }
    return Artifact(Scores(context, groups), tables, {"warnings": warnings[:10]})


def observations(batch: Batch, rows: Ints, context: Floats) -> Observations:
    sides = sides_of(batch, Group(POOLED, rows, rows[:0], rows[:0]))
    return Observations(sides.features, context, sides.variances, sides.exposure)


class _Trainer:
    def __init__(self, run: Run, context: list[ContextColumn]) -> None:
        self._batch = batch = run.batch
        pairs = run.artifacts["covariance"].tables["pairs"]
        # A pair that is probably wrong has its label among the unpaired ones.
        pairs = pairs[pairs["weight"] > 0.5]
        self._partner = np.full(len(batch), -1)
        self._partner[pairs["row"]] = pairs["label"]
        self._context = context_matrix(context, batch.table, batch.ids)
        if batch.trusted is not None:
            self._trusted_context = context_matrix(context, batch.trusted.table, batch.trusted.ids)

    def data(self, group: Group) -> _Training:
        batch, rows = self._batch, group.rows
        seen, labels, context = (
            observations(batch, rows, self._context[rows]),
            batch.standing_labels[rows],
            self._context[rows],
        )
        partner = np.where(self._partner[rows] >= 0, np.searchsorted(rows, self._partner[rows]), -1)
        if batch.trusted is not None:
            more = observations(batch.trusted, group.reference, self._trusted_context[group.reference])
            seen, context = seen.followed_by(more), np.vstack([context, more.context])
            labels = np.vstack([labels, batch.trusted.standing_labels[group.reference]])
            partner = np.concatenate([partner, len(rows) + np.arange(len(more))])
        unlabeled = ~has_any(labels)
        labels = np.vstack([labels, batch.unpaired_labels[group.labels]])
        context = np.vstack([context, np.full((len(group.labels), context.shape[1]), np.nan)])
        # With context, only a label whose row is known can say what to expect.
        kept = has_any(labels) & has_all(context)
        place, usable = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1), has_any(seen.features)
        return _Training(
            seen[usable], labels[kept], context[kept], place[partner[usable]], np.flatnonzero(unlabeled[usable])
        )


def _fit_paper(batch: Batch, relation: Relation, data: _Training) -> Estimators:
    sizes, labelled = (len(data.rows), len(data.labels)), not np.isnan(data.labels).all(axis=0).any()
    if relation.counts:
        from_labels = empirical_prior(relation.counts, data.labels) if labelled else None
        return Estimators(Robbins.of(relation.counts, data.rows.features), from_labels, *sizes)
    assert relation.channel
    batch.require_paper_size(max(sizes))
    from_features = KernelScore(relation.channel, completed(data.rows.features))
    return Estimators(
        from_features, EmpiricalScore(relation.channel, completed(data.labels)) if labelled else None, *sizes
    )


def _fit_auto(batch: Batch, relation: Relation, data: _Training) -> Estimators:
    enough = (~np.isnan(data.labels)).sum(axis=0).min() >= _FEWEST_LABELS
    from_labels = _from_labels(batch, relation, data.labels, data.label_context) if enough else None
    labelled = np.setdiff1d(np.arange(len(data.rows)), data.unlabeled, assume_unique=True)
    samples = (
        data.rows.features[rows[sample_rows(len(rows), 20_000, batch.rng())]] for rows in (labelled, data.unlabeled)
    )
    at_random = not populations_differ(*samples)
    return Estimators(
        _from_features(batch, relation, data.rows), from_labels, len(data.rows), len(data.labels), at_random
    )


def _from_features(batch: Batch, relation: Relation, rows: Observations) -> GaussianPrior | CountPrior:
    if relation.counts:
        return prior_from_counts(relation.counts, rows, batch.rng())
    assert relation.channel
    learnt = relation.source != "given" and not np.array_equal(relation.channel.matrix, np.eye(rows.features.shape[1]))
    return prior_from_features(relation.channel, rows, relation.label_density if learnt else None, batch.rng())


def _from_labels(batch: Batch, relation: Relation, labels: Floats, context: Floats) -> GaussianPrior | CountPrior:
    if relation.counts:
        return count_prior_from_labels(relation.counts, labels, context)
    assert relation.channel
    return prior_from_labels(relation.channel, labels, context, batch.rng())


def _hold_out_pairs(batch: Batch, relation: Relation, data: _Training, fit: Estimators) -> pd.DataFrame:
    rng, paired, level = batch.rng(), np.flatnonzero(data.partner >= 0), batch.options.level
    held, parts = rng.permutation(paired)[:_MOST_HELD_OUT], []
    # Where pairs are plenty, one fold holds out all that is needed.
    for rows in np.array_split(held, 1 if len(paired) > _FOLDS * len(held) else _FOLDS):
        others = np.setdiff1d(np.arange(len(data.labels)), data.partner[rows], assume_unique=True)
        fold, from_features = relation, fit.from_features
        if isinstance(from_features, GaussianPrior) and relation.source in ("standing pairs", "reference", "nothing"):
            rest = rng.permutation(np.setdiff1d(paired, rows, assume_unique=True))[:_MOST_HELD_OUT]
            pairs = Sides.paired(data.rows.features[rest], data.labels[data.partner[rest]], data.rows[rest].variances)
            start = ChannelFit.start(pairs, from_features.channel, "full", batch.noise_covariance)
            channel = start.select(pairs, np.ones(len(rest)), tails=len(start.channel.noise.weights) > 1).channel
            fold = msgspec.structs.replace(relation, channel=channel)
            from_features = msgspec.structs.replace(from_features, channel=channel)
        from_labels = _from_labels(batch, fold, data.labels[others], data.label_context[others])
        values = {"truth": data.labels[data.partner[rows]]}
        if relation.counts:
            per_unit = data.rows[rows].features / (1 if data.rows.exposure is None else data.rows.exposure[rows, None])
            values["raw"] = relation.counts.label_of(per_unit)
        elif data.labels.shape[1] == data.rows.features.shape[1]:
            values["raw"] = data.rows.features[rows]
        for side, estimator in (("features", from_features), ("labels", from_labels)):
            values |= dict(
                zip(
                    (f"{side}_{part}" for part in Estimate._fields),
                    estimator.estimate(data.rows[rows], level),
                    strict=True,
                )
            )
        parts.append(pd.concat([pd.DataFrame(cells).add_prefix(f"{name}_") for name, cells in values.items()], axis=1))
    return pd.concat(parts)


def _hold_out_features(batch: Batch, relation: Relation, data: _Training, from_labels: Estimator) -> pd.DataFrame:
    assert isinstance(from_labels, GaussianPrior | CountPrior)
    order = batch.rng().permutation(len(data.rows))
    held = order[: min(_MOST_HELD_OUT, len(order) // _FOLDS)]
    if not len(held):
        return pd.DataFrame({"features": [0.0], "labels": [0.0]})
    from_features = _from_features(batch, relation, data.rows[order[len(held) :]])
    return pd.DataFrame(
        {"features": from_features.log_density(data.rows[held]), "labels": from_labels.log_density(data.rows[held])}
    )


STAGE = Stage("scores", fit_scores, Scores)
