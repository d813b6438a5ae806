"""Purging takes a path out of all history, and nothing else."""

import os
import shutil

import pytest

from ..harness.cli import ckptfs, ckptfs_json
from ..harness.files import MIB, noise
from .versions import cut, plant, snapshot, trash, tree, version

SECRET = b"the secret"


def holders(top):
    """The files in any history at or below `top` that have the secret."""
    directories = [top, *(path for path in top.rglob("*") if path.is_dir())]
    files = (path for one in directories for path in (one / ".ckptfs").rglob("*"))
    return [path for path in files if path.is_file() and path.read_bytes().startswith(SECRET)]


def test_it_frees_what_it_said(mount):
    plant(mount.path, {"a/run/own": noise(5 * MIB, 1), "a/run/shared": noise(3 * MIB, 2)})
    plant(mount.path, {"a/run/best/model": noise(2 * MIB, 3), "a/other": b"other"})
    ckptfs("clone", mount / "a/run/shared", mount / "copy")
    snapshot(mount / "a/run/best", "kept")
    number = cut(mount.path)
    shutil.rmtree(mount / "a/run")
    mount.run("gc")
    before = mount.pack_bytes()

    planned = ckptfs_json("purge", mount / "a/run", "--dry-run")
    assert "still in the snapshot" in ckptfs("purge", mount / "a/run", "--dry-run").stdout
    assert trash(mount.path) == ["a/run"]
    assert ckptfs_json("purge", mount / "a/run") == planned | {"dry_run": False}
    assert planned["snapshots"] == [{"name": "kept", "path": "a/run/best"}]
    assert planned["freed_bytes"] == pytest.approx(5 * MIB, rel=0.01)
    mount.run("gc")
    assert before - mount.pack_bytes() == pytest.approx(5.05 * MIB, rel=0.01)  # With parity.
    assert trash(mount.path) == []
    assert tree(version(mount.path, number) / "a") == {"other": b"other"}


def test_it_follows_editors_and_renames(run):
    plant(run, {"old/draft": SECRET + b" 1", "old/other": b"other"})
    cut(run)
    (run / "old/draft").rename(run / "old/env")
    cut(run)
    plant(run, {"old/env.new": SECRET + b" 2"})
    (run / "old/env.new").rename(run / "old/env")
    cut(run)
    (run / "old").rename(run / "new")
    (run / "new/env").unlink()
    assert holders(run.parent)
    ckptfs("purge", run / "new/env")
    cut(run)
    assert holders(run.parent) == []
    assert tree(version(run, 1)) == {"old": None, "old/other": b"other"}


def test_it_reaches_into_a_removed_directory(run):
    plant(run, {"gone/env": SECRET, "gone/other": b"other"})
    cut(run)
    shutil.rmtree(run / "gone")
    ckptfs("purge", run / "gone/env")
    assert holders(run.parent) == []
    ckptfs("undelete", run / "gone")
    assert os.listdir(run / "gone") == ["other"]


def test_a_live_file_stays_even_when_an_old_version_is_restored(run):
    plant(run, {"env": SECRET, "other": b"old"})
    number = cut(run)
    plant(run, {"env": b"harmless", "other": b"new"})
    assert ckptfs_json("purge", run / "env")["live"]
    assert holders(run.parent) == []
    assert "left as they are" in ckptfs("restore", run, str(number)).stderr
    assert tree(run) == {"env": b"harmless", "other": b"old"}


def test_a_link_is_purged_and_not_its_target(run):
    plant(run, {"target/env": SECRET})
    (run / "link").symlink_to("target")
    number = cut(run)
    ckptfs("purge", run / "link")
    assert tree(version(run, number)) == {"target": None, "target/env": SECRET}


def test_a_run_that_was_moved_aside_keeps_its_own_history(run):
    plant(run, {"out/model.bin": noise(MIB, 1)})
    cut(run)
    (run / "out").rename(run / "out-old")
    plant(run, {"out/model.bin": noise(MIB, 2)})
    (run / "out-old/model.bin").unlink()
    ckptfs("purge", run / "out/model.bin")
    assert trash(run) == ["out-old/model.bin"]
    assert tree(version(run / "out-old", 1)) == {"model.bin": noise(MIB, 1)}


def test_it_follows_what_was_moved_into_the_path(run):
    plant(run, {"staging/env": SECRET, "staging/other": b"other", "out/first": b""})
    cut(run)
    (run / "staging/env").rename(run / "out/env")
    shutil.rmtree(run / "out")
    ckptfs("purge", run / "out")
    assert holders(run.parent) == []
