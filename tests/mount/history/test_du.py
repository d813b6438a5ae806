"""Who holds the bytes, and what deleting each would free."""

import shutil

import pytest

from ..harness.cli import ckptfs, ckptfs_json
from ..harness.files import MIB, noise
from ..harness.mount import forget_history
from .versions import cut, plant, snapshot


def about(mebibytes):
    return pytest.approx(mebibytes * MIB, abs=MIB / 10)


def freed_by(mount, action):
    mount.run("gc")
    before = mount.pack_bytes()
    action()
    mount.run("gc")
    return before - mount.pack_bytes()


def test_each_holder_frees_what_du_said(mount):
    plant(mount.path, {"shared": noise(2 * MIB, "shared"), "file": noise(3 * MIB, "snapshot")})
    snapshot(mount.path, "kept")
    plant(mount.path, {"file": noise(5 * MIB, "history")})
    forget_history(mount)
    cut(mount.path)
    plant(mount.path, {"file": noise(7 * MIB, "live")})
    cut(mount.path)
    mount.sync()

    usage = mount.run("du")
    holders = ("live", "history", "snapshots")
    assert [usage[holder]["stored_bytes"] for holder in holders] == [about(9), about(14), about(5)]
    assert [usage[holder]["would_free_bytes"] for holder in holders] == [0, about(5), about(3)]
    assert usage["all_would_free_bytes"] == about(17)

    assert freed_by(mount, lambda: forget_history(mount)) == about(5)
    assert freed_by(mount, lambda: ckptfs("snapshot", "delete", mount.path, "kept")) == about(3)
    assert mount.run("du")["live"]["would_free_bytes"] == about(9)


def test_children_show_where_the_space_is(run):
    plant(
        run, {"a/file": noise(2 * MIB, 1), "a/gone": noise(3 * MIB, 2), "b/file": noise(4 * MIB, 3)}
    )
    plant(run, {"c/file": noise(5 * MIB, 4)})
    snapshot(run / "b", "kept")
    (run / "a/gone").unlink()
    plant(run, {"a/file": noise(6 * MIB, 5), "b/file": b""})
    shutil.rmtree(run / "c")
    cut(run)
    usage = ckptfs_json("du", run, "--children")
    kinds = ("live_bytes", "superseded_bytes", "trash_bytes", "snapshots_bytes")
    assert [[child["name"], *(child[kind] for kind in kinds)] for child in usage["children"]] == [
        ["a", about(6), about(2), about(3), 0],
        ["c", 0, 0, about(5), 0],
        ["b", 0, 0, 0, about(4)],
    ]
    assert usage["trash"] == {"stored_bytes": about(8), "would_free_bytes": about(8)}
    assert "SUPERSEDED" in ckptfs("du", run, "--children").stdout


def test_what_others_hold_is_not_promised(run):
    plant(run, {"own": noise(2 * MIB, "own"), "shared": noise(3 * MIB, "shared")})
    ckptfs("clone", run / "shared", run.parent / "copy")
    cut(run.parent)
    ckptfs("sync", run)
    usage = ckptfs_json("du", run)
    assert usage["live"]["stored_bytes"] == about(5)
    assert usage["all_would_free_bytes"] == 0
    assert usage["held_above_bytes"] == about(2)
