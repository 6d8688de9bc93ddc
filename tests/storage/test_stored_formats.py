"""What version 1 stored must always open. Never rewrite these fixtures: add a folder for a new version."""

import json
from pathlib import Path

import pandas as pd
import pytest
from upath import UPath

import ebops
from ebops.results import Result
from ebops.storage.artifacts import Progress

STORED = Path(__file__).parents[1] / "fixtures" / "format-1"
GIVEN = pd.read_parquet(STORED / "given.parquet")


@pytest.mark.parametrize("name", ["auto", "paper", "poisson", "geometric"])
def test_a_saved_model_gives_what_it_gave(name):
    table = ebops.load_model(STORED / f"{name}.json").apply(GIVEN).table
    expected = pd.read_parquet(STORED / "expected.parquet")[name].dropna()
    assert table["v0" if name in ("auto", "paper") else "rate"].tolist() == pytest.approx(expected.tolist(), abs=1e-6)


def test_a_chain_of_artifacts_opens(monkeypatch):
    monkeypatch.chdir(STORED)
    result = Result.of(Progress.load(UPath("artifacts/dag/first/write")).run)
    assert result.table["v0"].tolist() == pd.read_parquet(STORED / "expected.parquet")["artifacts"].tolist()
    assert result.summary["swap_status"]["unscrambled"] == 15


@pytest.mark.parametrize(
    ("change", "message"),
    [({"version": 99}, "Upgrade ebops"), ({"format": "other"}, "not 'ebops.model'"), ({"content": 1}, "damaged")],
)
def test_other_documents_are_refused(change, message, tmp_path):
    (tmp_path / "model.json").write_text(json.dumps(json.loads((STORED / "auto.json").read_text()) | change))
    with pytest.raises(ebops.StorageError, match=message):
        ebops.load_model(tmp_path / "model.json")
