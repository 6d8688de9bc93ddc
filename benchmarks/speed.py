"""The engine beside its peers: python -m benchmarks.speed [case ...]"""

import warnings

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.stats import gaussian_kde

import ebops
from benchmarks.measuring import main, peak_gigabytes, timed
from tests.support.tables import apart, frame, labels_of, sensors, shuffled, sides, two_clusters, unlabeled, unordered

MILLION = 1_000_000


def _link(rows, *, known):
    """The noise shrinks as rows crowd, so that the share which can be matched stays the same. A small run compiles."""
    for size in (3000, rows):
        variance = 0.04 * (100 / size) ** (2 / 3)
        table = two_clusters(size, variance)
        features, labels = apart(table)
        options = {"noise_covariance": variance * np.eye(3), "overlap": 1} if known else {}
        result, seconds = timed(ebops.link, unordered(features), labels, **sides(table), id_column="line", **options)
    right = (result.table["ebops_link_best"].fillna(-1) == features.index).mean()
    return features.to_numpy(), labels.to_numpy(), seconds, f"{seconds:.2f} s, {right:.1%} right"


def _beside(ours, theirs, peer):
    return f"{peer} {theirs:.1f} s, ratio {theirs / ours:.1f}"


def link_20_000():
    import lap

    features, labels, ours, line = _link(20_000, known=True)
    return f"{line}; " + _beside(ours, timed(lambda: lap.lapjv(cdist(features, labels, "sqeuclidean")))[1], "lap.lapjv")


def link_100_000():
    def peer():
        distances, nearest = KDTree(labels).query(features, 12, workers=-1)
        costs = csr_array((distances.ravel() ** 2 + 1e-9, nearest.ravel(), np.arange(0, nearest.size + 1, 12)))
        min_weight_full_bipartite_matching(costs)

    features, labels, ours, line = _link(100_000, known=True)
    return f"{line}; " + _beside(ours, timed(peer)[1], "SciPy's sparse assignment")


def link_million():
    features, labels, ours, line = _link(MILLION, known=False)
    peak, floor = peak_gigabytes(), timed(lambda: KDTree(labels).query(features, 12, workers=-1))[1]
    growth = ours / _link(100_000, known=False)[2]
    return f"{line}, {peak:.1f} GB; {ours / floor:.1f} × a 12-neighbour query, {growth:.1f} × 100,000 rows"


def link_hostile():
    noise, chain = np.random.default_rng(0).normal(size=(2, 100_000, 3)), np.arange(100_000.0)[:, None]
    shapes = {
        "identical": frame(0 * noise[0], 0 * noise[0]),
        "chain": frame(chain + 0.5 * noise[0, :, :1], chain),
        "wide noise": frame(noise[0] + noise[1], noise[0]),
    }
    lines = []
    for name, table in shapes.items():
        known = {"noise_covariance": np.eye(table.shape[1] // 2)}
        features, labels = apart(table)
        named = {**sides(table), "id_column": "line"}
        times = [timed(ebops.link, unordered(features), labels, **named, **options)[1] for options in ({}, known)]
        times.append(timed(ebops.link, shuffled(table, 0.3), **sides(table))[1])
        lines.append(f"{name} {max(times):.1f} s")
    return ", ".join(lines)


def kernel_score():
    for rows in (500, 20_000):
        table = two_clusters(rows)
        features = apart(table)[0]
        ours = timed(ebops.fill, features, **sides(table), noise_covariance=0.04 * np.eye(3), method="paper")[1]
    return f"{ours:.2f} s; " + _beside(ours, timed(gaussian_kde(features.T), features.T)[1], "gaussian_kde")


def fill_million():
    truth = two_clusters(MILLION)
    result, seconds = timed(ebops.fill, unlabeled(truth, slice(100_000, None)), **sides(truth))
    error = np.square(labels_of(result.table) - labels_of(truth))[100_000:].sum(axis=1).mean()
    return f"{seconds:.1f} s, {peak_gigabytes():.1f} GB, error {error / (3 * 0.04 / 1.04):.3f} × Bayes"


def unscramble_million():
    from sklearn.mixture import GaussianMixture

    rng = np.random.default_rng(0)
    truth = rng.gamma(9, size=(MILLION, 4)) + 20 * np.arange(4)
    given = pd.DataFrame(
        np.where(rng.random((MILLION, 1)) < 0.05, rng.permuted(truth, axis=1), truth), columns=list("abcd")
    )
    ebops.unscramble(given[:3000], swap_columns=list(given))
    result, ours = timed(ebops.unscramble, given, swap_columns=list(given))
    right = (result.table[list(given)] == truth).all(axis=1).mean()
    line = f"{ours:.1f} s, {right:.2%} right, {peak_gigabytes():.1f} GB; "
    with warnings.catch_warnings(action="ignore"):
        peer = GaussianMixture(24, max_iter=10, tol=0, init_params="random_from_data", random_state=0)
        return line + _beside(ours, timed(peer.fit, given)[1], "ten steps of GaussianMixture(24)")


def check_million():
    table = shuffled(sensors(MILLION, noise=0.1), 0.02).assign(time=range(MILLION))
    (result, plain), (_, ordered) = (
        timed(ebops.check, table, **sides(table), order_by=order) for order in (None, "time")
    )
    return f"{plain:.1f} s, {ordered:.1f} s with order_by; share {result.findings['shuffled'].share:.2%} of 2%"


def repair_million():
    table = unlabeled(shuffled(sensors(MILLION, noise=0.02), 0.05), slice(0, 50_000))
    result, seconds = timed(ebops.repair, table, **sides(table))
    linked, size = result.summary["link_status"]["linked"], len(result.report()) / 1e6
    return f"{seconds:.1f} s, {peak_gigabytes():.1f} GB, {linked:,} linked; report {size:.2f} MB"


if __name__ == "__main__":
    main(
        link_20_000,
        link_100_000,
        link_million,
        link_hostile,
        kernel_score,
        fill_million,
        unscramble_million,
        check_million,
        repair_million,
    )
