"""Covariance estimation: fit each group's relation, and weigh the pairs that it rests on."""

import logging
from collections.abc import Mapping

import numpy as np
import pandas as pd
from msgspec.structs import replace

from ebops.errors import NotIdentifiedError
from ebops.matching.posterior import misfit_probability
from ebops.matching.sides import Sides
from ebops.relations.base import Relation, Task
from ebops.relations.choice import StoredRelation, choose_relation
from ebops.relations.linear.standing import FEWEST_PAIRS
from ebops.stages.batch import Batch
from ebops.stages.groups import POOLED, Group, fit_for
from ebops.stages.run import Artifact, Run, Stage, stacked
from ebops.stages.shifts import Shifts, find_shifts
from ebops.stages.sides import plan_groups, reference_sides, require_sound_noise, whole

_LOG = logging.getLogger(__name__)
_MOST_COLUMNS_IN_A_SUMMARY = 20
_NOT_IDENTIFIED = (
    "The noise can't be learnt from these data. Supply noise_covariance or error_columns (with as many label columns "
    f"as feature columns), or at least {FEWEST_PAIRS} labelled rows, in the table or in a reference."
)


def estimate_covariance(run: Run) -> Artifact:
    """Table `pairs` (row, label, weight) holds the standing pairs. The others are those of `Shifts`.

    A label is named by the position of the row that holds it.
    """
    batch, saved = run.batch, run.fitted.get("covariance")
    require_sound_noise(batch)
    shifts = find_shifts(batch, saved)
    relations = _fit_relations(batch, shifts, saved or {})
    if not relations and _needs_noise(batch):
        raise NotIdentifiedError(_NOT_IDENTIFIED)
    pairs = [
        _weighed_pairs(group, shifts.undone(batch, group), relation)
        for group in batch.groups
        if (relation := fit_for(relations, group))
    ]
    noise = {key: matrix.tolist() for key, fit in relations.items() if (matrix := fit.noise_covariance) is not None}
    narrow = len(batch.options.feature_columns) <= _MOST_COLUMNS_IN_A_SUMMARY
    summary = {
        "noise_covariance": batch.per_group(noise) if narrow else None,
        "learnt_from": batch.per_group({key: relation.source for key, relation in relations.items()}),
        "warnings": shifts.warnings[:10],
    }
    return Artifact(relations, {"pairs": stacked(pairs, "weight"), **shifts.tables}, summary)


def _fit_relations(batch: Batch, shifts: Shifts, saved: Mapping[str, Relation]) -> dict[str, Relation]:
    """A relation for each large group, and a pooled one for the groups that are small or have none."""
    relations = dict(saved)
    for group in plan_groups(batch)[0]:
        if not fit_for(saved, group) and (relation := _learn(batch, group, shifts)):
            relations[group.key] = replace(relation, lag=shifts.lags.get(group.key, 0))
    lacking = len(batch.groups) > 1 and not all(fit_for(relations, group) for group in batch.groups)
    if lacking and (pooled := _learn(batch, whole(batch), shifts)):
        relations[POOLED] = pooled
    return relations


def _needs_noise(batch: Batch) -> bool:
    """Linking and repairing can decline and say why. Filling with nothing to go on is an error."""
    if np.isnan(batch.features).all():
        return False
    if batch.goal == "repair":
        return bool(np.isnan(batch.standing_labels).all()) and not batch.joins_two_tables
    return batch.goal == "fill" and bool(np.isnan(batch.standing_labels).any())


def _learn(batch: Batch, group: Group, shifts: Shifts) -> Relation | None:
    _LOG.info("Learning how features and labels relate%s", batch.within(group))
    sides, reference = shifts.undone(batch, group), reference_sides(batch, group)
    return choose_relation(Task(sides, reference, batch.options, batch.noise_covariance, batch.goal != "fill"))


def _weighed_pairs(group: Group, sides: Sides, relation: Relation) -> dict[str, np.ndarray]:
    rows = sides.standing
    weight = np.ones(len(rows))
    if len(rows) and relation.can_link:
        everyone = np.arange(len(rows))
        weight -= misfit_probability(relation.likelihood(sides.standing_pairs()).log_ratio(everyone, everyone))
    return {"row": group.rows[rows], "label": group.rows[sides.own[rows]], "weight": weight}


def within_group(table: pd.DataFrame, batch: Batch) -> list[pd.DataFrame]:
    """A table of pairs cut by group, with `row` and `label` as positions within the group."""
    code, place = np.empty((2, len(batch)), np.intp)
    for index, group in enumerate(batch.groups):
        code[group.rows], place[group.rows] = index, np.arange(len(group.rows))
    local = table.assign(row=place[table["row"]], label=place[table["label"]])
    parts = dict(list(local.groupby(code[table["row"]])))
    return [parts.get(index, local[:0]) for index in range(len(batch.groups))]


STAGE = Stage("covariance", estimate_covariance, dict[str, StoredRelation])
