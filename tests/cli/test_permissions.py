"""A file that ebops replaces is open to those who could read it before, and never to anyone else."""

import os
import stat
import struct
from pathlib import Path

import pytest
from upath import UPath

from ebops.cli.main import main
from ebops.storage.paths import write_bytes
from tests.support.tables import faulty_batch

ACL = "system.posix_acl_access"


@pytest.fixture(autouse=True)
def usual_umask(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def old_file(name, bits):
    (path := Path(name)).touch()
    path.chmod(bits)
    return path


def test_every_output_of_a_command_keeps_its_mode_and_a_new_one_follows_the_umask():
    faulty_batch(150)[1].to_csv("in.csv", index=False)
    modes = {"output.parquet": 0o600, "changes.csv": 0o664, "report.html": 0o440}
    flags = [f"--{old_file(name, bits).stem}={name}" for name, bits in modes.items()]
    main(["unscramble", "in.csv", "--swap-columns", "low,high", *flags, "--proposals=new.csv"])
    assert {name: mode(name) for name in modes if Path(name).stat().st_size} == modes
    assert mode("new.csv") == 0o644


def test_the_draft_is_closed_from_the_start_and_the_file_gets_a_new_time(monkeypatch):
    os.utime(old_file("out.csv", 0o600), (0, 0))
    seen, opened = [], os.open

    def watched(*arguments):
        seen.append(stat.S_IMODE(os.fstat(descriptor := opened(*arguments)).st_mode))
        return descriptor

    monkeypatch.setattr(os, "open", watched)
    write_bytes(b"secret", UPath("out.csv"))
    assert seen == [0o600]
    assert Path("out.csv").stat().st_mtime > 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to any group")
def test_the_group_is_kept_and_where_that_is_not_allowed_no_other_group_gains(monkeypatch):
    os.chown(path := old_file("out.csv", 0o640), 4321, 1234)
    write_bytes(b"1", UPath(path))
    assert (path.stat().st_uid, path.stat().st_gid, mode(path)) == (4321, 1234, 0o640)

    def refused(*_):
        raise PermissionError

    monkeypatch.setattr(os, "chown", refused)
    write_bytes(b"2", UPath(path))
    assert (path.read_bytes(), mode(path)) == (b"2", 0o600)


def test_an_access_list_is_kept_and_the_folders_is_not_inherited():
    entries = [(0x01, 6, -1), (0x02, 4, 4321), (0x04, 0, -1), (0x10, 4, -1), (0x20, 0, -1)]  # user 4321 may read
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    listed, plain = old_file("listed.csv", 0o600), old_file("plain.csv", 0o640)
    try:
        os.setxattr(listed, ACL, acl)
    except (OSError, AttributeError):
        pytest.skip("this file system has no access lists")
    write_bytes(b"1", UPath(listed))
    os.setxattr(".", "system.posix_acl_default", acl)
    write_bytes(b"1", UPath(plain))
    assert (os.getxattr(listed, ACL), ACL in os.listxattr(plain)) == (acl, False)
