"""Writable copies that move no data."""

import os

from ..harness.cli import ckptfs, ckptfs_json
from ..harness.files import MIB, assert_holds, noise, opened
from .versions import cut, plant, tree, version

FILES = {"model.bin": noise(5 * MIB), "inner/state": b"step 1"}


def test_clones_take_no_space_and_lead_lives_of_their_own(mount):
    run = mount / "run"
    plant(run, FILES)
    old, number = tree(run), cut(run)
    (run / "inner/state").write_bytes(b"step 2")
    mount.sync()
    new, packs = tree(run), mount.packs()

    assert ckptfs_json("clone", run, mount / "live") == {"files": 2, "bytes": 5 * MIB + 6}
    ckptfs("clone", version(run, number), mount / "recorded")
    ckptfs("clone", run / "model.bin", mount / "file")
    ckptfs("clone", version(run, number) / "inner/state", mount / "recorded file")
    mount.sync()
    assert mount.packs() == packs
    assert (tree(mount / "live"), tree(mount / "recorded")) == (new, old)
    assert_holds(mount / "recorded file", b"step 1")

    for name in ("live/model.bin", "recorded/model.bin", "file"):
        with opened(mount / name, os.O_WRONLY) as file:
            os.write(file, name.encode())
    mount.remount()
    for name in ("live/model.bin", "recorded/model.bin", "file"):
        assert_holds(mount / name, name.encode() + FILES["model.bin"][len(name) :])
    assert tree(run) == new
    assert tree(version(run, number)) == old


def test_refusals_change_nothing(run, tmp_path):
    plant(run, FILES)
    cut(run)
    before = tree(run)
    for source, target, reason in [
        (run / "model.bin", run / "inner/state", "exists"),
        (run, run / "inner/copy", "into itself"),
        (run / "model.bin", version(run) / "copy", "read-only"),
        (run / "model.bin", run / ".ckptfs", ""),
        (run / "model.bin", tmp_path / "copy", "same mount"),
        (run / "missing", run / "copy", "missing"),
    ]:
        assert reason in ckptfs("clone", source, target, code=1).stderr
    assert tree(run) == before
