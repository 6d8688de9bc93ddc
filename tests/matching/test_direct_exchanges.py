import numpy as np
import pytest

import ebops
from ebops.matching.direct_exchanges import favour_direct_exchanges
from ebops.matching.posterior import Posterior
from tests.support.tables import frame, sides


def posterior(edges, count):
    rows, labels, probability = map(np.array, zip(*edges, strict=True))
    return Posterior(rows, labels, probability, np.zeros(count), np.zeros(count))


def test_an_exchange_gains_the_stated_odds():
    given = posterior([(0, 1, 1.0), (1, 0, 0.9), (1, 2, 0.1), (2, 2, 0.9), (2, 0, 0.1)], 3)
    gain = 2 * 0.9 * (2 * 0.9 / 2.1) * 0.9
    expected = [1, (0.9 + gain) / (1 + gain), 0.1 / (1 + gain), 0.9, 0.1]
    assert favour_direct_exchanges(given, np.arange(3)).probability == pytest.approx(expected)


def test_a_longer_cycle_gains_nothing():
    given = posterior([(0, 1, 0.9), (1, 2, 0.9), (2, 0, 0.9)], 3)
    assert favour_direct_exchanges(given, np.arange(3)).probability == pytest.approx([0.9] * 3)


def test_rows_that_were_exchanged_in_pairs_are_mostly_restored():
    rng = np.random.default_rng(0)
    labels, order, rows = rng.normal(size=(600, 2)), np.arange(600), rng.choice(600, 40, replace=False)
    order[rows] = rows[::-1]
    given = frame(labels + 0.1 * rng.normal(size=labels.shape), labels[order])
    table = ebops.link(given, **sides(given), noise_covariance=0.01 * np.eye(2)).table
    is_right = (table["v0"] == labels[:, 0])[table["ebops_link_status"] == "linked"]
    assert is_right.sum() >= 32
    assert (~is_right).sum() <= 1
