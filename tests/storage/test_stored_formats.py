"""What any version stored must always open. Never rewrite these fixtures: add a folder for a new version."""

import json
from itertools import product
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pytest
from upath import UPath

import ebops
from ebops.formats import envelope
from ebops.formats.envelope import FORMAT_VERSION
from ebops.options import Options
from ebops.results import Result
from ebops.rulebook.search import StoredRule
from ebops.rulebook.table import Table
from ebops.storage import artifacts
from ebops.storage.artifacts import REPORT, Progress, read_artifact
from ebops.storage.files.packing import notes_of
from ebops_airflow import RepairOperator
from tests.support.tasks import execute

STORED = Path(__file__).parents[1] / "fixtures" / "format-1"
GIVEN = pd.read_parquet(STORED / "given.parquet")
SAMPLES_OF_RULES = ("sound.parquet", "broken.parquet", "marks.parquet")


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


@pytest.mark.parametrize(("version", "name"), [*product([2, 3], ["learned", "linear", "agreement"]), (4, "linear")])
def test_a_later_model_gives_what_it_gave(version, name):
    folder = STORED.with_name(f"format-{version}")
    given, expected = (pd.read_parquet(folder / f"{part}.parquet") for part in ("given", "expected"))
    model = ebops.load_model(folder / f"{name}.json")
    tables = (given.drop(columns="v0"), pd.read_parquet(folder / "labels.parquet")) if name == "agreement" else (given,)
    result = model.apply(*tables)
    assert result.summary["relation"] == name
    assert_much_the_same(result.table["v0"].fillna(0), expected[name].fillna(0))
    if name == "learned":
        assert (result.table[["size", "low"]] == expected[["size", "low"]]).mean().min() >= 0.97


@pytest.mark.parametrize(("version", "columns"), [(2, ["v0", "size", "low"]), (3, ["v0", "low"])])
def test_a_later_chain_of_artifacts_opens(version, columns, monkeypatch):
    monkeypatch.chdir(STORED.with_name(f"format-{version}"))
    result = Result.of(Progress.load(UPath("artifacts/write")).run)
    assert result.table[columns].to_numpy().tolist() == pd.read_parquet("expected.parquet")[columns].to_numpy().tolist()


@pytest.mark.parametrize(
    ("folder", "case", "task", "outcome", "proposed"),
    [
        ("format-2-chains", "sorted", "check", "repaired", set()),
        ("format-2-chains", "dropped", "match", "repaired", set()),
        ("format-2-chains", "sound", "check", "clean", set()),
        ("format-2-chains", "slid", "unscramble", "repaired", set()),
        ("format-3", "money", "unscramble", "repaired", set()),
        ("format-3", "undecided", "check", "partial", {"with_block"}),
        ("format-3", "reversed", "check", "partial", {"one_side"}),
        ("format-4", "undecided", "check", "partial", {"with_block"}),
        ("format-4", "reversed", "check", "partial", {"one_side"}),
        ("format-4", "named", "pseudo_labels", "repaired", set()),
        ("format-5", "doubled", "check", "partial", set()),
        ("format-6", "uuids", "check", "partial", {"link"}),
        ("format-6", "further", "repair", "repaired", set()),
        ("format-6", "withheld", "repair", "partial", set()),
    ],
)
def test_a_run_that_stopped_midway_publishes_what_it_would_have(
    folder, case, task, outcome, proposed, monkeypatch, tmp_path
):
    monkeypatch.chdir(STORED.with_name(folder))
    upstream, output = {"path": f"chains/dag/{case}/{task}", "summary": {}}, tmp_path / "out.csv"
    done = execute(
        RepairOperator(task_id="rest", upstream=upstream, artifact_path=str(tmp_path / "new"), output_table=str(output))
    )
    written, expected = (pd.read_csv(path, dtype=str) for path in (output, f"chains/{case}.csv"))
    own = [name for name in expected if not name.startswith("ebops_")]
    pd.testing.assert_frame_equal(written[own], expected[own])
    assert done["summary"]["outcome"] == outcome
    assert set(Result.of(Progress.load(UPath(done["path"])).run).proposals["stage"]) == proposed
    assert f"{case}.csv".encode() in read_artifact(UPath(done["path"]), REPORT)


def test_version_3_keeps_how_a_file_was_spelled(monkeypatch):
    monkeypatch.chdir(STORED.with_name("format-3"))
    notes = notes_of(Progress.load(UPath("chains/dag/money/check")).inputs["table.cells"])
    assert (notes.day_first, notes.date_format, notes.missing) == (True, "%d/%m/%Y", ["none"])
    assert (notes.spelled, notes.footer[0][0]) == (["high", "low"], "str:Total")


def test_version_5_keeps_rules_of_every_kind(monkeypatch):
    monkeypatch.chdir(STORED.with_name("format-5"))
    model, (sound, broken, marks) = ebops.load_model("rules.json"), map(pd.read_parquet, SAMPLES_OF_RULES)
    assert model.options.ignore_rules == ("key(link)",)
    assert model.apply(sound).summary["outcome"] == "clean"
    assert model.apply(broken).summary["check"]["inconsistent"]["rules"][0]["name"] == "fullness(link)"
    rules, table = {rule.name: rule for rule in model._rules}, Table.whole(broken, broken.columns)
    for name, expected in marks.items():
        assert (rules[name].marks(table) == expected).mean() >= 0.97, name
    assert envelope.decode("rule", Path("rule.json").read_bytes(), StoredRule, source="").name in marks


def test_version_5_keeps_rules_as_a_relation(monkeypatch):
    monkeypatch.chdir(STORED.with_name("format-5"))
    sound = pd.read_parquet("sound.parquet")
    result = ebops.load_model("ruled.json").apply(sound.assign(code=[*sound["code"][3::-1], *sound["code"][4:]]))
    assert result.table["code"].tolist() == sound["code"].tolist()
    given = sound.assign(code=[*sound["code"][19::-1], *sound["code"][20:]])
    table = ebops.load_model("ruled.json").apply(given).table
    assert (table["code"].eq(sound["code"]) | table["code"].eq(given["code"])).all()
    assert table["ebops_link_best"][:20].tolist() == sound["id"][19::-1].tolist()


def test_version_5_keeps_the_rules_of_a_verdict(monkeypatch):
    monkeypatch.chdir(STORED.with_name("format-5"))
    summary = Result.of(Progress.load(UPath("chains/dag/doubled/check")).run).summary
    rules = {rule["name"]: rule for rule in summary["check"]["inconsistent"]["rules"]}
    assert "key(link)" not in rules
    assert (rules["key(*)"]["exceptions"], len(rules["key(*)"]["examples"])) == (20, 3)
    assert ["code", "link"] in summary["tied_columns"]


def test_a_model_of_an_earlier_version_has_no_rules():
    assert ebops.load_model(STORED.with_name("format-4") / "linear.json").rules == []


def test_what_is_written_today_has_a_sample():
    sample = STORED.with_name(f"format-{FORMAT_VERSION}")
    assert {json.loads(path.read_bytes())["version"] for path in sample.rglob("*.json")} == {FORMAT_VERSION}


def test_an_origin_keeps_the_defaults_of_its_version_when_the_live_ones_change(monkeypatch):
    options = msgspec.defstruct("Later", [("pseudo_labels", bool, False)], bases=(Options,), frozen=True, kw_only=True)
    monkeypatch.setattr(artifacts, "Origin", msgspec.defstruct("LaterOrigin", [("options", options)]))
    folder = STORED / "artifacts/dag/first/check"
    assert "pseudo_labels" not in json.loads((folder / "manifest.json").read_bytes())["content"]["origin"]["options"]
    assert artifacts.options_in(UPath(folder)).pseudo_labels


@pytest.mark.parametrize(
    ("change", "message"),
    [({"version": 99}, "Upgrade ebops"), ({"format": "other"}, "not 'ebops.model'"), ({"content": 1}, "damaged")],
)
def test_other_documents_are_refused(change, message, tmp_path):
    (tmp_path / "model.json").write_text(json.dumps(json.loads((STORED / "auto.json").read_text()) | change))
    with pytest.raises(ebops.StorageError, match=message):
        ebops.load_model(tmp_path / "model.json")
