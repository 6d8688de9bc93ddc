"""The relation between two texts about one thing."""

from collections.abc import Iterable
from itertools import chain, compress
from typing import ClassVar

import numpy as np

from ebops.columns.kinds import Column
from ebops.columns.words import are_phrases
from ebops.matching.sides import Sides
from ebops.matching.twins import required_log_p
from ebops.numerics.arrays import Bools, Floats, Ints
from ebops.relations.agreement.distance import Distance
from ebops.relations.agreement.fields import Pairs, fields_of
from ebops.relations.agreement.pairing import is_too_large, pair_columns
from ebops.relations.agreement.spelling import Spelling
from ebops.relations.base import Relation, Source, Task
from ebops.relations.texts.deciding import deciding_words
from ebops.relations.texts.learning import fit_odds
from ebops.relations.texts.likelihood import WordLikelihood
from ebops.relations.texts.odds import Odds
from ebops.relations.texts.records import Records
from ebops.relations.texts.strangers import are_written_alike, find_twins

_FEWEST_PAIRS = 3
_FEWEST_STANDING = 20
# Of its sure pairs where the tables are written alike, and of all its pairs where they are not.
_ALIKE_CLAIM, _UNLIKE_CLAIM = 0.9, 0.98
_TELLING = 0.2  # the share of standing pairs that their words must single out


class SharedWords(Relation, frozen=True, eq=False, tag="words"):
    """A row and its label say some of the same things, in whichever columns."""

    can_fill: ClassVar[bool] = False
    misfits_fade: ClassVar[bool] = False  # two texts about one thing may share no word
    features: list[int]  # the columns whose words are compared
    labels: list[int]
    pairs: Pairs  # the columns that are compared as numbers
    comparisons: list[Spelling | Distance]
    odds: Odds
    claim: float = 0.0  # a relation that compares column with column is preferred if it finds this overlap

    @classmethod
    def fit(cls, task: Task) -> "SharedWords | None":
        sides = task.sides.usable()
        if not task.links or (columns := _compared_columns(sides, task.fills)) is None:
            return None
        features, labels, pairs = columns
        records, reference = Records.of(sides, features, labels), task.reference.usable()
        trials: tuple[tuple[Sides, Source], ...] = (sides, "standing pairs"), (reference, "reference")
        for known, source in trials:
            if len(known.standing) >= _FEWEST_STANDING:
                words = records if known is sides else Records.of(known, features, labels)
                fit = fit_odds(known, words, fields_of(known, pairs), task.rng())
                if fit and fit.sure_in_place >= _TELLING:
                    return cls(*columns, fit.comparisons, fit.odds, source=source)
        # In one table, a text may well be about another row by nature: "mentored by …", "readers also bought …".
        if len(sides.standing):
            return None
        # Tables that are written alike must show twins. Otherwise nothing but the fit can tell.
        are_alike = are_written_alike(records)
        if are_alike and find_twins(records, task.rng()).log_p > required_log_p(sides, task.copies_rate):
            return None
        fit = fit_odds(sides, records, fields_of(sides, pairs), task.rng())
        if not fit or fit.likely_pairs < _FEWEST_PAIRS:
            return None
        overlap = float(min(fit.pairs / min(len(sides.own), len(sides.labels)), 1))
        claim = float(overlap * (fit.sure_share * _ALIKE_CLAIM if are_alike else _UNLIKE_CLAIM))
        return cls(*columns, fit.comparisons, fit.odds, claim, source="links", overlap=overlap)

    def likelihood(self, sides: Sides, columns: Bools | None = None) -> WordLikelihood:
        return self._likelihood(sides, Records.of(sides, self.features, self.labels), columns)

    def explain(self, sides: Sides, row: int, labels: Ints) -> tuple[list[Floats], dict[str, list[str]]]:
        records, rows = Records.of(sides, self.features, self.labels), np.full(len(labels), row)
        alone = np.eye(sides.features.shape[1], dtype=bool)
        evidence = [self._likelihood(sides, records, only).log_ratio(rows, labels) for only in alone]
        return evidence, deciding_words(records, row, labels)

    def _likelihood(self, sides: Sides, records: Records, columns: Bools | None) -> WordLikelihood:
        counts = np.ones(sides.features.shape[1], bool) if columns is None else columns
        fields = [
            comparison.scorer(field) if counts[feature] else lambda rows, _: np.zeros(len(rows))
            for comparison, field, (feature, _) in zip(
                self.comparisons, fields_of(sides, self.pairs), self.pairs, strict=True
            )
        ]
        shown = sum(1 << bit for bit, feature in enumerate(self.features) if counts[feature])
        return WordLikelihood(sides, records, fields, self.odds, shown)


def _compared_columns(sides: Sides, fills: bool) -> tuple[list[int], list[int], Pairs] | None:
    """The features and labels to compare by their words, and the pairs of numbers.

    None for short cells that correspond column by column, which suit the agreement relation, and in one table for
    labels that the learned relation can predict.
    """
    kinds = sides.feature_kinds, sides.label_kinds
    texts = [{at for at, kind in enumerate(side) if not kind.is_numeric} for side in kinds]
    if not (all(texts) and len(sides.own) and len(sides.labels)) or is_too_large(sides):
        return None
    if len(sides.standing):
        pairs, is_text = [], [kind.kind == "text" for kind in sides.label_kinds]
        is_suited = (all(is_text) or not fills) and _has_phrases(compress(sides.label_kinds, is_text))
    else:
        pairs = pair_columns(sides)
        is_unpaired = any(side - {pair[end] for pair in pairs} for end, side in enumerate(texts))
        is_suited = is_unpaired or _has_phrases(chain(*kinds))
    numbers = [(feature, label) for feature, label in pairs if feature not in texts[0] and label not in texts[1]]
    # A whole number with no counterpart may be inside the other table's text.
    features, labels = (
        sorted(texts[end] | {at for at, kind in enumerate(side) if kind.kind == "count"} - {p[end] for p in numbers})
        for end, side in enumerate(kinds)
    )
    return (features, labels, numbers) if is_suited else None


def _has_phrases(kinds: Iterable[Column]) -> bool:
    return any(are_phrases(kind.levels) for kind in kinds)
