"""Tell ids that were drawn at random or hashed, whose sorted order says nothing about the rows."""

import re

import numpy as np
import pandas as pd

_PROBED_IDS = 500
_FEWEST_IDS = 10
_KIND_OF_THING = re.compile(r"\{|(?:[A-Za-z]+[-_:])*")  # as in "cus_9f3Kq2" and "urn:uuid:..."
_TOKEN = re.compile(r"[\w+/=}-]{8,}", re.ASCII)
_MIXED_PLACES = 6
_COMMONEST_FIRST = 0.5  # of the ids share their first character. Those that start with a time nearly all do
_WIDE_GAP = 10_000  # between neighbouring integers
_LIKE_STEPS = 0.3  # the spread of the gaps between neighbours, over their mean. It is 1 for hashes
_EVEN = 2.0  # Kolmogorov's statistic, which evenly spread values pass once in 1,500 times


def are_random(ids: pd.Index) -> bool:
    """UUIDs, hashes and random tokens. Those that start with their time, such as ULIDs, are not. `ids` are sorted."""
    if len(ids) < _FEWEST_IDS:
        return False
    if ids.nlevels == 1 and pd.api.types.is_integer_dtype(ids):
        gaps = np.diff(ids[:_PROBED_IDS].to_numpy(float))
        if gaps.std() < _LIKE_STEPS * gaps.mean():
            return False
    probe = ids[np.linspace(0, len(ids) - 1, min(len(ids), _PROBED_IDS)).astype(np.intp)]
    levels = (probe.get_level_values(level).unique().tolist() for level in range(ids.nlevels))
    # The first level with many values decides the order.
    leading = next((values for values in levels if len(values) >= _FEWEST_IDS), None)
    return leading is not None and _look_random(leading)


def _look_random(values: list[object]) -> bool:
    if all(isinstance(value, int) for value in values):
        return _fill_a_wide_range(np.sort(np.array(values, float)))
    return _are_tokens([value.hex() if isinstance(value, bytes) else str(value) for value in values])


def _fill_a_wide_range(numbers: np.ndarray) -> bool:
    """A hash takes any value of its type. A counter or a clock stays far from zero, or takes small steps."""
    span, count = numbers[-1] - numbers[0], len(numbers)
    if span < max(2.0**30, _WIDE_GAP * count) or numbers[0] > span / 2:
        return False
    return bool(np.abs((numbers - numbers[0]) / span - np.linspace(0, 1, count)).max() < _EVEN / np.sqrt(count))


def _are_tokens(texts: list[str]) -> bool:
    shared = _KIND_OF_THING.match(texts[0])
    prefix = shared[0] if shared and all(text.startswith(shared[0]) for text in texts) else ""
    tokens = [text.removeprefix(prefix) for text in texts]
    if not all(map(_TOKEN.fullmatch, tokens)):
        return False
    places = ["".join(characters) for characters in zip(*tokens, strict=False)]
    mixed = sum(any(map(str.isdigit, place)) and any(map(str.isalpha, place)) for place in places)
    return mixed >= _MIXED_PLACES and max(map(places[0].count, set(places[0]))) <= _COMMONEST_FIRST * len(tokens)
