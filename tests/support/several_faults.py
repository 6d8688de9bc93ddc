"""Tables with more than one fault, each as the table that is given and the truth."""

import numpy as np

from tests.support.tables import loans, pasted, scrambled, without_rows

ROWS = 400
BLOCK = ["balance", "grade"]


def two_blocks(noise=0.02):
    """One lost a row, and the other was sorted by the ids as text."""
    other = loans(ROWS, seed=1)[["amount", "balance"]].add_prefix("other_")
    table = loans(ROWS, noise).drop(columns="note").join(other)
    given, truth = without_rows(table, BLOCK, [150])
    return pasted(given, ["other_balance"], table["id"].astype(str).argsort()), truth


def two_pairs():
    rng = np.random.default_rng(0)
    centres = {"lat": 40, "lon": -90, "width": 200, "height": 300}
    truth = loans(ROWS)[["id", "amount", "balance"]]
    truth = truth.assign(**{name: rng.normal(centre, 4, ROWS).round(2) for name, centre in centres.items()})
    given = scrambled(truth, ["lon", "lat"], slice(5, None, 15))
    return scrambled(given, ["height", "width"], slice(5, None, 25)), truth


def swap_behind_a_shift():
    """Of the two columns that changed places in some rows, one then slipped."""
    table = loans(ROWS).drop(columns="note")
    table.insert(4, "limit", 100_000 + 3 * table["amount"])
    given, _ = without_rows(scrambled(table, ["balance", "limit"], slice(5, None, 25)), BLOCK, [150])
    return given, list(without_rows(table, BLOCK, [150]))[1]
