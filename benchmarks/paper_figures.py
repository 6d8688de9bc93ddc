"""Redraw the figures of Dytso and Poor, with "auto" and the Bayes limit added: python -m benchmarks.paper_figures"""

from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import ebops
from tests.support.tables import apart, labels_of, sides, two_clusters, unlabeled

KNOWN = {"noise_covariance": 0.04 * np.eye(3)}
REPEATS = 12
TOLERANCE = 0.1
OUTPUT = Path(__file__).parents[1] / "docs" / "images" / "paper-figures.png"


def bayes_rule(table):
    features = table.to_numpy()[:, :3]
    centres = 8 * np.sign(features.sum(axis=1, keepdims=True))
    return centres + (features - centres) / 1.04


def matching_errors(rows, seed):
    table = two_clusters(rows, seed=seed)
    features, labels = apart(table)
    paper, auto = (
        ebops.link(features, labels, **sides(table), **KNOWN, overlap=1, method=method)
        .table["ebops_link_best"]
        .fillna(-1)
        .to_numpy(int)
        for method in ("paper", "auto")
    )
    estimates = labels_of(ebops.fill(features, labels, **sides(table), **KNOWN, method="paper").table).to_numpy()
    given = labels_of(table).to_numpy()[paper]
    ratio = np.linalg.norm(given - estimates[paper], axis=1) / np.linalg.norm(given - estimates, axis=1).clip(1e-300)
    best = labels.index[linear_sum_assignment(cdist(features, labels, "sqeuclidean"))[1]]
    wrong = {
        "paper, exact": paper != table.index,
        "paper, ε = 0.1": (paper != table.index) & (np.abs(1 - ratio) > TOLERANCE),
    }
    wrong |= {"auto, best guess": auto != table.index, "most likely assignment": best != table.index}
    return {name: 100 * rows.mean() for name, rows in wrong.items()}


def _filled(table, labelled, **options):
    return labels_of(
        ebops.fill(unlabeled(table, slice(labelled, None)), **sides(table), **KNOWN, **options).table
    ).to_numpy()


def filling_errors(share, seed):
    table, labelled = two_clusters(600, seed=seed), round(600 * share)
    estimates = {
        "paper, γ = 0": _filled(table, labelled, method="paper", gamma=0),
        "paper, its own γ": _filled(table, labelled, method="paper"),
        "paper, γ = 1": _filled(table, labelled, method="paper", gamma=1),
        "maximum likelihood": table.to_numpy()[:, :3],
        "auto": _filled(table, labelled),
        "Bayes limit": bayes_rule(table),
    }
    return {
        name: np.square(values - labels_of(table).to_numpy())[labelled:].sum(axis=1).mean()
        for name, values in estimates.items()
    }


def distance_to_bayes(rows, seed):
    table, half = two_clusters(rows, seed=seed), rows // 2
    estimates = {f"paper, γ = {gamma}": _filled(table, half, method="paper", gamma=gamma) for gamma in (0, 1)}
    estimates["auto"] = _filled(table, half)
    return {name: np.square(values - bayes_rule(table))[half:].sum(axis=1).mean() for name, values in estimates.items()}


def averaged(measure, settings, repeats=REPEATS):
    with ProcessPoolExecutor() as pool:
        means = [pd.DataFrame(pool.map(measure, [setting] * repeats, range(repeats))).mean() for setting in settings]
    print(table := pd.DataFrame(means, settings), end="\n\n")
    return table


if __name__ == "__main__":
    figure, axes = plt.subplots(2, 2, figsize=(11, 8), layout="constrained")
    averaged(matching_errors, [20, 50, 100, 200, 400, 600]).plot(
        ax=axes[0, 0], marker="o", title="Fig. 1: matching", xlabel="rows", ylabel="% wrong"
    )
    consistency = averaged(distance_to_bayes, [200, 600, 2000, 6000, 20_000], 4)
    consistency.plot(
        ax=axes[0, 1],
        marker="o",
        loglog=True,
        title="Theorem 1",
        xlabel="rows, half labelled",
        ylabel="squared distance to the Bayes rule",
    )
    errors = averaged(filling_errors, [0.05, 0.1, 0.3, 0.5, 0.7])
    words = {"marker": "o", "xlabel": "λ, the share of rows with a label", "ylabel": "MSE on the unlabeled rows"}
    colours = dict(zip(errors, plt.get_cmap("tab10").colors, strict=False))
    errors.plot(ax=axes[1, 0], logy=True, title="Fig. 2: pseudo-labels", color=colours, **words)
    errors.iloc[:, 2:].plot(
        ax=axes[1, 1], title="Fig. 2, the lowest four", color=colours, style=["-", "-", "-", "--"], **words
    )
    figure.savefig(OUTPUT, dpi=80)
