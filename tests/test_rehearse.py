import json

import numpy as np
import pandas as pd
import pytest

import ebops
from ebops.cli.main import main
from tests.support.tables import faulty_batch, frame, sides


@pytest.mark.slow
def test_every_known_damage_is_found_and_undone_where_the_relation_is_sharp():
    truth, _, options = faulty_batch(200)
    before = truth.copy()
    outcomes = ebops.rehearse(truth.sample(frac=1, random_state=0), **options).set_index("damage")
    pd.testing.assert_frame_equal(truth, before)
    assert outcomes.loc["none", ["found", "damaged", "wrongly_changed"]].tolist() == [False, 0, 0]
    damaged = outcomes.drop("none")
    assert damaged["found"].all()
    assert damaged["damaged"][["10% of the rows shuffled", "values swapped in 3% of the rows"]].tolist() == [20, 6]
    assert (damaged["restored"] >= 0.95 * damaged["damaged"]).all()
    assert damaged["wrongly_changed"].sum() == 0


def test_it_says_that_nothing_would_be_caught_where_there_is_no_relation(tmp_path, capsys):
    frame(*np.random.default_rng(0).normal(size=(2, 150, 1))).to_csv(tmp_path / "noise.csv", index=False)
    assert main(["rehearse", str(tmp_path / "noise.csv"), "--label-columns", "v0", "--json"]) == 0
    outcomes = pd.DataFrame(json.loads(capsys.readouterr().out))
    assert outcomes["damaged"][1] == 15
    assert not outcomes[["found", "tested", "restored", "wrongly_changed"]].any(axis=None)
    assert "no relation" in outcomes["said"][0]


def test_a_tiny_table_is_refused():
    table = frame(np.eye(3), np.eye(3))
    with pytest.raises(ebops.InputError, match="at least 10 rows"):
        ebops.rehearse(table, **sides(table))


def test_a_column_may_be_named_self():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"self": rng.normal(size=100), "other": rng.normal(20, size=100)})
    assert ebops.rehearse(table, swap_columns=list(table))["restored"].tolist() == [0, 3, 20]
