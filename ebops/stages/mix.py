"""γ-mixing: weigh the two estimators against each other, and give their mixed estimate."""

from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from ebops.bayes.estimates import Estimate
from ebops.bayes.mixing import gamma_by_error, gamma_by_likelihood, interval_stretch
from ebops.numerics.arrays import Floats, Ints
from ebops.options import Options
from ebops.relations.estimators import Estimators
from ebops.stages.context import context_matrix
from ebops.stages.groups import POOLED, Group
from ebops.stages.run import Artifact, Run, Stage
from ebops.stages.scores import Scores, observations

_CURVE = np.linspace(0, 1, 21)


class Mix(msgspec.Struct, frozen=True, eq=False):
    gamma: float
    stretch: Floats  # of each column's interval


def mix_estimators(run: Run) -> Artifact:
    """Table `risk`: the held-out mean squared error at each γ, over all groups."""
    batch, scores = run.batch, run.artifacts["scores"]
    mixes: dict[str, Mix] = dict(run.fitted.get("mix", {}))
    held_out, densities = (
        dict(list(scores.tables[name].groupby("group"))) if name in scores.tables else {}
        for name in ("held_out", "densities")
    )
    mixed = []
    for index, (key, fit) in enumerate(scores.fit.groups.items() if not mixes else ()):
        gamma, stretch = (
            _gamma(batch.options, fit, held_out.get(index), densities.get(index)),
            np.ones(len(batch.label_columns)),
        )
        if index in held_out:
            mixed.append(_held(held_out[index], "features").mixed(_held(held_out[index], "labels"), gamma))
            if fit.missing_at_random:
                stretch = interval_stretch(mixed[-1], _cells(held_out[index], "truth"), batch.options.level)
        mixes[key] = Mix(gamma, stretch)
    summary: dict[str, Any] = {"gamma": batch.per_group({key: mix.gamma for key, mix in mixes.items()})}
    if not mixed:
        return Artifact(mixes, {}, summary)
    table = scores.tables["held_out"]
    truth, raw = _cells(table, "truth"), _cells(table, "raw")
    summary["held_out"] = {
        "rows": len(table),
        "mean_squared_error": _error(np.vstack([part.mean for part in mixed]), truth),
        "raw_features_mean_squared_error": _error(raw, truth) if raw.size else None,
    }
    from_features, from_labels = _held(table, "features"), _held(table, "labels")
    risk = [_error(from_features.mixed(from_labels, gamma).mean, truth) for gamma in _CURVE]
    return Artifact(mixes, {"risk": pd.DataFrame({"gamma": _CURVE, "risk": risk})}, summary)


def estimate(run: Run, group: Group, rows: Ints, *, given_labels: bool) -> Estimate:
    """The mixed estimate for `rows` of a group; NaN if the group has no fit.

    With `given_labels`, the cells that a partly empty label has count as evidence.
    """
    batch, level = run.batch, run.batch.options.level
    scores: Scores = run.artifacts["scores"].fit
    key = next((key for key in (group.key, POOLED) if key in scores.groups), None)
    if key is None or not len(rows):
        return Estimate(*np.full((3, len(rows), len(batch.label_columns)), np.nan))
    fit, mix, positions = scores.groups[key], run.artifacts["mix"].fit[key], group.rows[rows]
    context = context_matrix(
        scores.context,
        batch.table.take(positions) if scores.context else pd.DataFrame(index=positions),
        batch.ids[positions],
    )
    seen = observations(batch, positions, context)
    if given_labels:
        seen = replace(seen, labels=batch.standing_labels[positions])
    if fit.from_labels is None or mix.gamma == 1:
        return fit.from_features.estimate(seen, level).stretched(mix.stretch)
    from_labels = fit.from_labels.estimate(seen, level)
    return (
        fit.from_features.estimate(seen, level).mixed(from_labels, mix.gamma) if mix.gamma else from_labels
    ).stretched(mix.stretch)


def _gamma(options: Options, fit: Estimators, held_out: pd.DataFrame | None, densities: pd.DataFrame | None) -> float:
    if fit.from_labels is None:
        return 1.0
    if isinstance(options.gamma, float | int):
        return float(options.gamma)
    if options.gamma == "paper" or options.method == "paper":
        return fit.feature_rows / (fit.feature_rows + fit.label_rows)
    if not fit.missing_at_random:
        return 1.0
    if held_out is not None:
        return gamma_by_error(*(_cells(held_out, name) for name in ("features_mean", "labels_mean", "truth")))
    assert densities is not None
    return gamma_by_likelihood(densities["features"].to_numpy(), densities["labels"].to_numpy())


def _cells(table: pd.DataFrame, name: str) -> Floats:
    return table.filter(regex=rf"^{name}_\d+$").to_numpy(float)


def _held(table: pd.DataFrame, side: str) -> Estimate:
    return Estimate(*(_cells(table, f"{side}_{part}") for part in Estimate._fields))


def _error(estimates: Floats, truth: Floats) -> float:
    """Squared error summed over the columns, as the paper measures it."""
    return float(np.ma.masked_invalid(np.square(estimates - truth)).mean(axis=0).filled(0).sum())


STAGE = Stage("mix", mix_estimators, dict[str, Mix])
