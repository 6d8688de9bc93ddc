"""What is worth monitoring in a batch with no column names."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, islice, permutations, zip_longest
from typing import Any

from ebops.batch.batch import Batch
from ebops.faults.search import repeated_options, scanned_columns
from ebops.numerics.threads import serial_blas
from ebops.pipeline.gate import examine
from ebops.rulebook.kinds.order import Order
from ebops.rulebook.kinds.series import Series
from ebops.rulebook.rule import Rule

_MOST_OF_A_KIND = 5
_MOST_FEATURES = 5
_LEAST_STRENGTH = 0.05  # with less, only a shuffle of most rows would show
_SHARED_CLASSES = 0.5


def suggestions(batch: Batch) -> list[dict[str, Any]]:
    """The present faults. Then, in turn, labels that rules tie down, and columns that are mistaken for each other."""
    seen, names = examine(batch), scanned_columns(batch)
    faults = [fault["options"] for fault in seen.search().faults]
    found = [{name: value for name, value in options.items() if name != "pseudo_labels"} for options in faults]
    with serial_blas():
        ties = [rule for rule in seen.batch.rulebook.ties if rule.is_listed and set(rule.columns) <= set(names)]
    kinds = (islice(options, _MOST_OF_A_KIND) for options in (_labels(ties), _swaps(batch, ties, names)))
    found += [options | repeated_options(batch) for pair in zip_longest(*kinds) for options in pair if options]
    return [options for index, options in enumerate(found) if options not in found[:index]]


def _labels(ties: Sequence[Rule]) -> Iterator[dict[str, Any]]:
    """A column that serves as one label's best feature is covered by that check."""
    partners, covered = defaultdict[str, dict[str, float]](dict), set[str]()
    for rule in sorted(ties, key=lambda rule: -rule.strength):
        for label, feature in permutations(() if isinstance(rule, Series) else rule.columns, 2):
            partners[label].setdefault(feature, rule.strength)
    for label, strengths in partners.items():
        if max(strengths.values()) > _LEAST_STRENGTH and label not in covered:
            features = list(strengths)[:_MOST_FEATURES]
            covered.add(features[0])
            yield {"feature_columns": features, "label_columns": [label]}


def _swaps(batch: Batch, ties: Sequence[Rule], names: list[str]) -> Iterator[dict[str, Any]]:
    """Nearby columns first: those that keep an order though their ranges overlap, and those with the same classes."""
    found = [
        {"swap_columns": sorted(rule.columns, key=names.index), "ordered": list(rule.columns)}
        for rule in ties
        if isinstance(rule, Order) and not rule.exceptions
    ]
    words = [kind for kind in batch.kinds(names) if not kind.is_numeric and len(kind.levels) > 2]
    for one, other in combinations(words, 2):
        if len(one.levels.intersection(other.levels)) > _SHARED_CLASSES * min(len(one.levels), len(other.levels)):
            found.append({"swap_columns": [one.name, other.name]})
    taken = set[str]()
    for options in sorted(
        found, key=lambda one: names.index(one["swap_columns"][1]) - names.index(one["swap_columns"][0])
    ):
        if taken.isdisjoint(options["swap_columns"]):
            taken |= set(options["swap_columns"])
            yield options
