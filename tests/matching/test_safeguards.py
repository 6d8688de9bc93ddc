import itertools

import numpy as np
import pytest

import ebops
from ebops.matching.decoys import share_genuine
from ebops.matching.equal_labels import merge_equal_labels
from ebops.matching.likelihood import Candidates
from ebops.matching.posterior import Posterior, misfit_probability
from ebops.matching.twins import count_twins
from ebops.numerics.linalg import cholesky
from ebops.numerics.neighbours import Neighbours
from ebops.relations.linear.twins import find_twins
from tests.support.tables import apart, frame, labels_of, same_rows, sensors, shuffled, sides, unlabeled, unordered


def likert(rng, rows, width):
    return np.clip((rng.normal(3, 0.8, (rows, 1)) + rng.normal(size=(rows, width))).round(), 1, 5)


def test_the_twins_p_value_holds_over_every_assignment_of_sides():
    found = []
    for rows in itertools.combinations(range(12), 6):
        place = np.argsort([*rows, *(set(range(12)) - set(rows))])
        nearest = np.empty(12, int)
        nearest[place] = place[np.arange(12) ^ 1]
        found.append(np.exp(count_twins(nearest, np.zeros(12), 6).log_p))
    # With the sides' sizes fixed, mixed pairs are a little likelier than in independent draws.
    assert min(found) == pytest.approx(2 / 2**6)
    assert all(np.mean(np.array(found) <= level) <= 2.3 * level for level in found)


@pytest.mark.parametrize(("width", "labels"), [(1, 600), (4, 600), (4, 60), (7, 3000), (12, 600)])
def test_ties_are_not_twins(width, labels):
    rng = np.random.default_rng(0)
    log_p = [find_twins(likert(rng, 600, width), likert(rng, labels, width), rng).log_p for _ in range(12)]
    assert min(log_p) > np.log(0.001)


def test_a_few_copies_among_many_strangers_are_twins():
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(2, 2000, 3))
    labels[:60] = rows[:60] + 0.003 * rng.normal(size=(60, 3))
    twins = find_twins(rows, labels, rng)
    assert twins.log_p < np.log(1e-6)
    assert (twins.rows == twins.labels)[:40].mean() > 0.9


def test_unrelated_answers_on_one_scale_are_left_alone():
    rng = np.random.default_rng(0)
    table = frame(likert(rng, 800, 5), likert(rng, 800, 5))
    assert ebops.link(table, **sides(table)).changes.empty
    assert not ebops.check(table, **sides(table)).findings


@pytest.mark.parametrize(("rate", "expected"), [(0, 1), (0.1, 0.94)])
def test_decoys_take_off_what_chance_fits_among_single_rows_would_explain(rate, expected):
    """Of 2,000 rows and labels, half are matched. A matched row has a second fit, as good, at this rate."""
    matched, second = np.arange(1000), np.arange(round(1000 * rate))
    rows, labels = np.append(matched, second), np.append(matched, second + 500)
    order = np.argsort(rows, kind="stable")
    candidates = Candidates(rows[order], labels[order], np.full(len(rows), 30.0), np.zeros(2000))
    genuine = share_genuine(candidates, (rows == labels)[order].astype(float), 2000)
    assert genuine == pytest.approx(expected, abs=0.01)


def test_equal_labels_add_up_and_are_dealt_out_once():
    rows, labels = np.array([0, 0, 1, 1, 2, 2, 3, 3, 4, 4]), np.array([2, 3, 2, 3, 0, 1, 0, 1, 5, 4])
    halves = Posterior(rows, labels, np.full(10, 0.5), np.zeros(6), np.zeros(6))
    merged = merge_equal_labels(halves, np.arange(6), np.array([[1.0], [1], [2], [2], [3], [3]]))
    given = dict(zip(merged.rows, merged.labels, strict=True))
    assert ({given[0], given[1]}, {given[2], given[3]}, given[4]) == ({2, 3}, {0, 1}, 4)
    assert merged.probability.tolist() == [1] * 5


def test_rows_get_a_value_that_many_labels_share_unless_what_it_carries_differs():
    rng = np.random.default_rng(0)
    labels = rng.normal(size=(20, 3))[rng.integers(20, size=400)]
    truth = frame(labels + 0.02 * rng.normal(size=labels.shape), labels).assign(tube=range(400))
    given = shuffled(truth, 0.1, extra=["tube"])
    options = {**sides(truth), "noise_covariance": 0.02**2 * np.eye(3)}
    result = ebops.link(given, **options)
    assert same_rows(labels_of(result.table), labels_of(truth)).all()
    linked = (result.table["ebops_link_status"] == "linked").to_numpy(bool)
    assert (linked == ~same_rows(labels_of(given), labels_of(truth))).all()
    assert ebops.link(given, **options, carry_columns="tube").summary["link_status"]["linked"] < linked.sum() / 3


def test_the_overlap_of_large_tables_is_learnt_under_a_reference(monkeypatch):
    monkeypatch.setattr("ebops.matching.posterior._AFFORDABLE_VISITS", 1)  # as if they were large
    truth = sensors(7800, noise=0.02)
    reference = sensors(500, noise=0.02, seed=1)
    features, labels = apart(truth)[0][:4000], apart(truth[3800:])[1]
    result = ebops.link(unordered(features), labels, **sides(truth), id_column="line", reference=reference)
    links = result.table.loc[result.table["ebops_link_status"] == "linked", "ebops_link_best"]
    assert result.summary["overlap"] == pytest.approx(0.05, abs=0.01)
    assert (links != links.index).sum() <= 2


def test_a_large_table_weighs_only_its_doubtful_rows_and_loses_nothing(monkeypatch):
    monkeypatch.setattr("ebops.matching.posterior._LARGE_TABLE", 100)
    truth = sensors(1000, noise=0.01)
    result = ebops.link(shuffled(truth, 0.05), **sides(truth))
    assert same_rows(labels_of(result.table), labels_of(truth)).all()
    assert result.summary["link_status"]["kept"] == 950
    assert ebops.link(truth, **sides(truth)).summary["link_status"]["kept"] == 1000


@pytest.mark.parametrize("count", [200, 100_000])
def test_the_share_of_misfits_maximises_the_likelihood(count):
    ratio = np.exp(np.random.default_rng(0).normal(np.where(np.arange(count) % 7 == 0, -4, 4), 2))
    shares = np.linspace(0.05, 0.3, 126)
    best = max(shares, key=lambda s: np.log(s + (1 - s) * ratio).sum() + 0.5 * np.log(s) + np.log(1 - s))
    assert misfit_probability(np.append(np.log(ratio), 0))[-1] == pytest.approx(best, abs=0.003)


@pytest.mark.parametrize("scale", [1, 1e4])
def test_neighbours_in_many_dimensions_are_the_nearest(scale):
    points, queries = np.split(scale * np.random.default_rng(0).normal(size=(1500, 12)), [1200])
    exact = np.square(queries[:, None] - points).sum(axis=2)
    squares, found = Neighbours(points).nearest(queries, 5)
    assert (found == exact.argsort(axis=1)[:, :5]).all()
    assert squares == pytest.approx(np.sort(exact, axis=1)[:, :5])


def test_a_singular_covariance_has_a_factor():
    covariance = np.outer([1e13, 1e-3, 7], [1e13, 1e-3, 7])
    assert cholesky(covariance) @ cholesky(covariance).T == pytest.approx(covariance, rel=1e-9)


@pytest.mark.parametrize(("width", "giants"), [(2, 0.08), (3, 0.3)])
def test_series_over_many_orders_of_magnitude_with_a_stray_value(width, giants):
    rng = np.random.default_rng(0)
    sizes = np.where(rng.random((400, 1)) < giants, rng.lognormal(25, 2.6, (400, 1)), rng.lognormal(2, 2, (400, 1)))
    years = sizes.clip(0, 8e13) * rng.lognormal(0.3, 0.2, (400, 4 + width)).cumprod(axis=1)
    years[7, 4] = -56
    truth = frame(years[:, :4], years[:, 4:])
    table = ebops.link(shuffled(truth, 0.1), **sides(truth)).table
    assert (~same_rows(labels_of(table), labels_of(truth)) & (table["ebops_link_status"] == "linked")).sum() <= 2
    filled = ebops.fill(unlabeled(truth, slice(10, None, 3)), **sides(truth), gamma=0.5).table
    assert np.isfinite(labels_of(filled)).all(axis=None)
