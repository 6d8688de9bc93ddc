"""A patch changes its own cells and nothing else, and is made only if it can be undone."""

import json
import os

import pytest
import sqlalchemy as sa

from ebops import InputError
from ebops.storage.history.patches import Patch
from ebops.storage.warehouses.generic import GenericWarehouse
from tests.support.repairs import apply, log_of, patch_of, publish_log, publish_swaps, rows_of, undo
from tests.support.warehouses import url_of

GIVEN = [(1, 9, 2), (2, 3, 4), (3, 5, 6)]
PATCHED = [(1, 2, 9), *GIVEN[1:]]
# Each row can take its value only once the row before it has given that up.
CHAIN = log_of(("1", "low", "9", None, 0), ("2", "low", "3", "9", 0), ("3", "low", "5", "3", 0), stage="link")


def on(*kinds):
    """The last is quick, and the others are left to the slow tests."""
    slow = [pytest.param(kind, marks=pytest.mark.slow) for kind in kinds[:-1]]
    return pytest.mark.parametrize("database", [*slow, kinds[-1]], indirect=True)


def create(database, more="", *statements, ending=""):
    database.run(
        f"CREATE TABLE readings (id INT PRIMARY KEY, low INT, high INT{more}){ending}",
        f"INSERT INTO readings (id, low, high) VALUES {str(GIVEN)[1:-1]}",
        *statements,
    )


def readings():
    return rows_of("readings", "id", "low", "high")


def assert_refused(cause, steps=("preview", "apply"), **names):
    for step in steps:
        with pytest.raises(InputError, match=f"(?s)could not be undone exactly: .*{cause}.*Nothing was written"):
            getattr(patch_of(**names), step)(pseudo_labels=False)
    assert (readings(), rows_of("repaired_applied", "row_id")) == (GIVEN, [])


def assert_applied_and_undone():
    apply()
    assert readings() == PATCHED
    undo()
    assert readings() == GIVEN


@on("postgres", "mariadb", "sqlite")
@pytest.mark.parametrize("action", ["CASCADE", "SET NULL"])
def test_a_foreign_key_that_would_rewrite_its_rows(database, action):
    child = "CREATE TABLE {0} (ref INT, FOREIGN KEY (ref) REFERENCES readings ({1}) ON UPDATE {2})"
    create(database, ", UNIQUE (low)", child.format("by_id", "id", action), "INSERT INTO by_id VALUES (1)")
    publish_swaps()
    assert_applied_and_undone()
    database.run(child.format("by_low", "low", action), "INSERT INTO by_low VALUES (9)")
    assert_refused("foreign key .*of by_low")
    assert rows_of("by_low", "ref") == [(9,)]


@on("postgres", "mariadb", "sqlite")
def test_a_generated_column_follows_unless_a_foreign_key_would_follow_it(database):
    create(database, ", twice INT GENERATED ALWAYS AS (2 * low) STORED UNIQUE")
    publish_swaps()
    assert_applied_and_undone()
    assert rows_of("readings", "twice") == [(6,), (10,), (18,)]
    database.run("CREATE TABLE child (ref INT, FOREIGN KEY (ref) REFERENCES readings (twice) ON UPDATE CASCADE)")
    assert_refused("of child")


@on("postgres", "mariadb", "sqlite")
def test_a_trigger_that_the_update_would_fire(database):
    create(database, ", note INT", "CREATE TABLE audit (id INT)")
    action = "BEGIN INSERT INTO audit VALUES (1); END"
    if database.kind == "postgres":
        body = "BEGIN INSERT INTO audit VALUES (1); RETURN NEW; END"
        database.run(f"CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS '{body}'")
        action = "EXECUTE FUNCTION note()"
    trigger = f"CREATE TRIGGER {{}} AFTER {{}} ON readings FOR EACH ROW {action}"
    database.run(trigger.format("added", "INSERT"))
    if database.kind != "mariadb":
        database.run(trigger.format("noted", "UPDATE OF note"))
    publish_swaps()
    assert_applied_and_undone()
    database.run(trigger.format("changed", "UPDATE"))
    assert_refused("trigger changed")
    assert rows_of("audit", "id") == []


@pytest.mark.slow
@on("postgres")
def test_postgres_looks_at_partitions_rules_and_the_tables_behind_a_view(database):
    database.run(
        "CREATE TABLE readings (id int, low int, high int) PARTITION BY RANGE (id)",
        "CREATE TABLE early PARTITION OF readings DEFAULT",
        f"INSERT INTO readings VALUES {str(GIVEN)[1:-1]}",
        "CREATE VIEW shown AS SELECT * FROM readings",
    )
    publish_swaps()
    apply(table="shown")
    assert readings() == PATCHED
    undo(table="shown")
    database.run(
        "CREATE UNIQUE INDEX ON early (low)",
        "CREATE TABLE child (ref int REFERENCES early (low) ON UPDATE SET DEFAULT)",
    )
    for table in ("readings", "shown"):
        assert_refused("of child", table=table)
    database.run("DROP TABLE child", "CREATE RULE told AS ON UPDATE TO readings DO ALSO NOTIFY changed")
    assert_refused("rule told")


@on("postgres", "mariadb", "duckdb", "sqlite")
def test_values_that_pass_from_row_to_row_under_a_unique_key(database):
    create(database, ", UNIQUE (low)")
    publish_swaps()
    assert_applied_and_undone()
    publish_log(CHAIN)
    assert_refused("unique key")


@on("postgres", "duckdb", "sqlite")
def test_a_unique_key_counts_with_all_its_columns_and_expressions(database):
    create(database, ", UNIQUE (low, high)", "CREATE UNIQUE INDEX other ON readings (abs(high))")
    publish_log(CHAIN)
    assert len(apply().cells) == len(undo().cells) == 3
    database.run("CREATE UNIQUE INDEX magnitude ON readings (abs(low))")
    assert_refused("unique key magnitude")


@on("postgres")
def test_a_deferrable_key_takes_any_order(database):
    create(database, ", UNIQUE (low) DEFERRABLE INITIALLY DEFERRED")
    publish_log(CHAIN)
    apply()
    assert rows_of("readings", "id", "low") == [(1, None), (2, 9), (3, 3)]
    undo()
    assert readings() == GIVEN


def test_a_proposal_may_not_take_the_key_that_an_earlier_patch_freed(duck):
    create(duck, ", UNIQUE (low)")
    publish_log(CHAIN[:1], proposals=log_of(("2", "low", "3", "9", 1), stage="link"))
    apply()
    duck.run("UPDATE repaired_proposals SET accept = TRUE")
    with pytest.raises(InputError, match="unique key"):
        apply()


@pytest.mark.parametrize(
    ("database", "statements"),
    [
        ("postgres", ["ALTER TABLE readings ADD CONSTRAINT sound CHECK (low <= high) NOT VALID"]),
        (
            "postgres",
            [
                "CREATE TABLE known AS SELECT 2 AS low",
                "ALTER TABLE known ADD PRIMARY KEY (low)",
                "ALTER TABLE readings ADD CONSTRAINT sound FOREIGN KEY (low) REFERENCES known "
                "DEFERRABLE INITIALLY DEFERRED NOT VALID",
            ],
        ),
        (
            "mariadb",
            ["SET check_constraint_checks = 0", "ALTER TABLE readings ADD CONSTRAINT sound CHECK (low <= high)"],
        ),
        (
            "sqlite",
            [
                "PRAGMA ignore_check_constraints = ON",
                "ALTER TABLE readings ADD note INT CONSTRAINT sound CHECK (low <= high)",
            ],
        ),
    ],
    indirect=["database"],
)
def test_a_constraint_that_the_old_values_break(database, statements):
    create(database)
    database.run(*statements)
    publish_swaps()
    assert_refused("sound", steps=["apply"])


@on("sqlite")
def test_sqlite_deletes_no_row_that_is_in_the_way(database):
    create(database, ", UNIQUE (low) ON CONFLICT REPLACE")
    publish_log(log_of(("1", "low", "9", "3", 0)))
    with pytest.raises(InputError, match="UNIQUE constraint failed"):
        apply()
    assert readings() == GIVEN


@on("mariadb")
def test_mariadbs_times_of_update_stay_as_they_are(database):
    stamp = "TIMESTAMP(6) NOT NULL {} DEFAULT '2020-01-01' ON UPDATE CURRENT_TIMESTAMP(6)"
    create(database, f", seen {stamp.format('')}, hidden {stamp.format('INVISIBLE')}")
    publish_swaps()
    stamps = rows_of("readings", "seen", "hidden")
    for step in (apply, undo):
        assert len(step().cells) == 2
        assert rows_of("readings", "seen", "hidden") == stamps
    database.run("CREATE VIEW shown AS SELECT id, low, high FROM readings")
    assert_refused("would take the time", table="shown")
    database.run("ALTER TABLE readings ADD SYSTEM VERSIONING")
    assert_refused("system versioning")


@pytest.mark.slow
@on("postgres")
def test_the_generic_route_refuses_what_sqlalchemy_can_see(database):
    create(database, ", UNIQUE (low)")
    engine = sa.create_engine(url_of(json.loads(os.environ["AIRFLOW_CONN_WAREHOUSE"]), "postgresql+psycopg"))
    patch = Patch(GenericWarehouse(engine), "readings", ["id"], "repaired", "first")
    publish_swaps()
    assert len(patch.apply(pseudo_labels=False).cells) == len(patch.undo().cells) == 2
    publish_log(CHAIN)
    with pytest.raises(InputError, match="unique key"):
        patch.apply(pseudo_labels=False)
    publish_swaps()
    database.run("CREATE TABLE child (ref int REFERENCES readings (low) ON UPDATE CASCADE)")
    with pytest.raises(InputError, match="of child"):
        patch.apply(pseudo_labels=False)
    assert readings() == GIVEN
