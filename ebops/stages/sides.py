"""A batch as the arrays that the methods take, one group at a time."""

import numpy as np
import pandas as pd

from ebops.bayes.counts import CountModel, Geometric, Poisson
from ebops.columns.numbers import refuse_cells, spells_numbers
from ebops.errors import InputError
from ebops.matching.relation import Sides
from ebops.numerics.arrays import Ints
from ebops.stages.batch import Batch, Group

POOLED = "*"  # the key of a fit to all groups together


def whole(batch: Batch) -> Group:
    """All groups as one."""
    reference = np.arange(0 if batch.reference is None else len(batch.reference))
    return Group(POOLED, np.arange(len(batch)), np.arange(len(batch.label_ids)), reference)


def sides_of(batch: Batch, group: Group) -> Sides:
    """The labels are the second table's if two are joined. Otherwise the standing ones come first, row by row."""
    rows, errors, exposure = group.rows, batch.errors, batch.exposure
    features, variances = batch.features[rows], None
    if errors is not None:
        # A value whose error is unknown gets the largest that its column has in the group.
        variances = np.where(np.isnan(errors[rows]), np.fmax.reduce(errors[rows], initial=0), errors[rows]) ** 2
    if exposure is not None:
        features[~(exposure[rows] > 0)] = np.nan
        exposure = np.where(exposure[rows] > 0, exposure[rows], 1)
    if batch.joins_two_tables:
        return Sides(features, batch.unpaired_labels[group.labels], np.full(len(rows), -1), variances, exposure)
    paired = Sides.paired(features, batch.standing_labels[rows], variances, exposure)
    if not len(group.labels):
        return paired
    return Sides(
        features, np.vstack([paired.labels, batch.unpaired_labels[group.labels]]), paired.own, variances, exposure
    )


def reference_sides(batch: Batch, group: Group) -> Sides:
    trusted = batch.trusted
    if trusted is None:
        return Sides.paired(batch.features[:0], batch.standing_labels[:0])
    return sides_of(trusted, Group(group.key, group.reference, np.empty(0, np.intp), np.empty(0, np.intp)))


def in_order(frame: pd.DataFrame | None, column: str | None, rows: Ints) -> Ints | None:
    """Positions in `rows`, sorted by `column` and without those where it is empty. None if there is no such column."""
    if frame is None or column is None or column not in frame.columns:
        return None
    keys = frame[column].take(rows).reset_index(drop=True).dropna()
    try:
        return (
            (pd.to_numeric(keys.astype(object)) if spells_numbers(keys) else keys)
            .sort_values(kind="stable")
            .index.to_numpy()
        )
    except TypeError:
        raise InputError(f"order_by column {column!r} mixes values that can't be compared.") from None


def count_model(batch: Batch) -> CountModel | None:
    options = batch.options
    if options.model == "poisson":
        return Poisson(options.poisson_scale, options.poisson_background)
    return Geometric() if options.model == "geometric" else None


def require_sound_noise(batch: Batch) -> None:
    """Refuse options and values that don't suit the noise model, even if no later step would use them."""
    options, _, _ = batch.options, batch.noise_covariance, batch.errors
    if options.exposure_column and options.model != "poisson":
        raise InputError("exposure_column needs model='poisson'.")
    if options.model == "gaussian":
        return
    if options.error_columns or options.noise_covariance:
        raise InputError(f"The {options.model} model has its own noise: leave out error_columns and noise_covariance.")
    if len(options.feature_columns) != len(options.label_columns):
        raise InputError(f"The {options.model} model needs one label column for each feature column.")
    counts = batch.features
    refuse_cells(
        (counts < 0) | (counts % 1 > 0), counts, options.feature_columns, batch.ids, "a count is a whole number ≥ 0"
    )
    most, rule = (
        (np.inf, "a Poisson label is ≥ 0") if options.model == "poisson" else (1, "a geometric label is in [0, 1]")
    )
    for labels, ids in ((batch.standing_labels, batch.ids), (batch.unpaired_labels, batch.label_ids)):
        refuse_cells((labels < 0) | (labels > most), labels, batch.label_columns, ids, rule)
