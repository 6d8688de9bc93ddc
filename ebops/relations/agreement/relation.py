"""The relation between two records of one thing."""

from typing import ClassVar

import msgspec
import numpy as np
import pandas as pd

from ebops.matching.sides import Sides
from ebops.numerics.arrays import Bools
from ebops.relations.agreement.dependence import Lifts, learn_lifts
from ebops.relations.agreement.distance import Distance
from ebops.relations.agreement.fields import Field, Pairs, fields_of
from ebops.relations.agreement.learning import Fit, first_guess, fit_to_links, fit_to_pairs
from ebops.relations.agreement.likelihood import AgreementLikelihood
from ebops.relations.agreement.pairing import in_order, is_too_large, pair_columns
from ebops.relations.agreement.spelling import Spelling
from ebops.relations.base import Relation, Task

_FEWEST_PAIRS = 5
_ENOUGH_PAIRS = 50  # so many right pairs teach the relation, however many others are wrong
_PRICE_OF_A_COLUMN = 1.5  # in log(pairs): BIC's for three weights, which is about as many as a column uses
_LEAST_EVIDENCE = 3.0
_PROBED_ROWS = 2000
_LEAST_REPEATED_SHARE = 0.2


class Agreement(Relation, frozen=True, eq=False, tag="agreement"):
    """Features and labels are copies of each other, but for typing errors, rounding and the like."""

    can_fill: ClassVar[bool] = False
    comparisons: list[Spelling | Distance]
    lifts: Lifts = msgspec.field(default_factory=dict)
    pairs: Pairs | None = None  # the columns of each comparison, unless they correspond in order

    @classmethod
    def fit(cls, task: Task) -> "Agreement | None":
        sides, rng = task.sides.usable(), task.rng()
        if not task.links or not (pairs := _comparable_columns(sides)):
            return None
        fields = fields_of(sides, pairs)
        start, lifts = first_guess(fields, rng), learn_lifts(fields, task.rng())
        standing = _from_pairs(sides, fields, rng)
        if standing and standing.pairs >= min(_ENOUGH_PAIRS, len(sides.standing) / 2):
            # Where pairs stand, the relations that can also fill serve numbers, and any label that is to be filled.
            fillable = task.fills and any(kind.kind != "text" for kind in sides.label_kinds)
            if sides.is_numeric or fillable:
                return None
            return cls(standing.comparisons, lifts, pairs, source="standing pairs")
        if trusted := _from_pairs(task.reference, fields_of(task.reference, pairs), rng):
            return cls(trusted.comparisons, lifts, pairs, source="reference")
        # In one table, a column that holds another's values in another order is common: mentors, opponents, next stops.
        may_search = len(fields) > 1 or not len(sides.standing)
        if may_search and (
            linked := fit_to_links(sides, fields, start, lifts, task.options.overlap, task.copies_rate, rng)
        ):
            overlap = min(linked.pairs / min(len(sides.features), len(sides.labels)), 1)
            return cls(linked.comparisons, lifts, pairs, source="links", overlap=float(overlap))
        return None

    def likelihood(self, sides: Sides, columns: Bools | None = None) -> AgreementLikelihood:
        pairs = self.pairs or in_order(len(self.comparisons))
        counted = None if columns is None else columns[[feature for feature, _ in pairs]]
        return AgreementLikelihood(self.comparisons, fields_of(sides, pairs), sides, self.lifts, counted)


def _comparable_columns(sides: Sides) -> Pairs:
    """In one table they correspond in order. Numbers that never recur are measurements, for the linear relation."""
    (count, width), (label_count, label_width) = sides.features.shape, sides.labels.shape
    if not count or not label_count or (len(sides.standing) and width != label_width) or is_too_large(sides):
        return []
    pairs = in_order(width) if len(sides.standing) else pair_columns(sides)
    probes = sides.features[:: max(1, count // _PROBED_ROWS)].T
    recur = (
        pd.Series(sides.labels[:, label]).isin(probes[feature][~np.isnan(probes[feature])]).sum()
        >= _LEAST_REPEATED_SHARE * probes.shape[1] * min(1, label_count / count)
        for feature, label in pairs
    )
    return pairs if not sides.is_numeric or any(recur) else []


def _from_pairs(sides: Sides, fields: list[Field], rng: np.random.Generator) -> Fit | None:
    """The fit to the standing pairs, if they show a relation."""
    if len(sides.standing) < _FEWEST_PAIRS:
        return None
    fit = fit_to_pairs(sides, fields, first_guess(fields, rng), rng)
    price = _PRICE_OF_A_COLUMN * len(fields) * np.log(len(sides.standing))
    return fit if fit.pairs >= _FEWEST_PAIRS - 0.5 and fit.evidence - price > _LEAST_EVIDENCE else None
