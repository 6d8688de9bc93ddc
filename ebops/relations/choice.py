"""The kinds of relation, and the choice among them."""

from collections.abc import Callable
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np

from ebops.matching.posterior import misfit_probability
from ebops.matching.sides import Sides
from ebops.numerics.arrays import Floats, random_partners, robust_scale, sample_rows
from ebops.options import Options
from ebops.relations.agreement.relation import Agreement
from ebops.relations.base import Relation, Task
from ebops.relations.counts import Counts
from ebops.relations.learned.inverse import Inverse
from ebops.relations.learned.reading import are_tame
from ebops.relations.learned.relation import Learned
from ebops.relations.linear.relation import Linear
from ebops.relations.paper import fit_as_published
from ebops.relations.ruled.relation import Ruled
from ebops.relations.texts.relation import SharedWords
from ebops.relations.unpaired_choice import choose_without_pairs

Learner = Callable[[Task], Relation | None]

# The simplest first, since it wins a tie.
KINDS: tuple[type[Relation], ...] = (Counts, Linear, Learned, Inverse, Agreement, SharedWords, Ruled)
StoredRelation: Any = reduce(or_, KINDS)
_SCORED_PAIRS = 6000
_RANDOM_PAIRS = 4  # for each of those
_SHARP = np.log(20)  # a sound pair's mean log ratio
_CLEARLY = 1.0  # standard errors of the difference in loss


def learners_for(options: Options) -> list[Learner]:
    """The one place where `model`, `method` and a stated noise decide which relations are tried."""
    if options.model != "gaussian":
        return [Counts.fit]
    if options.method == "paper":
        return [fit_as_published]
    return [Linear.fit] if options.states_noise else [kind.fit for kind in KINDS]


class Choice(NamedTuple):
    relation: Relation | None
    judge: Relation | None  # whose ranks a test may trust


def choose_relation(task: Task) -> Choice:
    """A relation that is fitted to the pairs it judges takes its own misfits for damage, unless it is very sharp."""
    fits = [relation for learn in learners_for(task.options) if (relation := learn(task))]
    if len(task.sides.standing) and (
        proven := [fit for fit in fits if isinstance(fit, Ruled) and fit.source == "reference"]
    ):
        return Choice(proven[0], proven[0])  # it has shown the pairs to be mixed up, so a fit to them learns the damage
    best = _best(fits, task)
    cross_fitted = [relation for relation in fits if relation.is_cross_fitted and relation.source == "standing pairs"]
    if (
        best
        and cross_fitted
        and cross_fitted[0].has_likelihood
        and not best.is_cross_fitted
        and not _is_sharp(best, task)
    ):
        return Choice(best, cross_fitted[0])
    return Choice(best, best)


def _is_sharp(relation: Relation, task: Task) -> bool:
    rows = task.sides.standing[sample_rows(len(task.sides.standing), _SCORED_PAIRS, task.rng())]
    each = np.arange(len(rows))
    own = relation.likelihood(task.sides.pairs(rows, task.sides.own[rows])).log_ratio(each, each)
    return bool(np.average(own, weights=1 - misfit_probability(own) + 1e-12) > _SHARP)


def _best(fits: list[Relation], task: Task) -> Relation | None:
    """The relation that does best on rows it was not fitted to. A later kind has to do clearly better."""
    if len(fits) < 2:
        return next(iter(fits), None)
    if task.links and (linking := [relation for relation in fits if relation.has_likelihood]):
        if all(relation.source == "links" for relation in linking):
            return choose_without_pairs(task, linking)
        return _least_loss(linking, task, _pair_losses)
    # A relation learnt from its own links says that the standing pairs are wrong, and so no test of it.
    return next((relation for relation in fits if relation.source == "links"), None) or _least_loss(fits, task, _errors)


def _least_loss(fits: list[Relation], task: Task, loss: Callable[[Relation, Sides, Task], Floats]) -> Relation:
    """`loss` gives one or more losses for each pair, (k, n): the batch's, unless only the reference's served."""
    from_reference = all(relation.source != "standing pairs" for relation in fits)
    sides = task.reference if from_reference and len(task.reference.standing) else task.sides
    rows = sides.standing[sample_rows(len(sides.standing), _SCORED_PAIRS, task.rng())]
    rows = rows[are_tame(sides.pairs(rows, sides.own[rows]))]
    if len(fits) < 2 or len(rows) < 2:
        return fits[0]
    pairs = sides.pairs(rows, sides.own[rows])
    best, least = fits[0], loss(fits[0], pairs, task)
    for relation in fits[1:]:
        losses = loss(relation, pairs, task)
        gains, margins = (least - losses).mean(axis=1), _CLEARLY * (least - losses).std(axis=1) / np.sqrt(len(rows))
        if (gains > margins).any() and gains[0] >= -margins[0]:
            best, least = relation, losses
    return best


def _pair_losses(relation: Relation, pairs: Sides, task: Task) -> Floats:
    """The logistic loss of telling each standing pair from random ones, given that some share of them is misplaced."""
    likelihood, rows, rng = relation.likelihood(pairs), np.arange(len(pairs.own)), task.rng()
    own = likelihood.log_ratio(rows, rows)
    random = [likelihood.log_ratio(rows, random_partners(0 * rows, rng)) for _ in range(_RANDOM_PAIRS)]
    share = np.clip(misfit_probability(own).mean(), 1e-6, 1 - 1e-6)
    own, random = (np.logaddexp(np.log(share), np.log1p(-share) + np.asarray(ratios)) for ratios in (own, random))
    return (np.logaddexp(0, -own) + np.logaddexp(0, random).mean(axis=0))[None]


def _errors(relation: Relation, pairs: Sides, task: Task) -> Floats:
    """Each pair's squared error, and interval score (Gneiting and Raftery, 2007), in units of the labels' spread."""
    truth, level, scale = pairs.labels, task.options.level, robust_scale(pairs.labels)
    value, low, high, *_ = relation.predict(pairs, level)
    outside = np.maximum(low - truth, 0) + np.maximum(truth - high, 0)
    losses = np.array([np.square((value - truth) / scale), (high - low + 2 / (1 - level) * outside) / scale])
    return np.where(np.isnan(truth), 0, np.nan_to_num(losses, nan=1e6)).sum(axis=2)
