"""A cause that is defined here, and nowhere else, is judged, repaired, reported and rehearsed like the others."""

import numpy as np
import pytest

import ebops
from ebops.faults.cause import Pattern
from ebops.faults.shuffled.causes.base import OrderCause, Rearrangement
from ebops.faults.shuffled.hearing import CAUSES
from tests.support.tables import sensors, sides, with_labels_from

PAIRWISE = Pattern("pairwise", "Each label fits its neighbour's row.", "Write the rows one by one.", is_of_order=True)
TRUTH = sensors(200)


class NeighboursExchanged(OrderCause):
    patterns = (PAIRWISE,)
    takes_all = True

    def candidates(self, subject, alarm):
        lineup, rows = subject.lineup, np.arange(subject.lineup.size)
        if np.corrcoef(lineup.feature_values[:, 0], lineup.label_values[rows ^ 1, 0])[0, 1] > 0.99:
            yield Rearrangement(PAIRWISE, None, rows, rows ^ 1, np.ones(len(rows)), np.ones(len(rows), bool))

    def words(self, subject, chosen):
        return f"{len(chosen.rows) // 2} pairs of neighbours have each other's labels"

    def damages(self, trial):
        yield trial.misplaced("neighbours exchanged", np.arange(len(trial.table)) ^ 1)


@pytest.fixture(autouse=True)
def _listed():
    CAUSES.insert(0, NeighboursExchanged())
    yield
    CAUSES.pop(0)


def test_it_is_named_undone_and_explained():
    result = ebops.repair(with_labels_from(TRUTH, np.arange(200) ^ 1), **sides(TRUTH))
    verdict = result.summary["check"]["shuffled"]
    assert (verdict["pattern"], verdict["message"]) == ("pairwise", "100 pairs of neighbours have each other's labels.")
    assert result.table[TRUTH.columns].equals(TRUTH)
    assert PAIRWISE.advice in result.report()


@pytest.mark.slow
def test_it_is_rehearsed():
    outcome = ebops.rehearse(TRUTH, **sides(TRUTH)).set_index("damage").loc["neighbours exchanged"]
    assert (outcome["restored"], outcome["said"][:9]) == (200, "100 pairs")
