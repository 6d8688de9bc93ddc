"""Several faults in one table, with no column names."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import ebops
from ebops.faults.scrambled.swaps import Unscrambled
from ebops.pipeline import gate
from ebops.report.words import details, open_faults
from tests.support import several_faults
from tests.support.several_faults import BLOCK
from tests.support.tables import loans, without_rows

CASES = ["two_blocks", "two_pairs", "swap_behind_a_shift"]


@cache
def repaired(case):
    given, truth = getattr(several_faults, case)()
    return given, truth, ebops.repair(given, id_column="id")


def cells(table, like):
    return table[like.columns].astype(object).where(table[like.columns].notna(), None)


def undone(result):
    table = result.table.set_index("id").astype(object)
    for change in result.changes.itertuples():
        table.loc[change.row_id, change.column_name] = change.old_value
    return table.reset_index()


@pytest.mark.parametrize("case", CASES)
def test_every_fault_is_repaired_and_each_cell_logged_once(case):
    given, truth, result = repaired(case)
    assert (cells(result.table, truth) != cells(truth, truth)).fillna(False).to_numpy()[truth.notna()].sum() <= 2
    assert {seen["status"] for seen in result.summary["recheck"].values()} == {"passed"}
    assert not result.changes.duplicated(["row_id", "column_name"]).any()
    assert cells(undone(result), given).equals(cells(given, given))
    assert result.summary["changed_rows"] == result.changes["row_id"].nunique()


@pytest.mark.parametrize("case", CASES)
def test_the_summary_and_the_report_tell_of_both(case):
    *_, result = repaired(case)
    summary = json.loads(json.dumps(result.summary))
    faults, page = summary["discovered"]["faults"], result.report()
    assert (len(faults), len(summary["discovered"]["repaired"]), open_faults(summary)) == (2, 2, [])
    said = " ".join(line for _, line in details(summary))
    assert all(fault["message"] in said for fault in faults)
    assert page.count('<section id="about-s') == 2
    for status in {"link_status", "swap_status"} & set(summary):
        counts = result.table[f"ebops_{status}"].value_counts().to_dict()
        assert {name: count for name, count in summary[status].items() if count} == counts


def test_a_swap_behind_a_shift_shows_only_once_that_is_undone():
    *_, result = repaired("swap_behind_a_shift")
    assert result.summary["check"]["scrambled"]["status"] == "passed"
    assert set(result.changes["stage"]) == {"link", "unscramble"}
    assert "No two columns look swapped" not in result.report().partition('id="changed"')[0]


@pytest.mark.parametrize(("function", "case"), [(ebops.link, "two_blocks"), (ebops.unscramble, "two_pairs")])
def test_link_and_unscramble_go_on_to_further_faults_of_their_kind(function, case):
    given, _, result = repaired(case)
    assert function(given, id_column="id").table.equals(result.table)


def test_the_proposals_of_every_round_can_be_accepted_in_any_order():
    given, truth = several_faults.two_pairs()
    result = ebops.repair(given, id_column="id", max_error_rate=0)
    proposals = result.proposals
    assert set(proposals["column_name"]) == {"lat", "lon", "width", "height"}
    first, second = (proposals["change_group"][proposals["column_name"] == name] for name in ("width", "lat"))
    at_once, in_turn = result.accept([*first, *second]), result.accept(first).accept(second)
    assert at_once.changes.equals(in_turn.changes)
    assert at_once.table[truth.columns].equals(truth)
    assert (len(in_turn.proposals), in_turn.summary["doubtful_rows"]) == (0, 0)
    assert cells(undone(in_turn), given).equals(cells(given, given))


def test_a_further_repair_that_does_harm_is_left_out(monkeypatch):
    given, _, result = repaired("two_pairs")
    first, second = (named["swap_columns"] for named in result.summary["discovered"]["repaired"])
    careful = Unscrambled.edit

    def careless(swaps, batch):
        is_spoilt = (np.arange(len(batch)) % 6 == 0) & (list(batch.options.swap_columns) == second)
        return careful(replace(swaps, source=np.where(is_spoilt[:, None], [1, 0], swaps.source)), batch)

    monkeypatch.setattr(Unscrambled, "edit", careless)
    result = ebops.repair(given, id_column="id")
    assert set(result.changes["column_name"]) == set(first)
    assert result.summary["outcome"] == "partial"
    assert any("further fault was withheld" in warning for warning in result.summary["warnings"])


@pytest.mark.parametrize(("lost", "looks"), [([], 1), ([150], 2)])
def test_one_fault_or_none_takes_no_further_look(lost, looks, monkeypatch):
    tested, test = [], gate._tested
    monkeypatch.setattr(gate, "_tested", lambda fault, *rest: tested.append(fault.name) or test(fault, *rest))
    ebops.repair(next(without_rows(loans(400), BLOCK, lost)), id_column="id")
    assert tested.count("shuffled") == looks
