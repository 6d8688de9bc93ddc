import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax

from ebops.numerics.kernel_sums import kernel_means
from ebops.numerics.mixtures import Mixture, fit_mixture
from ebops.numerics.neighbours import Neighbours
from ebops.numerics.quantiles import mixture_quantile


@pytest.mark.parametrize("distance", [0, 30, 1e4])
def test_kernel_sums_equal_the_naive_ones_however_far_out(distance):
    rng = np.random.default_rng(0)
    points, queries = 3 * rng.normal(size=(2500, 3)), rng.normal(size=(600, 3)) + distance
    terms = -cdist(queries, points, "sqeuclidean") / 2
    means, logs = kernel_means(queries, points)
    assert means == pytest.approx(softmax(terms, axis=1) @ points, abs=1e-7)
    assert logs == pytest.approx(logsumexp(terms, axis=1), rel=1e-10)


@pytest.mark.parametrize("width", [2, 40])
def test_neighbours_are_the_nearest(width):
    points, queries = np.random.default_rng(0).normal(size=(2, 300, width))
    squares, positions = Neighbours(points).nearest(queries, 5)
    exact = cdist(queries, points, "sqeuclidean")
    assert squares == pytest.approx(np.take_along_axis(exact, positions, axis=1))
    assert squares == pytest.approx(np.sort(exact)[:, :5], rel=0.05)


def test_a_mixture_is_recovered_and_integrates_out_empty_cells():
    rng = np.random.default_rng(0)
    truth = Mixture(np.array([0.3, 0.7]), np.array([[-5.0, 0], [5, 1]]), np.array([np.eye(2), [[2, 1], [1, 2]]]))
    fitted = fit_mixture(truth.sample(3000, rng), rng)
    assert fitted.means[np.argsort(fitted.weights)] == pytest.approx(truth.means, abs=0.15)
    marginal = 0.3 * stats.norm(-5).pdf(1) + 0.7 * stats.norm(5, 2**0.5).pdf(1)
    assert truth.log_density(np.array([[1, np.nan]])) == pytest.approx(np.log(marginal))


@pytest.mark.parametrize("level", [0.01, 0.5, 0.95])
def test_mixture_quantiles_invert_the_distribution(level):
    rng = np.random.default_rng(0)
    weights, means, deviations = (
        rng.dirichlet([0.5] * 3, 50).T,
        9 * rng.normal(size=(3, 50, 2)),
        rng.lognormal(size=(3, 50, 2)),
    )
    below = stats.norm.cdf(mixture_quantile(weights, means, deviations, level), means, deviations)
    assert np.einsum("cn,cnd->nd", weights, below) == pytest.approx(level, abs=1e-4)
