"""Options worth monitoring a table with."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from ebops.columns.kinds import Column
from ebops.discovery.graph import information, levels_of
from ebops.numerics.arrays import Floats
from ebops.orders.series import spread_rows
from ebops.orders.sorts import refitting_judge

_MOST_OF_A_KIND = 5
_MOST_FEATURES = 5
_LEAST_INFORMATION = 0.1  # nats for each row; with less, only a shuffle of most rows would show
_FEWEST_ROWS = 30
_STRICT_SHARE = 0.5  # of the rows, in which an ordered pair must differ
_SHARED_CLASSES = 0.5
_RANGE_START, _RANGE_END = 0.1, 0.9  # the quantiles between which two columns' values must overlap


def worth_monitoring(values: Floats, kinds: Sequence[Column]) -> list[dict[str, Any]]:
    """Labels that their features tell much about, and columns that are easily mistaken for each other, in turn."""
    if len(values) < _FEWEST_ROWS:
        return []
    sample = values[spread_rows(len(values))]
    lists = [list(found)[:_MOST_OF_A_KIND] for found in (_labels(sample, kinds), _swaps(values, sample, kinds))]
    return [
        options for _, options in sorted((pair for found in lists for pair in enumerate(found)), key=lambda p: p[0])
    ]


def _labels(values: Floats, kinds: Sequence[Column]) -> Iterator[dict[str, Any]]:
    """By held-out information. A column that serves as one label's best feature is covered by that check."""
    series, rows = levels_of(values, [kind.kind == "category" for kind in kinds]), np.arange(len(values))
    pairs, ranked, covered = information(series, rows, series, rows, len(kinds)), [], set[int]()
    for label in np.flatnonzero(pairs.any(axis=0)).tolist():
        features = [column for column in np.argsort(-pairs[label])[:_MOST_FEATURES].tolist() if pairs[label, column]]
        judge = refitting_judge(*(series.select(np.isin(series.column, side)) for side in (features, [label])))
        ranked.append((float(judge(rows, rows).mean()), label, features))
    for score, label, features in sorted(ranked, reverse=True):
        if score > _LEAST_INFORMATION and label not in covered:
            covered.add(features[0])
            yield {"feature_columns": [kinds[column].name for column in features], "label_columns": [kinds[label].name]}


def _swaps(values: Floats, sample: Floats, kinds: Sequence[Column]) -> Iterator[dict[str, Any]]:
    """Nearby columns first: those whose ranges overlap though one is never above the other, and those of one kind."""
    known, taken = [column[~np.isnan(column)] for column in sample.T], set[int]()
    for one, other in sorted(combinations(range(len(kinds)), 2), key=lambda pair: pair[1] - pair[0]):
        a, b = kinds[one], kinds[other]
        if {one, other} & taken or min(len(np.unique(known[one])), len(np.unique(known[other]))) <= 2:
            continue
        if not a.is_numeric and not b.is_numeric:
            shared = len(a.levels.intersection(b.levels))
            if shared > _SHARED_CLASSES * min(len(a.levels), len(b.levels)):
                taken |= {one, other}
                yield {"swap_columns": [a.name, b.name]}
        elif a.is_numeric and b.is_numeric and (a.kind == "time") == (b.kind == "time"):
            for low, high in ((one, other), (other, one)):
                overlaps = np.quantile(known[low], _RANGE_END) > np.quantile(known[high], _RANGE_START)
                is_below = overlaps and (sample[:, low] < sample[:, high]).mean() > _STRICT_SHARE
                if is_below and not (values[:, low] > values[:, high]).any():
                    taken |= {one, other}
                    yield {"swap_columns": [a.name, b.name], "ordered": [kinds[low].name, kinds[high].name]}
