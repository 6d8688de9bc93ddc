import numpy as np
from scipy.signal import lfilter

from ebops.relations.learned.evidence import drift_of

TIME = np.arange(5000.0)


def wandering(persistence):
    return lfilter([1], [1, -persistence], np.random.default_rng(0).normal(size=len(TIME)))


def test_drift_comes_near_the_best_interpolation_of_autoregressive_errors():
    errors = wandering(0.9)
    assert np.var(errors - drift_of(errors, TIME)) < 1.15 / (1 + 0.9**2)


def test_a_misplaced_label_neither_vouches_for_itself_nor_spoils_its_neighbours():
    errors = wandering(0.9)
    moved = np.abs(drift_of(errors + 1000 * (TIME == 100), TIME) - drift_of(errors, TIME))
    assert moved[100] < 0.01
    assert moved.max() < 3
