"""Snapshots, also of directories that are gone."""

import shutil

import pytest

from ..harness.cli import ckptfs, ckptfs_json
from ..harness.files import MIB, noise
from .versions import cut, numbers, plant, snapshot, tree, version

FILES = {"step-1/model.bin": noise(MIB, 1), "step-2/model.bin": noise(MIB, 2), "latest": b"step-2"}


def listed(directory):
    snapshots = ckptfs_json("snapshot", "list", directory)["snapshots"]
    return [(one["path"], one["name"]) for one in snapshots]


def test_create_list_and_delete(run):
    plant(run, FILES)
    before = tree(run)
    made = ckptfs_json("snapshot", "create", run, "best so far")
    assert (made["files"], made["bytes"]) == (3, sum(map(len, FILES.values())))
    shutil.rmtree(run / "step-1")
    snapshot(run, "after")
    assert "already" in ckptfs("snapshot", "create", run, "best so far", code=1).stderr
    assert "would delete" in ckptfs("snapshot", "delete", run, "after", "--dry-run").stdout
    assert listed(run) == [("", "best so far"), ("", "after")]
    assert listed(run.parent) == [("run", "best so far"), ("run", "after")]

    ckptfs("snapshot", "delete", run, "after")
    assert listed(run) == [("", "best so far")]
    assert tree(run / ".ckptfs/snapshots/best so far") == before


@pytest.mark.parametrize("name", ["17", "latest", ".", "..", "a/b", "x" * 256], ids=lambda n: n[:6])
def test_names_that_cannot_be(run, name):
    assert "name" in ckptfs("snapshot", "create", run, name, code=1).stderr
    assert listed(run) == []


def test_a_removed_run_comes_back_from_its_parents_version(run):
    plant(run, FILES)
    before, number = tree(run), cut(run.parent)
    shutil.rmtree(run)
    (run.parent / "newer").write_bytes(b"stays")
    assert "--only run" in ckptfs("restore", run, "latest", code=1).stderr
    ckptfs("restore", run.parent, str(number), "--only", "run")
    assert tree(run) == before
    assert (run.parent / "newer").read_bytes() == b"stays"


def test_a_run_that_is_removed_before_it_settles_is_in_one_version(run):
    plant(run, FILES)
    before = tree(run)
    shutil.rmtree(run / "step-1")
    shutil.rmtree(run)
    assert before in [tree(version(run.parent, number) / "run") for number in numbers(run.parent)]


def test_a_removed_directorys_snapshot_can_be_read_cloned_and_exported(mount, tmp_path):
    for generation in (b"older", b"newer"):
        plant(mount.path, {"run/a/step-8/model.bin": generation})
        snapshot(mount / "run/a/step-8", "best")
        shutil.rmtree(mount / "run/a")
    older, newer = ckptfs_json("snapshot", "list", mount.path)["snapshots"]
    assert newer["location"] == "run/.ckptfs/snapshots/best@a@step-8"
    assert older["removed"] and newer["removed"]
    assert tree(mount / older["location"]) == {"model.bin": b"older"}
    ckptfs("clone", mount / newer["location"], mount / "again")
    assert tree(mount / "again") == {"model.bin": b"newer"}
    mount.umount()
    ckptfs("export", mount.store, newer["location"], tmp_path / "out")
    assert tree(tmp_path / "out") == {"model.bin": b"newer"}


def test_a_single_file_has_snapshots_too(run):
    plant(run, {"last.pt": b"good", "other": b"other"})
    made = ckptfs_json("snapshot", "create", run / "last.pt", "best")
    assert (made["files"], made["bytes"]) == (1, 4)
    assert "already" in ckptfs("snapshot", "create", run / "last.pt", "best", code=1).stderr
    assert listed(run) == [("last.pt", "best")]
    for spoil in (lambda path: path.write_bytes(b"bad"), lambda path: path.unlink()):
        spoil(run / "last.pt")
        assert (run / ".ckptfs/snapshots/best@last.pt").read_bytes() == b"good"
        ckptfs("restore", run / "last.pt", "best")
        assert tree(run) == {"last.pt": b"good", "other": b"other"}
    (run / "last.pt").unlink()
    plant(run, {"last.pt/inner": b"inner"})
    assert "--to" in ckptfs("restore", run / "last.pt", "best", code=1).stderr
    ckptfs("snapshot", "delete", run / "last.pt", "best")
    assert listed(run) == []


def test_a_removed_run_comes_back_from_its_snapshot(mount):
    run = mount / "team/project/run"
    plant(run, FILES)
    before = tree(snapshot(run, "best"))
    shutil.rmtree(mount / "team/project")
    ckptfs("prune", mount.path, "--all")
    mount.run("gc")
    mount.remount()
    assert listed(mount / "team") == [("project/run", "best")]
    assert listed(mount.path) == [("team/project/run", "best")]
    assert "team/project/run" in ckptfs("snapshot", "list", mount.path).stdout

    ckptfs("restore", run, "best")
    assert tree(run) == before
    ckptfs("snapshot", "delete", run, "best")
    assert listed(mount.path) == []
