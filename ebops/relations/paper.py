"""The linear relation as Dytso and Poor estimate it: H = I, and K from the two sides' moments."""

import numpy as np

from ebops.bayes.noise import Channel
from ebops.bayes.paper import paper_covariance, require_paper_size
from ebops.numerics.gaussians import completed
from ebops.relations.base import Task
from ebops.relations.linear.relation import Linear
from ebops.relations.linear.standing import FEWEST_PAIRS, regress, sample_pairs


def fit_as_published(task: Task) -> Linear | None:
    channel = _channel(task)
    return Linear(channel, source="moments" if task.noise_covariance is None else "given") if channel else None


def _channel(task: Task) -> Channel | None:
    sides, known = task.sides, task.noise_covariance
    if known is None and sides.variances is not None and len(sides.variances):
        known = np.diag(sides.variances.mean(axis=0) + 1e-300)
    if sides.features.shape[1] != sides.labels.shape[1]:
        # The paper takes H as known. Here a regression supplies it.
        pairs = task.reference if len(task.reference.standing) >= FEWEST_PAIRS else sides
        return regress(sample_pairs(pairs, task.rng()), known).channel if len(pairs.standing) >= FEWEST_PAIRS else None
    if known is not None:
        return Channel.gaussian(known)
    features, labels = sides.features[sides.usable_rows], sides.labels[sides.usable_labels]
    if min(len(features), len(labels)) < 2:
        return None
    require_paper_size(len(features))
    return Channel.gaussian(paper_covariance(completed(features), completed(labels)))
