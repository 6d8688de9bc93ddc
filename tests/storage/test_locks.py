"""A patch holds only its own rows, and doesn't wait for ever for someone else's."""

import pytest

from ebops.storage.history import patches
from tests.support.repairs import apply, publish_swaps, rows_of, undo


@pytest.fixture
def database(request, connect, monkeypatch):
    monkeypatch.setattr(patches, "ROW_PATIENCE_SECONDS", 1)
    (database := connect(request.param)).run(
        "CREATE TABLE readings (id INT PRIMARY KEY, low INT, high INT, note INT)",
        "INSERT INTO readings VALUES (1, 9, 2, 0), (2, 3, 4, 0)",
    )
    publish_swaps()
    return database


@pytest.mark.parametrize("database", ["postgres", "mariadb"], indirect=True)
def test_a_writer_of_other_rows_is_not_in_the_way(database):
    with database.transaction() as other:
        other.execute(["UPDATE readings SET note = 1 WHERE id = 2"])
        other.execute(["INSERT INTO readings VALUES (3, 5, 6, 0)"])
        assert len(apply().cells) == len(undo().cells) == 2


@pytest.mark.parametrize("database", ["postgres", "mariadb"], indirect=True)
def test_its_own_rows_are_held_from_before_it_reads_them(database, monkeypatch):
    plan_apply = patches.plan_apply

    def meanwhile(*arguments):
        database.run("UPDATE readings SET note = 1 WHERE id = 2")
        impatient = {"postgres": "SET lock_timeout = 100", "mariadb": "SET innodb_lock_wait_timeout = 0"}
        with pytest.raises(TimeoutError):
            database.run(impatient[database.kind], "UPDATE readings SET low = 7 WHERE id = 1")
        return plan_apply(*arguments)

    monkeypatch.setattr(patches, "plan_apply", meanwhile)
    apply()
    assert rows_of("readings", "id", "low", "note") == [(1, 2, 0), (2, 3, 1)]


@pytest.mark.slow
@pytest.mark.parametrize("database", ["postgres", "mariadb", "sqlite"], indirect=True)
def test_apply_and_undo_give_up_and_can_be_tried_again(database, monkeypatch):
    monkeypatch.setattr(patches, "TURN_PATIENCE_SECONDS", 1)
    for step in (apply, undo):
        with database.transaction() as other:
            other.execute(["UPDATE readings SET note = note + 1 WHERE id = 1"])
            with pytest.raises(TimeoutError, match="Gave up waiting for a lock"):
                step()
        assert len(step().cells) == 2
    assert rows_of("readings", "id", "low", "note") == [(1, 9, 2), (2, 3, 0)]
