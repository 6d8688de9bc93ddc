"""Writers of one file take turns."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from upath import UPath

from ebops.storage import turns
from ebops.storage.turns import turn


def test_no_two_writers_are_inside_at_once(tmp_path):
    def count(writer):
        with turn(UPath(tmp_path / "notes"), "counter", str(writer)):
            seen = counter.read_text()
            time.sleep(0.02)
            counter.write_text(seen + "x")

    (counter := tmp_path / "counter").touch()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(4)))
    assert (counter.read_text(), list((tmp_path / "notes").iterdir())) == ("xxxx", [])


def test_a_killed_writer_holds_up_neither_its_retry_nor_other_files_and_others_only_for_a_time(tmp_path, monkeypatch):
    def take(name, writer, **options):
        with turn(UPath(tmp_path), name, writer, **options):
            return len(list(tmp_path.iterdir()))

    code = "import os, sys, upath; from ebops.storage.turns import turn\n"
    code += "with turn(upath.UPath(sys.argv[1]), 'out.csv', 'killed'): os._exit(9)"
    assert subprocess.run([sys.executable, "-c", code, tmp_path]).returncode == 9
    monkeypatch.setattr(turns, "_PATIENCE_SECONDS", 0)
    with pytest.raises(TimeoutError, match=f"If it was killed, delete {next(tmp_path.iterdir())}"):
        take("out.csv", "second")
    assert take("other.csv", "second") == 2
    assert take("out.csv", "second", lapse=0) == 2
    assert take("out.csv", "killed") == 1
