"""The kinds of relation, and the choice among them."""

from collections.abc import Callable
from functools import reduce
from operator import or_
from typing import Any

from ebops.options import Options
from ebops.relations.base import Relation, Task
from ebops.relations.counts import Counts
from ebops.relations.linear.relation import Linear
from ebops.relations.paper import fit_as_published

Learner = Callable[[Task], Relation | None]

# The simplest first, since it wins a tie.
KINDS: tuple[type[Relation], ...] = (Counts, Linear)
StoredRelation: Any = reduce(or_, KINDS)


def learners_for(options: Options) -> list[Learner]:
    """The one place where `model`, `method` and a stated noise decide which relations are tried."""
    if options.model != "gaussian":
        return [Counts.fit]
    if options.method == "paper":
        return [fit_as_published]
    return [Linear.fit] if options.states_noise else [kind.fit for kind in KINDS]


def choose_relation(task: Task) -> Relation | None:
    return next(filter(None, (learn(task) for learn in learners_for(task.options))), None)
