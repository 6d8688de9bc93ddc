"""What any version stored must always open. Never rewrite these fixtures: add a folder for a new version."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from upath import UPath

import ebops
from ebops.results import Result
from ebops.storage.artifacts import Progress

STORED = Path(__file__).parents[1] / "fixtures" / "format-1"
SECOND = STORED.with_name("format-2")
GIVEN = pd.read_parquet(STORED / "given.parquet")


def assert_much_the_same(values, expected):
    """The methods that use a stored fit may improve, so a few rows may come out otherwise."""
    assert np.isclose(values, expected, rtol=0, atol=0.02 * expected.std()).mean() >= 0.97


@pytest.mark.parametrize("name", ["auto", "paper", "poisson", "geometric"])
def test_a_saved_model_gives_what_it_gave(name):
    table = ebops.load_model(STORED / f"{name}.json").apply(GIVEN).table
    expected = pd.read_parquet(STORED / "expected.parquet")[name].dropna()
    assert_much_the_same(table["v0" if name in ("auto", "paper") else "rate"], expected)


def test_a_chain_of_artifacts_opens(monkeypatch):
    monkeypatch.chdir(STORED)
    result = Result.of(Progress.load(UPath("artifacts/dag/first/write")).run)
    assert result.table["v0"].tolist() == pd.read_parquet(STORED / "expected.parquet")["artifacts"].tolist()
    assert result.summary["swap_status"]["unscrambled"] == 15


@pytest.mark.parametrize("name", ["learned", "linear", "agreement"])
def test_a_model_of_version_2_gives_what_it_gave(name):
    given, expected = (pd.read_parquet(SECOND / f"{part}.parquet") for part in ("given", "expected"))
    model = ebops.load_model(SECOND / f"{name}.json")
    tables = (given.drop(columns="v0"), pd.read_parquet(SECOND / "labels.parquet")) if name == "agreement" else (given,)
    result = model.apply(*tables)
    assert result.summary["relation"] == name
    assert_much_the_same(result.table["v0"].fillna(0), expected[name].fillna(0))
    if name == "learned":
        assert (result.table[["size", "low"]] == expected[["size", "low"]]).mean().min() >= 0.97


def test_a_chain_of_artifacts_of_version_2_opens(monkeypatch):
    monkeypatch.chdir(SECOND)
    result = Result.of(Progress.load(UPath("artifacts/write")).run)
    columns = ["v0", "size", "low"]
    assert result.table[columns].to_numpy().tolist() == pd.read_parquet("expected.parquet")[columns].to_numpy().tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [({"version": 99}, "Upgrade ebops"), ({"format": "other"}, "not 'ebops.model'"), ({"content": 1}, "damaged")],
)
def test_other_documents_are_refused(change, message, tmp_path):
    (tmp_path / "model.json").write_text(json.dumps(json.loads((STORED / "auto.json").read_text()) | change))
    with pytest.raises(ebops.StorageError, match=message):
        ebops.load_model(tmp_path / "model.json")
