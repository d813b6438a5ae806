"""Putting a directory back, in one step that can be undone."""

import os
import shutil

import pytest

from ..harness.cli import ckptfs, ckptfs_json
from ..harness.files import MIB, assert_holds, assert_same, fingerprint, noise
from .versions import changes, numbers, plant, snapshot, tree
from .writers import assert_old, paused_writer, save_old

OLD = {"model.bin": noise(2 * MIB, "old"), "a/gone": b"gone", "a/state": b"old", "kind": b"file"}
NEW = {"model.bin": noise(2 * MIB, "new"), "a/state": b"newer", "extra": b"x", "kind/in": b"dir"}


@pytest.fixture
def old(run):
    """The tree of the snapshot `old`. The directory has changed since."""
    plant(run, OLD)
    before = tree(snapshot(run, "old"))
    for name in ("a/gone", "kind"):
        (run / name).unlink()
    plant(run, NEW)
    return before


def test_restore_and_undo(run, old):
    new = tree(run)
    result = ckptfs_json("restore", run, "old")
    assert tree(run) == old
    assert changes(result).items() >= {"a/gone": "added", "extra": "removed"}.items()
    done = ckptfs("restore", run, str(result["undo_version"]))
    assert tree(run) == new
    hint = done.stderr.partition("to undo this: ckptfs ")[2]
    ckptfs(*hint.split())
    assert tree(run) == old


def test_a_dry_run_changes_nothing_and_foretells_the_real_one(run, old):
    before = fingerprint(run)
    planned = ckptfs_json("restore", run, "old", "--dry-run")
    ckptfs("restore", run, "old", "--to", run / "copy", "--dry-run")
    assert fingerprint(run) == before
    assert planned["changes"] == ckptfs_json("restore", run, "old")["changes"] != []
    assert ckptfs_json("restore", run, "old")["changes"] == []


def test_only(run, old):
    expected = tree(run) | {"a/gone": b"gone"}
    ckptfs("restore", run, "old", "--only", "a/gone")
    assert tree(run) == expected
    shutil.rmtree(run / "a")
    ckptfs("restore", run, "old", "--only", "a")
    assert tree(run) == expected | {"a/state": b"old"}
    for outside in ("extra", "../run", "/etc"):
        ckptfs("restore", run, "old", "--only", outside, code=1)
    assert tree(run) == expected | {"a/state": b"old"}


def test_to(run, old):
    new, target = tree(run), run.parent / "copy"
    assert not target.exists()
    ckptfs("restore", run, "old", "--to", target)
    assert (tree(target), tree(run)) == (old, new)
    assert "exists" in ckptfs("restore", run, "old", "--to", target, code=1).stderr


def test_the_kernels_caches_show_it_at_once(run, old):
    tree(run)
    assert not (run / "a/gone").exists()
    ckptfs("restore", run, "old")
    # By name first, since a listing would refresh the entries.
    assert not (run / "extra").exists()
    assert (run / "a/state").stat().st_size == 3
    for name, data in OLD.items():
        assert_holds(run / name, data)
    assert run.stat().st_nlink == 3


def test_an_open_reader_keeps_its_bytes(run, old):
    with open(run / "model.bin", "rb") as reader:
        start = reader.read(100)
        ckptfs("restore", run, "old")
        assert_holds(run / "model.bin", OLD["model.bin"])
        assert_same(start + reader.read(), NEW["model.bin"])


def test_a_file_that_is_being_written_stops_all_of_it(run, old):
    new = tree(run)
    with paused_writer("os.write(overwrite(), TORN); pause()", run / "model.bin"):
        assert "being written" in ckptfs("restore", run, "old", code=1).stderr
    assert tree(run) == new


def test_links_and_attributes(run):
    path = save_old(run / "model.bin")
    path.chmod(0o640)
    os.setxattr(path, "user.step", b"100")
    (run / "best").mkdir(0o750)
    os.setxattr(run / "best", "user.loss", b"0.5")
    os.link(path, run / "best/model.bin")
    (run / "last").symlink_to("model.bin")
    (run / "dangling").symlink_to("nowhere")
    before = fingerprint(run)
    snapshot(run, "old")
    shutil.rmtree(run / "best")
    for name in os.listdir(run):
        (run / name).unlink()

    ckptfs("restore", run, "old")
    assert fingerprint(run) == before
    assert_old(path)
    assert path.samefile(run / "best/model.bin")
    assert path.stat().st_nlink == 2
    assert (os.readlink(run / "last"), os.readlink(run / "dangling")) == ("model.bin", "nowhere")
    assert os.getxattr(path, "user.step") == b"100"
    assert os.getxattr(run / "best", "user.loss") == b"0.5"


def test_it_is_durable_when_it_returns(mount):
    plant(mount.path, OLD)
    old = tree(snapshot(mount.path, "old"))
    (mount / "model.bin").write_bytes(NEW["model.bin"])
    undo = ckptfs_json("restore", mount.path, "old")["undo_version"]
    mount.kill()
    mount.remount()
    assert tree(mount.path) == old
    assert undo in numbers(mount.path)
