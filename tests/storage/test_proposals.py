"""A person ticks doubtful moves in a table, and apply makes them."""

import pandas as pd
import pyarrow as pa
import pytest

import ebops
from ebops_airflow import ApplyChangesOperator, RepairOperator, UndoChangesOperator
from tests.support.repairs import apply, log_of, patch_of, publish_log, rows_of, undo
from tests.support.tables import doubtful_batch
from tests.support.tasks import execute

LABELS = [10.0, 11.0, 12.0, 13.0, 14.0, None]
# Row 0 surely takes the label of row 1, which gets a pseudo-label. The label 10 is left over.
CHANGES = pa.concat_tables(
    [
        log_of(("0", "label", "10", "11", 0), stage="link"),
        log_of(("1", "label", "11", "7.5", 0), ("5", "label", None, "8.5", 1), stage="fill"),
    ]
)
PROPOSALS = log_of(
    ("2", "label", "12", "13", 2),
    ("3", "label", "13", "12", 2),
    ("5", "label", "8.5", "10", 3),
    stage="link",
)


def publish(database):
    database.load("readings", pd.DataFrame({"id": range(6), "label": LABELS, "ebops_label_filled": False}))
    publish_log(CHANGES, proposals=PROPOSALS)


def tick(database, *rows):
    database.run(f"UPDATE repaired_proposals SET accept = TRUE WHERE row_id IN ({', '.join(map(repr, rows))})")


def labels():
    return [label for _, label in rows_of("readings", "id", "label")]


def test_ticked_groups_are_applied_whole_and_undone_exactly(database):
    publish(database)
    tick(database, "2")
    publish_log(CHANGES, proposals=PROPOSALS)  # a retry keeps the tick
    apply()
    assert labels() == [11, None, 13, 12, 14, None]
    tick(database, "5")
    apply()
    assert labels() == [11, None, 13, 12, 14, 10]
    assert [row for row, by in rows_of("repaired_applied", "row_id", "chosen_by") if by == "person"] == ["2", "3", "5"]
    undo()
    assert labels() == LABELS


@pytest.mark.parametrize("at_once", [True, False])
def test_an_accepted_label_replaces_a_pseudo_label_and_its_marker(duck, at_once):
    publish(duck)
    if not at_once:
        patch_of().apply(pseudo_labels=True)
    tick(duck, "5")
    patch_of().apply(pseudo_labels=True)
    assert labels() == [11, 7.5, 12, 13, 14, 10]
    assert [row for row, marked in rows_of("readings", "id", "ebops_label_filled") if marked] == [1]
    undo()
    assert (labels(), set(rows_of("readings", "ebops_label_filled"))) == (LABELS, {(False,)})


def test_no_label_is_put_on_two_rows(duck):
    publish(duck)
    tick(duck, "5")
    duck.run("UPDATE readings SET label = 99 WHERE id = 1")
    assert list(apply().skipped_groups())[-1] == "proposal 3: '10' would be in label on two rows"
    assert labels() == [10, 99, 12, 13, 14, None]


def test_no_label_is_put_back_while_an_accepted_group_keeps_it(duck):
    duck.load("readings", pd.DataFrame({"id": range(6), "label": LABELS}))
    publish_log(CHANGES, proposals=log_of(("4", "label", "14", "10", 2), ("5", "label", "8.5", "14", 2), stage="link"))
    tick(duck, "4")
    apply()
    duck.run("UPDATE readings SET label = 99 WHERE id = 5")
    assert undo().counts("undone")["skipped_groups"] == 2
    assert labels() == [11, None, 12, 13, 10, 99]


def test_accepting_in_the_warehouse_equals_accepting_in_python(duck, tmp_path, capfd):
    _, given, options = doubtful_batch()
    duck.load("readings", given)
    before, tables = duck.read("readings"), {"conn_id": "warehouse", "table": "readings", "output_table": "repaired"}
    execute(RepairOperator(task_id="repair", artifact_path=str(tmp_path), **tables, **options))
    result = ebops.repair(given, **options)
    groups = result.proposals["change_group"].unique().tolist()
    assert len(duck.read("repaired_proposals", "row_id")) == len(result.proposals) > len(groups) > 4
    duck.run("UPDATE repaired_proposals SET accept = change_group % 2 = 0")
    assert execute(ApplyChangesOperator(task_id="apply", id_column="id", **tables))["skipped_groups"] == 0
    assert "which a person chose" in "".join(capfd.readouterr())
    expected = result.accept([group for group in groups if group % 2 == 0]).table
    for label in options["label_columns"]:
        expected[label] = expected[label].mask(expected[f"ebops_{label}_filled"])
    pd.testing.assert_frame_equal(duck.read("readings").astype(given.dtypes), expected[given.columns])
    execute(UndoChangesOperator(task_id="undo", id_column="id", **tables))
    pd.testing.assert_frame_equal(duck.read("readings"), before)
