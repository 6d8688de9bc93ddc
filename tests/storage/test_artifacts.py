"""A task's folder, when it is written again or cut short."""

from datetime import UTC, datetime

import pytest
from upath import UPath

from ebops.errors import StorageError
from ebops.storage import artifacts
from ebops.storage.artifacts import MANIFEST, Progress, read_artifact, remove_older, save_files

FIRST, SECOND = {"same": b"1", "other": b"2", "stale": b"3"}, {"same": b"1", "other": b"4", "new": b"5"}


@pytest.fixture
def folder(tmp_path):
    return UPath(tmp_path / "dag" / "run" / "task")


def names_in(folder):
    return {path.name for path in folder.iterdir()}


def test_a_retry_keeps_each_files_mode_and_leaves_nothing_stale(folder):
    save_files(folder, FIRST)
    modes = {"same": 0o600, "other": 0o640, MANIFEST: 0o660}
    for name, mode in modes.items():
        (folder / name).chmod(mode)
    save_files(folder, SECOND)
    assert {name: (folder / name).stat().st_mode & 0o777 for name in modes} == modes
    assert {name: read_artifact(folder, name) for name in names_in(folder) - {MANIFEST}} == SECOND


@pytest.fixture(params=[(is_retry, name) for is_retry in (False, True) for name in SECOND])
def cut_short(request, folder, monkeypatch):
    is_retry, last = request.param
    if is_retry:
        save_files(folder, FIRST)
    write = artifacts.write_bytes

    def write_and_die(content, path):
        write(content, path)
        if path.name == last:
            raise KeyboardInterrupt

    monkeypatch.setattr(artifacts, "write_bytes", write_and_die)
    with pytest.raises(KeyboardInterrupt):
        save_files(folder, SECOND)
    monkeypatch.undo()
    return folder


def test_a_folder_that_was_cut_short_is_refused_until_it_is_written_again(cut_short):
    for read in (Progress.load, lambda folder: read_artifact(folder, "same")):
        with pytest.raises(StorageError, match="not written to its end"):
            read(cut_short)
    save_files(cut_short, {"last": b"6"})
    assert (names_in(cut_short), read_artifact(cut_short, "last")) == ({"last", MANIFEST}, b"6")


def test_a_folder_that_was_cut_short_is_cleaned(cut_short, tmp_path):
    assert remove_older(UPath(tmp_path), datetime.now(UTC)) == 1
    assert not cut_short.exists()
