"""Models for groups, which lean on each other where they are small or wholly scrambled."""

from collections.abc import Mapping

import numpy as np

from ebops.numerics.arrays import Floats, has_all, robust_scale
from ebops.swaps.learning import FEWEST_ROWS, Setting, learn_model
from ebops.swaps.model import Rows, SwapModel
from ebops.swaps.posterior import judge

_SMALL_GROUP = 50


def learn_groups(
    groups: Mapping[str, tuple[Rows, Rows]], everyone: tuple[Rows, Rows], setting: Setting, seed: int
) -> tuple[dict[str, SwapModel], SwapModel | None]:
    """From each group's rows and reference: the groups' own models, and one for the rest if the groups are alike."""
    distinct = {key: np.unique(rows.values[has_all(rows.values)][:5000], axis=0) for key, (rows, _) in groups.items()}
    pooled, flipped = learn_model(*everyone, setting, np.random.default_rng(seed)), set[str]()
    centres = {key: np.median(values, axis=0) for key, values in distinct.items() if len(values)}
    if pooled and centres:
        verdicts = judge(
            pooled, Rows(np.array(list(centres.values())), _mean_contexts(groups, centres)), np.random.default_rng(seed)
        )
        undo = np.argsort(pooled.scrambles, axis=1)[verdicts.best]
        flipped = {key for key, best in zip(centres, verdicts.best, strict=True) if best}
        if not _are_alike(np.take_along_axis(np.array(list(centres.values())), undo, axis=1)):
            pooled = None
    spreads = [robust_scale(values) ** 2 for values in distinct.values() if len(values) >= FEWEST_ROWS]
    spread, models = np.median(spreads, axis=0) if spreads else None, {}
    for key, (rows, reference) in groups.items():
        if pooled and len(reference) < _SMALL_GROUP and (key in flipped or len(distinct[key]) < _SMALL_GROUP):
            continue
        if model := learn_model(rows, reference, setting, np.random.default_rng(seed), spread):
            models[key] = model
    return models, pooled


def _mean_contexts(groups: Mapping[str, tuple[Rows, Rows]], centres: Mapping[str, Floats]) -> Floats:
    return np.array([groups[key][0].context.mean(axis=0) for key in centres])


def _are_alike(centres: Floats) -> bool:
    """Whether nearly all groups agree on how the columns differ. Countries don't: one can be another's mirror image."""
    contrasts = centres - centres.mean(axis=1, keepdims=True)
    usual = np.median(contrasts, axis=0)
    return bool((np.linalg.norm(contrasts - usual, axis=1) < 0.6 * np.linalg.norm(usual)).mean() >= 0.9)
