import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ebops
from ebops.numerics.mixtures import Mixture
from ebops.swaps.mixtures.density import Density
from ebops.swaps.mixtures.paper import em_steps

KEYED = np.array([[0, 1, 2, 3], [1, 0, 2, 3], [0, 2, 3, 1], [1, 3, 0, 2]])


def draw(mean, covariance, scrambles, weights, rows):
    rng = np.random.default_rng(0)
    truth, which = rng.multivariate_normal(mean, covariance, rows), rng.choice(len(scrambles), rows, p=weights)
    return truth, np.take_along_axis(truth, np.array(scrambles)[which], axis=1), which


def bayes_error(mean, covariance, scrambles, rows=40_000):
    truth, given, which = draw(mean, covariance, scrambles, None, rows)
    densities = [stats.multivariate_normal(mean, covariance).logpdf(given[:, np.argsort(order)]) for order in scrambles]
    return truth, np.mean(np.argmax(densities, axis=0) != which)


@pytest.mark.parametrize("covariance", [-1, 0, 1.5])
def test_the_closed_forms_match_simulation(covariance):
    simulated = bayes_error([0, 1.5], [[2, covariance], [covariance, 2]], [[0, 1], [1, 0]])[1]
    assert ebops.swap_error(1.5, 2, covariance) == pytest.approx(simulated, abs=0.006)


def test_with_a_key_unscrambling_is_no_harder_than_telling_columns_apart():
    assert ebops.key_indices(KEYED) == [1]
    assert ebops.key_indices(KEYED[:3]) == []
    truth, error = bayes_error([0, 1, 2, 3], np.eye(4), KEYED, 8000)
    overlap = ebops.column_overlap_error(truth)
    assert overlap == pytest.approx(1.5 * stats.norm.sf(0.5), abs=0.015)
    assert error < overlap


def test_em_never_loses_likelihood_and_recovers_a_three_cycle():
    scrambles, covariance = np.array([[0, 1, 2], [1, 2, 0], [2, 0, 1]]), 0.5 * np.eye(3) + 0.5
    truth, given, _ = draw([0, 1.5, 3], covariance, scrambles, [0.7, 0.3, 0], 4000)
    steps = list(itertools.islice(em_steps(given, truth[:20], scrambles), 60))
    model, weights, _ = steps[-1]
    assert np.diff([likelihood for *_, likelihood in steps]).min() > -1e-6
    assert weights == pytest.approx([0.7, 0.3, 0], abs=0.02)
    assert model.gaussian.mean == pytest.approx([0, 1.5, 3], abs=0.06)
    assert model.gaussian.covariance == pytest.approx(covariance, abs=0.08)
    unaided = ebops.unscramble(pd.DataFrame(given, columns=list("abc")), swap_columns=list("abc"), method="paper")
    assert unaided.summary["permutation_weights"][1] == {
        "permutation": list("bca"),
        "weight": pytest.approx(0.3, abs=0.02),
    }


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_the_summary_estimates_the_weights_and_the_bayes_error(method):
    _, given, _ = draw([0, 3], np.eye(2), [[0, 1], [1, 0]], [0.8, 0.2], 5000)
    summary = ebops.unscramble(pd.DataFrame(given, columns=["a", "b"]), swap_columns=["a", "b"], method=method).summary
    half, lean = 3 / 2**0.5, np.log(4) / (3 * 2**0.5)
    assert summary["permutation_weights"][1] == {"permutation": ["b", "a"], "weight": pytest.approx(0.2, abs=0.02)}
    assert summary["bayes_permutation_error"] == pytest.approx(
        0.8 * stats.norm.sf(half + lean) + 0.2 * stats.norm.sf(half - lean), abs=0.006
    )


@pytest.mark.parametrize("freedom", [3, 10])
def test_the_density_is_students(freedom):
    scale, points = np.array([[2, 1], [1, 3.0]]), np.array([[0, 1], [40, -3], [np.nan, 2]])
    density = Density(Mixture(np.ones(1), np.ones((1, 2)), scale[None]), freedom)
    expected = [*stats.multivariate_t([1, 1], scale, freedom).logpdf(points[:2]), stats.t(freedom, 1, 3**0.5).logpdf(2)]
    assert density.log_density(points) == pytest.approx(expected)
