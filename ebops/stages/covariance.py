"""Covariance estimation: fit H, b and K for each group, and weigh the pairs that they rest on."""

import logging
from collections.abc import Mapping
from functools import cache

import numpy as np
import pandas as pd
from msgspec.structs import replace

from ebops.bayes.noise import Channel
from ebops.bayes.paper import paper_covariance
from ebops.errors import NotIdentifiedError
from ebops.matching.count_likelihood import CountLikelihood
from ebops.matching.learning import learn_relation
from ebops.matching.likelihood import GaussianLikelihood, Likelihood
from ebops.matching.posterior import misfit_probability
from ebops.matching.relation import Relation, Sides
from ebops.matching.standing import FEWEST_PAIRS, regress, sample_pairs
from ebops.numerics.arrays import Bools
from ebops.numerics.gaussians import completed
from ebops.stages.batch import Batch, Group
from ebops.stages.run import Artifact, Run, Stage, stacked
from ebops.stages.shifts import find_shift, realigned
from ebops.stages.sides import POOLED, count_model, reference_sides, require_sound_noise, sides_of, whole

_LOG = logging.getLogger(__name__)
_SMALL_GROUP = 30  # labels, and 5 more for each column
_NOT_IDENTIFIED = (
    "The noise can't be learnt from these data. Supply noise_covariance or error_columns (with as many label columns "
    f"as feature columns), or at least {FEWEST_PAIRS} labelled rows, in the table or in a reference."
)


def estimate_covariance(run: Run) -> Artifact:
    """Tables: `pairs` (row, label, weight), the standing pairs; `shifted` (row, label, probability), those of shifts.

    A label is named by the position of the row that holds it.
    """
    batch, saved = run.batch, run.fitted.get("covariance")
    require_sound_noise(batch)
    relations: dict[str, Relation] = dict(saved or {})
    pairs, shifted, warnings = [], [], []

    @cache
    def pooled() -> Relation | None:
        return _learn(batch, whole(batch), sides_of(batch, whole(batch)))

    for group in batch.groups:
        sides, relation = sides_of(batch, group), relation_for(relations, group) if saved else None
        shift = None
        if batch.options.method == "auto" and batch.goal != "fill":
            shift = find_shift(batch, group, sides, relation.lag if relation else None)
        if shift:
            shifted.append(
                {"row": group.rows[shift.rows], "label": group.rows[shift.labels], "probability": shift.probability}
            )
            sides = realigned(sides, shift.rows, shift.labels)
            if len(shift.affected) and not len(shift.rows):
                warnings.append(
                    f"The {shift.words}{batch.within(group)}. A source can lag by nature, so nothing was moved. "
                    "Give a reference to show the normal lag."
                )
        if relation is None:
            small = len(batch.groups) > 1 and _is_small(batch, group, sides)
            relation = pooled() if small else None
            if relation is None or relation.source == "nothing":
                relation = _learn(batch, group, sides) or relation
            if relation is None and len(batch.groups) > 1:
                relation = pooled()
        if relation is None:
            continue
        if shift and shift.lag:
            relation = replace(relation, lag=shift.lag)
        relations[POOLED if pooled.cache_info().currsize and relation is pooled() else group.key] = relation
        pairs.append(_weighed_pairs(batch, group, sides, relation))
    if not relations and _needs_noise(batch):
        raise NotIdentifiedError(_NOT_IDENTIFIED)
    noise = {key: relation.channel.covariance.tolist() for key, relation in relations.items() if relation.channel}
    summary = {
        "noise_covariance": batch.per_group(noise) if len(batch.options.feature_columns) <= 20 else None,
        "learnt_from": batch.per_group({key: relation.source for key, relation in relations.items()}),
        "warnings": warnings[:10],
    }
    tables = {"pairs": stacked(pairs, "weight"), "shifted": stacked(shifted, "probability")}
    return Artifact(relations, tables, summary)


def relation_for(relations: Mapping[str, Relation], group: Group) -> Relation | None:
    return relations.get(group.key) or relations.get(POOLED)


def likelihood_of(relation: Relation, sides: Sides, columns: Bools | None = None) -> Likelihood:
    if relation.counts:
        return CountLikelihood(relation.counts, sides, columns)
    return GaussianLikelihood(relation, sides, columns)


def _needs_noise(batch: Batch) -> bool:
    """Linking and repairing can decline and say why. Filling with nothing to go on is an error."""
    if np.isnan(batch.features).all():
        return False
    if batch.goal == "repair":
        return bool(np.isnan(batch.standing_labels).all()) and not batch.joins_two_tables
    return batch.goal == "fill" and bool(np.isnan(batch.standing_labels).any())


def _is_small(batch: Batch, group: Group, sides: Sides) -> bool:
    pairs = min(sides.usable_rows.sum(), sides.usable_labels.sum()) + len(group.reference)
    return bool(pairs < _SMALL_GROUP + 5 * len(batch.label_columns))


def _learn(batch: Batch, group: Group, sides: Sides) -> Relation | None:
    _LOG.info("Learning how features and labels relate%s", batch.within(group))
    if counts := count_model(batch):
        return Relation(None, "given", counts=counts)
    known, reference = batch.noise_covariance, reference_sides(batch, group)
    if batch.options.method == "paper":
        channel = _paper_channel(batch, sides, reference)
        return Relation(channel, "moments" if known is None else "given") if channel else None
    search = batch.goal != "fill" or (known is None and sides.variances is None)
    return learn_relation(sides, reference, known, batch.options.overlap, batch.rng(), search=search)


def _paper_channel(batch: Batch, sides: Sides, reference: Sides) -> Channel | None:
    known = batch.noise_covariance
    if known is None and sides.variances is not None and len(sides.variances):
        known = np.diag(sides.variances.mean(axis=0) + 1e-300)
    if sides.features.shape[1] != sides.labels.shape[1]:
        # The paper takes H as known. Here a regression supplies it.
        pairs = reference if len(reference.standing) >= FEWEST_PAIRS else sides
        return regress(sample_pairs(pairs, batch.rng()), known).channel if len(pairs.standing) >= FEWEST_PAIRS else None
    if known is not None:
        return Channel.gaussian(known)
    features, labels = sides.features[sides.usable_rows], sides.labels[sides.usable_labels]
    if min(len(features), len(labels)) < 2:
        return None
    batch.require_paper_size(len(features))
    return Channel.gaussian(paper_covariance(completed(features), completed(labels)))


def _weighed_pairs(batch: Batch, group: Group, sides: Sides, relation: Relation) -> dict[str, np.ndarray]:
    rows = sides.standing
    weight = np.ones(len(rows))
    if len(rows) and relation.can_link and batch.options.method == "auto":
        everyone = np.arange(len(rows))
        weight -= misfit_probability(
            likelihood_of(relation, sides.pairs(rows, sides.own[rows])).log_ratio(everyone, everyone)
        )
    return {"row": group.rows[rows], "label": group.rows[sides.own[rows]], "weight": weight}


def within_group(table: pd.DataFrame, batch: Batch) -> list[pd.DataFrame]:
    """A table of pairs cut by group, with `row` and `label` as positions within the group."""
    code, place = np.empty((2, len(batch)), np.intp)
    for index, group in enumerate(batch.groups):
        code[group.rows], place[group.rows] = index, np.arange(len(group.rows))
    local = table.assign(row=place[table["row"]], label=place[table["label"]])
    parts = dict(list(local.groupby(code[table["row"]])))
    return [parts.get(index, local[:0]) for index in range(len(batch.groups))]


STAGE = Stage("covariance", estimate_covariance, dict[str, Relation])
