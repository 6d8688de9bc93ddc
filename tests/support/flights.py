"""Damage to the demo's flights."""

import numpy as np

from ebops_airflow.demo.flights import ROUTE


def carelessly_joined(truth, seed):
    """The route's columns lose three rows, and are then put back beside the others by position."""
    lost = np.random.default_rng(seed).choice(len(truth) // 2, 3, replace=False)
    routes = truth[ROUTE].drop(truth.index[lost])
    return truth.assign(**routes.set_axis(truth.index[: len(routes)]))
