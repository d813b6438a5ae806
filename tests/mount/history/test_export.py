"""Plain files from a store that is not mounted, sound or damaged."""

import os

import numpy as np

from ..harness import machine
from ..harness.cli import ckptfs, ckptfs_json
from ..harness.files import MIB, assert_holds, noise
from ..harness.mount import forget_history
from .versions import cut, plant, snapshot, tree
from .writers import assert_old, save_old


def test_export_needs_no_fuse(mount, tmp_path):
    machine.need_mount_namespaces()
    run, target = mount / "run", tmp_path / "out"
    plant(run, {"inner/state": b"step 1", "empty": b""})
    save_old(run / "model.bin").chmod(0o640)
    os.link(run / "model.bin", run / "inner/twin")
    (run / "last").symlink_to("model.bin")
    before = tree(run)
    mount.umount()

    hide_dev = 'mount -t tmpfs none /dev && mknod /dev/null c 1 3 && exec "$@"'
    launcher = ["unshare", "--mount", "--propagation", "private", "sh", "-c", hide_dev, "sh"]
    ckptfs("export", mount.store, "run", target, launcher=launcher)
    assert tree(target) == before
    assert_old(target / "model.bin")
    assert (target / "model.bin").stat().st_mode & 0o777 == 0o640
    assert (target / "model.bin").samefile(target / "inner/twin")


def test_export_from_history(mount, tmp_path):
    run = mount / "run"
    plant(run, {"model.bin": noise(MIB, "old")})
    snapshot(run, "first")
    plant(run, {"model.bin": noise(MIB, "new")})
    ckptfs("export", mount.store, "run", tmp_path / "mounted", code=1)
    mount.umount()
    for path, seed in {
        "versions/1": "old",
        "snapshots/first": "old",
        "versions/latest": "new",
    }.items():
        target = tmp_path / path.replace("/", "-")
        ckptfs("export", mount.store, f"run/.ckptfs/{path}", target)
        assert_holds(target / "model.bin", noise(MIB, seed))
    ckptfs("export", mount.store, "run/model.bin", tmp_path / "file")

    assert "exists" in ckptfs("export", mount.store, "/", tmp_path / "file", code=1).stderr
    assert_holds(tmp_path / "file", noise(MIB, "new"))
    assert "nothing" in ckptfs("export", mount.store, "nothing", tmp_path / "out", code=1).stderr
    assert not (tmp_path / "out").exists()


def save_victim(mount):
    """Returns a pack that only run/victim uses."""
    plant(mount.path, {"run/victim": noise(4 * MIB, "victim")})
    mount.sync()
    (pack,) = mount.packs()
    plant(mount.path, {"run/a": noise(MIB, "a"), "run/z": noise(MIB, "z")})
    mount.expect_sound_store = False
    return pack


def test_a_damaged_store_gives_up_the_rest(mount, tmp_path):
    pack = save_victim(mount)
    mount.umount()
    with open(pack, "r+b") as file:
        file.seek(2 * MIB)
        file.write(bytes(200_000))  # More than parity mends.
    result = ckptfs_json("export", mount.store, "/", tmp_path / "out", code=1)
    assert [file["path"] for file in result["damaged"]] == ["run/victim"]
    saved = tree(tmp_path / "out/run")
    assert sorted(saved) == ["a", "victim.damaged", "z"]
    for name in "az":
        assert_holds(tmp_path / "out/run" / name, noise(MIB, name))

    # Each byte is right or zero, and the chunks beside the damage are saved.
    got, whole = (
        np.frombuffer(data, np.uint8)
        for data in (saved["victim.damaged"], noise(4 * MIB, "victim"))
    )
    assert ((got == whole) | (got == 0)).all()
    assert (got == whole).mean() > 0.1


def test_check_names_damage_that_only_history_holds(mount):
    pack = save_victim(mount)
    number = cut(mount / "run")
    snapshot(mount / "run", "kept")
    (mount / "run/victim").unlink()
    mount.umount()
    pack.unlink()
    report = mount.run("check", code=1)
    assert report["damaged"] == []
    assert {file["path"] for file in report["damaged_history"]} >= {
        f"run/.ckptfs/versions/{number}/victim",
        "run/.ckptfs/snapshots/kept/victim",
    }
    mount.mount()
    assert "snapshots/kept/victim" in ckptfs("check", mount / "run", code=1).stdout
    ckptfs("snapshot", "delete", mount / "run", "kept")
    forget_history(mount)
    mount.run("gc")
    mount.expect_sound_store = True
