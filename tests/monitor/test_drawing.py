"""Which partitions a reference is drawn from."""

from datetime import UTC, datetime
from unittest import mock

import pandas as pd
from upath import UPath

from ebops.formats.ledger import Ledger
from ebops.monitor import parts
from ebops.monitor.kept_samples import KeptSamples
from ebops.monitor.past import Past
from ebops.monitor.sampling import Sampler
from ebops.monitor.spans import Span
from ebops.monitor.stacking import stacked
from ebops.options import Options
from ebops.storage.history.outputs import RunKey
from ebops.storage.history.publishing import record_check
from ebops.storage.history.references import recorded_runs, recorded_verdicts
from ebops.storage.warehouses.sources import Source
from ebops_airflow.connections import warehouse_for

ROWS = pd.DataFrame(
    [(day, f"2024-01-{day:02}", site, 1.0) for day in range(1, 13) for site in "ab"],
    columns=["number", "day", "site", "value"],
)


def day(number, **more):
    return {"day": f"2024-01-{number:02}", **more}


def record(partition, outcome="clean", source="readings", run_id="run"):
    record_check(warehouse_for("warehouse"), RunKey(run_id, source, "", partition), {"rows": 2, "outcome": outcome})


def drawn(partition, runs=3, needed=()):
    """With no ledger, and with every partition large enough."""
    with warehouse_for("warehouse").transaction() as session, mock.patch.object(parts, "ENOUGH_ROWS", 0):
        rows, lines = Source("readings", partition=partition).open(session), recorded_runs(session, "readings", None)
        past = Past.of(Ledger(table="readings"), partition, datetime.now(UTC), *recorded_verdicts(lines, partition))
        sampler = Sampler.of(session, rows, rows.columns, Options(), None, 1000)
        found = parts.Drawer(sampler, Span.of(partition), past, KeptSamples(UPath("memory://none")), needed).draw(runs)
    return stacked([part.sample.rows for part in found]).to_pandas() if found else None


def days(*arguments, **options):
    return None if (rows := drawn(*arguments, **options)) is None else sorted(set(rows["number"]))


def test_the_latest_earlier_partitions_that_passed_in_whatever_order_they_ran_and_then_unchecked_ones(database):
    database.load("readings", ROWS)
    assert days(day(1)) is None
    for number, outcome in (
        (11, "clean"),
        (5, "clean"),
        (4, "repaired"),
        (2, "clean"),
        (6, "untestable"),
        (1, "clean"),
    ):
        record(day(number), outcome)
    record(day(3), source="other")
    assert [days(day(number)) for number in (1, 2, 5, 7, 12)] == [None, [1], [1, 2, 3], [1, 2, 5], [2, 5, 11]]
    record(day(4), run_id="rerun")
    record(day(5), "faulty", run_id="rerun")
    assert days(day(7)) == [1, 2, 4]


def test_no_row_of_the_batch_or_of_a_faulty_partition_enters_through_an_overlap(duck):
    duck.load("readings", ROWS)
    record({"number": {"start": 1, "end": 11}}, source="main.Readings")
    record({"number": {"start": 3, "end": 5}}, "partial")
    assert days({"number": {"start": "8", "end": "10"}}) == [1, 2, 5, 6, 7, 10]


def test_other_columns_must_agree_and_without_an_order_the_last_checked_come_first(duck):
    duck.load("readings", ROWS)
    for partition in (day(1, site="a"), day(2, site="b"), day(3), {"site": "b"}):
        record(partition)
    assert drawn(day(4, site="a"), runs=1)[["number", "site"]].to_numpy().tolist() == [[1, "a"]]
    assert set(drawn({"site": "a"})["site"]) == {"b"}


def test_a_column_that_was_added_later(duck):
    duck.load("readings", ROWS.assign(added=ROWS["value"].where(ROWS["number"] >= 3)))
    for number in (1, 2, 3):
        record(day(number))
    assert "added" not in drawn(day(3))
    assert (days(day(3), needed=["added"]), days(day(4), needed=["added"])) == (None, [3])
