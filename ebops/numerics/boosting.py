"""Boosted trees, fitted fold by fold so that no row is scored by a model that saw it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np

from ebops.numerics.arrays import Floats, Ints
from ebops.numerics.threads import map_threads

# One thread each, since OpenMP's threads don't survive the fork of an Airflow task.
_SETTINGS = {"num_threads": 1, "verbosity": -1, "deterministic": True, "force_col_wise": True}
_ROUNDS_PER_LOOK = 5
_LARGEST_TARGET = 1e30  # LightGBM holds targets as 32-bit floats
_PATIENCE = 2  # looks at the held-out loss without a gain
_LEAST_GAIN = 2e-3  # of the loss, from one look to the next
_THREADED_CELLS = 50_000
_PREDICTED_ROWS = 50_000


class Trees(msgspec.Struct, frozen=True, eq=False):
    """One LightGBM model for each fold, as text. There are none if trees did not improve on where they started."""

    models: list[str] = []

    def predict(self, inputs: Floats, folds: Ints, width: int = 1) -> Floats:
        """Raw scores (n, width). A row uses its fold's model, or the mean of all if its fold is −1."""
        scores = np.zeros((len(inputs), width))
        shares = np.where(folds < 0, 1 / max(len(self.models), 1), 1)[:, None]
        jobs = []
        for fold, text in enumerate(self.models):
            rows = np.flatnonzero((folds == fold) | (folds < 0))
            jobs += [(_parsed(text), rows[at : at + _PREDICTED_ROWS]) for at in range(0, len(rows), _PREDICTED_ROWS)]
        parts = map_threads(lambda job: job[0].predict(inputs[job[1]], raw_score=True, num_threads=1), jobs)
        for (_, rows), part in zip(jobs, parts, strict=True):
            scores[rows] += shares[rows] * part.reshape(len(rows), width)
        return scores


@dataclass(frozen=True, eq=False)
class Examples:
    inputs: Floats  # (n, d), with NaN for empty cells
    categorical: Sequence[int]  # the inputs that are codes
    folds: Ints
    weights: Floats
    seed: int


def boost(examples: Examples, target: Floats, start: Floats, most_rounds: int, **settings: Any) -> Trees:
    """Add trees to the raw scores `start` until the loss on the held-out folds stops falling."""
    import lightgbm  # It takes over a second to import, which a run that needs no trees shouldn't pay.

    count, folds = len(target), examples.folds
    leaves, least = int(np.clip(np.sqrt(count) / 3, 4, 48)), int(np.clip(count // 100, 3, 20))
    sized = {"num_leaves": leaves, "min_data_in_leaf": least, "min_data_per_group": least, "cat_smooth": 5}
    settings = _SETTINGS | sized | {"seed": examples.seed % 2**31, "min_data_in_bin": 1, "lambda_l2": 1} | settings
    whole = lightgbm.Dataset(
        examples.inputs,
        np.clip(target, -_LARGEST_TARGET, _LARGEST_TARGET),
        weight=examples.weights,
        init_score=start,
        categorical_feature=list(examples.categorical),
        params=settings | {"feature_pre_filter": False},
    ).construct()
    boosters, sizes = [], np.bincount(folds, examples.weights) / examples.weights.sum()
    for fold in range(len(sizes)):
        fitted, held = (whole.subset(np.flatnonzero(rows).tolist()) for rows in (folds != fold, folds == fold))
        boosters.append(lightgbm.Booster(settings, fitted).add_valid(held, "held out"))

    threaded = examples.inputs.size > _THREADED_CELLS

    def advance(booster: Any, rounds: int = _ROUNDS_PER_LOOK) -> float:
        if threaded:
            booster.reset_parameter({"verbosity": -1})  # LightGBM keeps that for each thread
        for _ in range(rounds):
            booster.update()
        return float(booster.eval_valid()[0][2])

    losses, best = [sizes @ [advance(booster, 0) for booster in boosters]], 0
    while len(losses) - best <= _PATIENCE and len(losses) * _ROUNDS_PER_LOOK <= most_rounds:
        losses.append(sizes @ (map_threads(advance, boosters) if threaded else list(map(advance, boosters))))
        best = len(losses) - 1 if losses[-1] < losses[best] - _LEAST_GAIN * abs(losses[best]) else best
    rounds = best * _ROUNDS_PER_LOOK
    return Trees([booster.model_to_string(rounds).partition("end of trees")[0] for booster in boosters if rounds])


@lru_cache(maxsize=64)
def _parsed(text: str) -> Any:
    import lightgbm

    return lightgbm.Booster(model_str=text + "end of trees\n")
