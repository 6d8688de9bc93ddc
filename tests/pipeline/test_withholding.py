"""A repair that would make the batch worse."""

import numpy as np
import pandas as pd
import pytest

import ebops
from ebops.cli.main import main
from ebops.faults.verdicts import Checked
from ebops.matching.decisions import LINKED
from ebops.pipeline.stages import matchers
from ebops.pipeline.withholding import worsening
from tests.support.tables import sensors, sides, unlabeled

TABLE = unlabeled(sensors(), slice(0, 1)).assign(id=range(400))
OPTIONS = {**sides(TABLE), "id_column": "id"}


@pytest.fixture
def _careless(monkeypatch):
    decide = matchers.decide

    def careless(*arguments, **options):
        links = decide(*arguments, **options)
        links.status[1:101], links.shortlist[1:101, 0] = LINKED, np.roll(np.arange(1, 101), 37)
        return links

    monkeypatch.setattr(matchers, "decide", careless)


@pytest.mark.usefixtures("_careless")
@pytest.mark.parametrize("force", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_table_comes_back_as_it_was_with_the_finding(force):
    result = ebops.repair(TABLE, **OPTIONS, force=force)
    pd.testing.assert_frame_equal(result.table[TABLE.columns], TABLE)
    assert (len(result.changes), len(result.proposals), len(result.leftover)) == (0, 0, 0)
    summary = result.summary
    assert (summary["outcome"], summary["check"]["unlabeled"]["status"]) == ("partial", "found")
    assert (summary["changed_rows"], summary["expected_wrong_changes"]) == (0, 0)
    assert "Before: No shuffle shows" in summary["withheld"]
    assert "A repair would have made it worse, so nothing was changed." in result.report()
    assert result.table.dtypes.equals(ebops.repair(TABLE[1:], **OPTIONS).table.dtypes)


@pytest.mark.slow
@pytest.mark.usefixtures("_careless")
def test_a_sound_table_is_still_clean():
    result = ebops.repair(sensors(), **sides(TABLE), force=True)
    assert (result.summary["outcome"], len(result.changes)) == ("clean", 0)
    assert result.summary["withheld"] in result.summary["warnings"]
    assert "covariance" in result.model.fits


@pytest.mark.usefixtures("_careless")
def test_the_command_writes_the_table_as_it_was_and_fails(tmp_path, capsys):
    TABLE.to_csv(given := tmp_path / "given.csv", index=False)
    flags = ["--label-columns=v0,v1,v2", "--id-column=id", f"--output={tmp_path / 'out.csv'}"]
    assert main(["repair", str(given), *flags]) == 1
    assert pd.read_csv(tmp_path / "out.csv")[TABLE.columns].equals(pd.read_csv(given))
    assert "Don't use the output as it is: its repair was withheld" in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.usefixtures("_careless")
def test_a_rehearsal_counts_no_change():
    lines = ebops.rehearse(TABLE[:120], **OPTIONS).set_index("damage")
    assert lines.loc["none", "wrongly_changed"] == 0
    assert "withheld" in lines.loc["none", "said"]


def test_a_larger_fault_that_was_there_before_is_no_harm():
    def found(*shares):
        first, *others = ({"status": "found", "low": one, "high": one, "message": f"{one}."} for one in shares)
        return Checked(verdicts={"shuffled": first | {"others": others}})

    assert worsening(found(0.2, 0.9), found(0.9)) is None
    assert worsening(found(0.2, 0.3), found(0.1, 0.9)) == "Before: 0.3. After: 0.9."
