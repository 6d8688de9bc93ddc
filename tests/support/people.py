"""Simulated people, and a second export of them with typing errors."""

import numpy as np
import pandas as pd

import ebops
from tests.support.tables import unordered

COLUMNS = ["first_name", "surname", "born", "town", "sex"]
_SYLLABLES = np.array([start + end for start in "bcdfghjklmnprstvwz" for end in ("a", "e", "i", "o", "u", "an", "el")])


def _names(rng, rows, distinct):
    """Names of two or three syllables, a few of which are common, as real ones are."""
    parts = rng.choice(_SYLLABLES, (3, distinct)).astype(object)
    names = parts[0] + parts[1] + np.where(rng.random(distinct) < 0.6, parts[2], "")
    weights = 1 / (np.arange(distinct) + 20)
    return rng.choice(names, rows, p=weights / weights.sum())


def people(rows, seed=0):
    rng = np.random.default_rng(seed)
    sizes = {"first_name": 3000, "surname": 50_000, "town": 2000}
    table = pd.DataFrame({name: _names(rng, rows, distinct) for name, distinct in sizes.items()})
    born = np.datetime64("1930-01-01") + rng.integers(0, 30_000, rows)
    return table.assign(born=born.astype(str), sex=rng.choice(["f", "m"], rows))[COLUMNS]


def _mistyped(text, rng):
    at, letter = rng.integers(len(text) - 1), chr(rng.integers(97, 123))
    edits = ("", letter, letter + text[at])
    return text[:at] + edits[rng.integers(3)] + text[at + 1 :]


def retyped(table, seed=0, typos=0.15, changes=0.04, blanks=0.03):
    """The table in another order. In each column, some cells are mistyped, some are another's, and some are empty."""
    rng, copy = np.random.default_rng(seed), {}
    for name, column in table.items():
        cells, draw = column.to_numpy(object, copy=True), rng.random(len(table))
        if name in ("first_name", "surname", "town"):
            cells[draw < typos] = [_mistyped(text, rng) for text in cells[draw < typos]]
        cells = np.where(draw > 1 - changes - blanks, rng.permutation(cells), cells)
        copy[name] = np.where(draw > 1 - blanks, None, cells)
    return pd.DataFrame(copy, table.index).sample(frac=1, random_state=seed)


def exports(table, shared=0.8, **errors):
    """Two tables that have this share of their rows in common. A row's partner has the same index."""
    rows = round(len(table) / (2 - shared))
    return table[:rows], retyped(table[-rows:], **errors)


def join(ours, theirs, **options):
    """Join on every column but `site`, with nothing to learn from the order of the rows."""
    columns = [name for name in ours if name != "site"]
    return ebops.link(unordered(ours), theirs, label_columns=columns, id_column="line", **options)


def precision_and_recall(result, ours, theirs):
    links = result.table.loc[result.table["ebops_link_status"] == "linked", "ebops_link_best"]
    right = (links == links.index).sum()
    return right / max(len(links), 1), right / len(ours.index.intersection(theirs.index))
