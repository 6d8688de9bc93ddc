"""The published estimators, against the equations written out naively."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import approx_fprime, linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax

import ebops
from ebops.bayes.paper import nearest_gaussian, paper_covariance
from tests.support.tables import apart, frame, labels_of, sides, two_clusters, unlabeled

NOISE = np.array([[0.05, 0.02, 0], [0.02, 0.04, 0], [0, 0, 0.03]])


def score(point, centres, covariance):
    return approx_fprime(point, lambda t: logsumexp(stats.multivariate_normal(t, covariance).logpdf(centres)), 1e-6)


def equation_10(point, features, labels, gamma):
    from_features = score(point, features, len(features) ** (-1 / 9) * np.eye(3))
    return point + NOISE @ ((1 - gamma) * score(point, labels, NOISE) + gamma * from_features)


@pytest.mark.parametrize("gamma", [0, 0.3, 1, None])
def test_model_one_is_equation_10_with_scores_by_finite_differences(gamma):
    table = unlabeled(two_clusters(60), slice(0, 20))
    result = ebops.fill(table, **sides(table), noise_covariance=NOISE, gamma=gamma, method="paper")
    features, labels, used = table.to_numpy()[:, :3], table.to_numpy()[20:, 3:], 0.6 if gamma is None else gamma
    assert result.summary["gamma"] == used
    expected = np.array([equation_10(point, features, labels, used) for point in features[:20]])
    assert labels_of(result.table)[:20].to_numpy() == pytest.approx(expected, abs=1e-4)


def test_matching_assigns_labels_to_the_mixed_estimates():
    table = two_clusters(50)
    features, labels = apart(table)
    estimates = [equation_10(point, features.to_numpy(), labels.to_numpy(), 0.5) for point in features.to_numpy()]
    linked = ebops.link(features, labels, **sides(table), noise_covariance=NOISE, method="paper").table
    assert (
        linked["ebops_link_best"].tolist()
        == labels.index[linear_sum_assignment(cdist(estimates, labels, "sqeuclidean"))[1]].tolist()
    )


@pytest.mark.parametrize("gamma", [0, 1])
def test_model_two_approaches_the_bayes_rule(gamma):
    rng = np.random.default_rng(0)
    labels, mixing = rng.normal(size=(3000, 1)), np.array([[1.0, -0.5]])
    features = labels @ mixing + rng.normal(size=(3000, 2))
    table = unlabeled(frame(10 * features + 3, labels), slice(0, 500))
    filled = ebops.fill(table, **sides(table), gamma=gamma, method="paper").table["v0"][:500]
    assert np.mean((filled - features[:500] @ mixing[0] / 2.25) ** 2) < 0.03


def test_the_covariance_mixes_equations_16_and_20():
    rng = np.random.default_rng(0)
    labels = 3 * rng.normal(size=(3000, 2))
    features = labels + 2 * rng.normal(size=labels.shape)
    widest = nearest_gaussian(features)
    assert widest == pytest.approx((13 + 3000 ** (-1 / 8)) * np.eye(2), abs=1)
    assert paper_covariance(features, labels[:1000]) == pytest.approx(
        0.25 * (np.cov(features.T) - np.cov(labels[:1000].T)) + 0.75 * widest
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"model": "poisson", "poisson_scale": 2, "poisson_background": 0.1}, [0.2, 0.35, -0.05]),
        ({"model": "geometric"}, [0.5, 0.4, 0]),
    ],
)
def test_the_count_rows_of_table_one(options, expected):
    table = pd.DataFrame({"u0": np.repeat([0, 1, 2], [10, 5, 2])})
    filled = ebops.fill(table, feature_columns="u0", label_columns="v0", method="paper", **options).table
    assert filled["v0"][[0, 10, 15]].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(("model", "law"), [("poisson", stats.poisson), ("geometric", lambda v: stats.geom(1 - v, -1))])
def test_counts_from_the_labels_alone_follow_equation_3(model, law):
    labels = np.array([0.2, 0.5, 0.5, 0.9])
    table = pd.DataFrame({"u0": [0, 1, 0, 4, 3], "v0": [*labels, None]})
    filled = ebops.fill(table, **sides(table), model=model, gamma=0, method="paper").table["v0"][4]
    assert filled == pytest.approx(softmax(law(labels).logpmf(3)) @ labels)
