import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from ebops.numerics.assignment import Graph, assign
from ebops.numerics.budget import within_budget
from ebops.numerics.sampling import marginals

SEEDS = st.integers(0, 2**32 - 1)


def random_graph(seed, rows, labels, mean):
    rng = np.random.default_rng(seed)
    dense = np.where(rng.random((rows, labels)) < 0.7, rng.normal(mean, 2, (rows, labels)).round(seed % 3), -np.inf)
    row, label = np.nonzero(np.isfinite(dense))
    return Graph(np.searchsorted(row, np.arange(rows + 1)), label, dense[row, label], labels), dense


@given(SEEDS, st.integers(1, 30), st.integers(1, 30), st.sampled_from([-1, 2, 20]))
def test_the_assignment_is_as_heavy_as_scipys(seed, rows, labels, mean):
    graph, dense = random_graph(seed, rows, labels, mean)
    chosen = assign(graph)[0]
    chosen = chosen[chosen >= 0]
    with_singles = np.hstack([dense, np.zeros((rows, rows))])
    assert len(set(graph.labels[chosen])) == len(chosen)
    assert graph.log_weights[chosen].sum() == pytest.approx(with_singles[linear_sum_assignment(-with_singles)].sum())


@given(SEEDS, st.integers(1, 5), st.integers(1, 5), st.sampled_from([-1, 2, 20]))
def test_probabilities_match_exact_enumeration(seed, rows, labels, mean):
    graph, dense = random_graph(seed, rows, labels, mean)
    weights, exact = np.exp(np.hstack([dense, np.zeros((rows, 1))])), np.zeros((rows, labels + 1))
    for choice in itertools.product(range(labels + 1), repeat=rows):
        taken = [label for label in choice if label < labels]
        if len(set(taken)) == len(taken):
            exact[range(rows), choice] += weights[range(rows), choice].prod()
    exact = (exact / exact[0].sum())[:, :-1][np.isfinite(dense)]
    assert marginals(graph, 60_000, np.random.default_rng(0)) == pytest.approx(exact, abs=0.03)


@given(st.lists(st.floats(0, 1), max_size=40), st.floats(0, 0.3))
def test_the_budget_takes_only_sure_changes_and_is_kept(values, budget):
    probability = np.array(values)
    taken = probability[within_budget(probability, budget)]
    assert (taken >= 0.8).all()
    assert (1 - taken).sum() <= budget * len(taken) + 1e-9
    assert within_budget(probability, budget)[probability >= max(0.8, 1 - budget)].all()
