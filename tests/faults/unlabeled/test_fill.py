from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import ebops
from tests.support.tables import apart, frame, labels_of, sensors, sides, two_clusters, unlabeled, unordered


def error(estimate, truth):
    return np.mean(np.square(np.asarray(estimate, float) - np.asarray(truth, float)))


def coverage(table, truth, label="v0"):
    return np.mean((table[f"ebops_{label}_low"] <= truth) & (truth <= table[f"ebops_{label}_high"]))


@pytest.mark.parametrize("gamma", [0, 1, None])
def test_a_gaussian_prior_gives_the_closed_form(gamma):
    rng = np.random.default_rng(0)
    labels = rng.normal(size=(2000, 1))
    truth = frame(2 * labels + 5 + rng.normal(size=labels.shape), labels)
    result = ebops.fill(unlabeled(truth, slice(0, 1000)), **sides(truth), gamma=gamma, level=0.8)
    filled = result.table[:1000]
    assert error(filled["v0"], 0.4 * (truth["u0"][:1000] - 5)) < 0.003
    assert coverage(filled, labels[:1000, 0]) == pytest.approx(0.8, abs=0.04)
    assert result.summary["held_out"]["mean_squared_error"] == pytest.approx(0.2, rel=0.15)
    assert result.summary["fill_status"] == {"observed": 1000, "filled": 1000, "unfillable": 0}


def test_held_out_error_is_honest_where_a_fit_could_learn_the_labels_by_heart():
    rng = np.random.default_rng(0)
    labels = rng.normal(size=(400, 2))
    truth = frame(labels @ rng.normal(size=(2, 30)) + 3 * rng.normal(size=(400, 30)), labels)
    result = ebops.fill(unlabeled(truth, slice(90, None)), **sides(truth))
    assert result.summary["held_out"]["mean_squared_error"] > 0.8 * 2 * error(labels_of(result.table)[90:], labels[90:])


def test_a_small_far_cluster_is_not_shrunk_to_the_rest():
    rng = np.random.default_rng(0)
    far = np.arange(500) < 8
    spread = np.where(far, 2, rng.uniform(0.5, 4, 500))
    table = pd.DataFrame({"u": 5 * far + spread * rng.normal(size=500), "error": spread})
    filled = ebops.fill(table, feature_columns="u", label_columns="v", error_columns="error").table
    assert filled["v"][far].mean() > 1


def test_row_errors_and_context_shrink_each_row_by_its_own_amount():
    rng = np.random.default_rng(0)
    kind, spread = rng.integers(2, size=1500), rng.choice([0.2, 2], 1500)
    features = 4 * kind + rng.normal(size=1500) + spread * rng.normal(size=1500)
    table = pd.DataFrame({"u": features, "error": spread, "kind": np.array(["a", "b"])[kind]})
    filled = ebops.fill(
        table, feature_columns="u", label_columns="v", error_columns="error", context_columns="kind"
    ).table
    assert error(filled["v"], 4 * kind + (features - 4 * kind) / (1 + spread**2)) < 0.01


@pytest.mark.parametrize("labelled", [0, 1000])
def test_poisson_with_exposure_scale_and_background(labelled):
    rng = np.random.default_rng(0)
    labels, exposure = rng.gamma(3, size=3000), rng.uniform(0.2, 3, 3000)
    counts = rng.poisson(exposure * (2 * labels + 0.5))
    table = unlabeled(pd.DataFrame({"u0": counts, "v0": labels, "hours": exposure}), slice(labelled, None))
    filled = ebops.fill(
        table, **sides(table), model="poisson", exposure_column="hours", poisson_scale=2, poisson_background=0.5
    ).table[labelled:]
    grid = np.linspace(0.01, 25, 800)[:, None]
    posterior = grid**2 * np.exp(-grid - exposure * 2 * grid) * (2 * grid + 0.5) ** counts
    assert error(filled["v0"], labels[labelled:]) < 1.02 * error(
        ((posterior * grid).sum(0) / posterior.sum(0))[labelled:], labels[labelled:]
    )
    assert coverage(filled, labels[labelled:]) == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("gamma", [0, 1])
def test_geometric_gives_the_beta_posterior(gamma):
    rng = np.random.default_rng(0)
    labels = rng.beta(3, 4, 8000)
    table = unlabeled(pd.DataFrame({"u0": rng.geometric(1 - labels) - 1, "v0": labels}), slice(0, 6000))
    filled = ebops.fill(table, **sides(table), model="geometric", gamma=gamma).table[:6000]
    assert error(filled["v0"], (3 + filled["u0"]) / (8 + filled["u0"])) < 0.001


def test_unpaired_labels_teach_the_prior_and_groups_have_their_own():
    rng = np.random.default_rng(0)
    site = np.repeat(["a", None], 300)
    labels = np.repeat([0.0, 3], 300) + rng.choice([-0.4, 0.4], 600)
    table = pd.DataFrame({"u0": labels + rng.normal(size=600), "site": site})
    extra = pd.DataFrame({"v0": rng.permuted(labels.reshape(2, -1), axis=1).ravel(), "site": site})
    result = ebops.fill(table, extra, feature_columns="u0", label_columns="v0", noise_covariance=1, group_by="site")
    assert error(result.table["v0"], labels) < 0.15
    assert set(result.summary["gamma"]) == {'["a"]', "[null]"}


def test_a_detection_limit_is_noticed():
    truth = sensors(900, 1, noise=0.5).sort_values("v0", ignore_index=True)
    result = ebops.fill(unlabeled(truth, slice(0, 270)), **sides(truth))
    assert "not missing at random" in result.summary["warnings"][0]
    assert error(result.table["v0"][:270], truth["v0"][:270]) < 1.15 * 0.25


def test_pseudo_labels_are_marked_and_never_learnt_from():
    table = unlabeled(sensors(200, 2), slice(0, 50))
    table.loc[0, ["u0", "u1"]] = table.loc[60, "v1"] = np.nan
    first = ebops.fill(table, **sides(table)).table
    assert first["ebops_fill_status"][[0, 1, 60, 61]].tolist() == ["unfillable", "filled", "filled", "observed"]
    assert first.loc[60, ["v0", "ebops_v0_filled", "ebops_v1_filled"]].tolist() == [table["v0"][60], False, True]
    spoiled = first.assign(v0=first["v0"].mask(first["ebops_v0_filled"], 1e6))
    pd.testing.assert_frame_equal(ebops.fill(spoiled, **sides(table)).table, first)


def test_intervals_cover_where_the_link_was_ambiguous():
    truth = two_clusters(800)
    features, labels = apart(truth)
    repaired = ebops.repair(unordered(features), labels, **sides(truth), id_column="line").table
    ambiguous = repaired["ebops_link_status"] == "ambiguous"
    assert ambiguous.sum() > 400
    assert coverage(repaired[ambiguous], truth["v0"][ambiguous]) == pytest.approx(0.9, abs=0.06)


@pytest.mark.parametrize(
    "convert",
    [
        lambda values: values.round().astype("Int32"),
        lambda values: values.map(lambda value: Decimal(f"{value:.2f}"), na_action="ignore"),
        lambda values: pd.to_datetime(values.round(), unit="D", utc=True).dt.tz_convert("Asia/Tokyo"),
    ],
)
def test_a_filled_column_keeps_its_type(convert):
    truth = 100 * sensors(80, 1)
    table = truth.assign(v0=convert(unlabeled(truth, slice(0, 5))["v0"]))
    filled = ebops.fill(table, **sides(table)).table["v0"]
    pd.testing.assert_series_equal(filled[5:], table["v0"][5:])
    assert type(filled[0]) is type(filled[5])
    assert convert(truth["v0"] - 15)[0] < filled[0] < convert(truth["v0"] + 15)[0]


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_with_nothing_to_go_on_it_says_what_to_supply(method):
    with pytest.raises(ebops.NotIdentifiedError, match="noise_covariance or error_columns"):
        ebops.fill(sensors(50), feature_columns="u0", label_columns="new", method=method)


def test_gaps_that_an_earlier_state_has_are_no_fault_unless_they_are_to_be_filled():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": (x := rng.normal(size=300)), "y": x + rng.normal(size=300) / 9})
    table.loc[[5, 50], "y"] = np.nan
    options = {"label_columns": ["y"], "reference": table[:250]}
    assert "unlabeled" in ebops.check(table, **options).findings
    assert ebops.check(table, **options, pseudo_labels=False).ok
    newer = table.assign(y=table["y"].mask(table.index == 280))
    assert list(ebops.check(newer, **options, pseudo_labels=False).findings["unlabeled"].rows) == [280]


@pytest.mark.parametrize(
    ("gaps", "opening"), [(3, "No new row lacks a label."), (52, "2 of 100 rows (2.0%) lack a label.")]
)
def test_gaps_that_the_reference_has_too_are_not_denied(gaps, opening):
    truth = sensors(100)
    given = truth.assign(v0=truth["v0"].mask(truth.index.isin([0, 1, 2, *range(50, gaps)])))
    summary = ebops.check(given, reference=given[:50], pseudo_labels=False, **sides(truth)).summary
    ending = "Left out of the count: 3 rows that the reference has too, with the same gaps."
    assert summary["check"]["unlabeled"]["message"] == f"{opening} {ending}"
