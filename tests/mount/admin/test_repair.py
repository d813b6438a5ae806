"""A damaged or lost database comes back from its backup, with nothing lost."""

import contextlib
import datetime
import os
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import save

from ..harness.cli import ckptfs, ckptfs_json
from ..harness.files import MIB, assert_holds, noise
from ..harness.mount import forget_history
from ..harness.waiting import wait_until
from ..store.test_damage import damage, flip_a_byte, zero_a_run
from ..store.test_deltas import states

CHECKPOINTS = [save(state) for state in states(3, torch.bfloat16)]


def largest(store, pattern):
    return max((store / "metadata").glob(pattern), key=lambda path: path.stat().st_size)


HARMS = {
    "lost": lambda store: shutil.rmtree(store / "metadata"),
    "no manifest": lambda store: largest(store, "MANIFEST-*").unlink(),
    "no table": lambda store: largest(store, "*.sst").unlink(),
    "rotten table": lambda store: flip_a_byte(largest(store, "*.sst")),
}


def fill(mount):
    for step, data in enumerate(CHECKPOINTS[:2]):
        (mount / f"step-{step}.safetensors").write_bytes(data)
    for number in range(300):  # So that the middle of a table is records.
        (mount / f"note-{number}").write_bytes(noise(200, str(number)))
    ckptfs("snapshot", "create", mount.path, "kept")


def assert_filled(folder):
    for step, data in enumerate(CHECKPOINTS[:2]):
        assert_holds(folder / f"step-{step}.safetensors", data)
    assert_holds(folder / "note-299", noise(200, "299"))


@pytest.mark.parametrize("harm", HARMS)
def test_the_database_comes_back_and_says_to_when(mount, harm):
    fill(mount)
    before = datetime.datetime.now(datetime.UTC).replace(microsecond=0)
    (mount / "last").touch()
    mount.umount()
    HARMS[harm](mount.store)
    assert "metadata database" in ckptfs("check", mount.store, code=1).stderr

    planned = mount.run("check", "--repair", "--dry-run")["repair"]
    ckptfs("check", mount.store, code=1)
    report = mount.run("check", "--repair", "--read-data")
    assert report["ok"]
    assert report["repair"]["came_back_to"] == planned["came_back_to"]
    assert datetime.datetime.fromisoformat(planned["came_back_to"]) >= before
    assert not report["repair"]["rolls_back"]
    assert harm == "lost" or Path(report["repair"]["set_aside"]).parent == mount.store
    mount.mount()
    assert_filled(mount.path)
    assert_filled(mount / ".ckptfs/snapshots/kept")


@pytest.mark.parametrize("harm", ["lost", "no manifest", "no table"])
def test_a_mount_restores_the_database_of_a_store_that_was_killed(mount, harm):
    (mount / "first").touch()
    mount.remount()
    fill(mount)
    mount.sync()
    mount.kill()
    mount.umount()
    HARMS[harm](mount.store)
    mount.mount()
    assert "with nothing lost" in (mount.store / "log").read_text()
    assert_filled(mount.path)


def test_a_mount_that_meets_a_rotten_table_restores_the_database(mount):
    fill(mount)
    mount.umount()
    HARMS["rotten table"](mount.store)
    mount.mount()

    def reads_all():
        with contextlib.suppress(OSError):
            return [
                path.stat() and (path.is_dir() or path.read_bytes())
                for path in mount.path.iterdir()
            ]

    wait_until(reads_all, "every file to be readable")
    ckptfs("check", mount.path, code={0, 1})  # In case no file's record was in the rotten block.
    wait_until(lambda: "with nothing lost" in (mount.store / "log").read_text(), "the restoring")
    wait_until(reads_all, "every file to be readable")
    assert_filled(mount.path)


@pytest.mark.parametrize("put", [Path.touch, lambda path: path.symlink_to("gone")])
@pytest.mark.parametrize("folder", ["metadata", "backups"])
def test_something_else_in_place_of_a_folder_is_moved_aside(mount, folder, put):
    fill(mount)
    mount.umount()
    shutil.rmtree(mount.store / folder)
    put(mount.store / folder)
    mount.mount()
    assert_filled(mount.path)
    assert len(list(mount.store.glob(f"{folder}.damaged-*"))) == 1


@pytest.mark.parametrize("harm", [os.unlink, lambda path: os.truncate(path, 30)])
def test_format_json_comes_back(mount, harm):
    fill(mount)
    mount.umount()
    harm(mount.store / "format.json")
    assert "--repair" in ckptfs("mount", mount.store, mount.path, code=1).stderr
    assert (
        "would restore format.json" in ckptfs("check", mount.store, "--repair", "--dry-run").stdout
    )
    assert mount.run("check", "--repair")["repair"]["restored_files"] == ["format.json"]
    mount.mount()
    assert_filled(mount.path)


def test_chunks_that_moved_since_the_backup_are_found_and_those_that_went_are_named(
    new_mount, tmp_path
):
    mount = new_mount()
    mount.mount("--no-deltas")
    fill(mount)
    (mount / "doomed").write_bytes(noise(2 * MIB, "doomed"))
    mount.umount()
    shutil.copytree(mount.store / "backups", tmp_path / "backups")
    old_packs = set(mount.packs())

    mount.mount("--durability", "ordered")
    (mount / "step-2.safetensors").write_bytes(CHECKPOINTS[2])
    (mount / "doomed").unlink()
    forget_history(mount)
    mount.run("gc")
    mount.umount()
    assert not old_packs <= set(mount.packs())
    shutil.rmtree(mount.store / "metadata")
    shutil.rmtree(mount.store / "backups")
    shutil.move(tmp_path / "backups", mount.store)

    packs = mount.packs()
    assert "--repair" in ckptfs("mount", mount.store, mount.path, code=1).stderr
    assert "--allow-rollback" in ckptfs("check", mount.store, "--repair", code=1).stderr
    assert mount.run("check", "--repair", "--dry-run")["repair"]["rolls_back"]
    report = mount.run("check", "--repair", "--allow-rollback", "--read-data", code=1)
    assert mount.packs() == packs
    assert [file["path"] for file in report["damaged"]] == ["doomed"]
    assert report["problems"] == []
    mount.mount()
    assert not (mount / "step-2.safetensors").exists()
    (mount / "doomed").write_bytes(noise(2 * MIB, "doomed"))
    mount.run("gc")
    mount.remount()
    assert_filled(mount.path)


def test_a_sound_store_needs_no_repair_and_a_mounted_one_gets_none(mount):
    fill(mount)
    mount.run("gc")
    assert "not mounted" in ckptfs("check", mount.path, "--repair", code=1).stderr
    mount.umount()
    repair = mount.run("check", "--repair")["repair"]
    assert (repair["mended_records"], repair["came_back_to"]) == (0, None)


def test_without_a_backup_nothing_is_touched(mount):
    fill(mount)
    mount.umount()
    mount.expect_sound_store = False
    packs = mount.packs()
    shutil.rmtree(mount.store / "backups")
    HARMS["no table"](mount.store)
    assert "no sound backup" in ckptfs("check", mount.store, "--repair", code=1).stderr
    assert mount.packs() == packs
    assert list(mount.store.glob("metadata*")) == [mount.store / "metadata"]


def test_the_scrub_finds_rot_that_nobody_has_read(mount):
    damage(mount, zero_a_run)
    mount.mount("--scrub-every", "1s")
    wait_until(lambda: mount.status()["errors"], "the scrub")
    report = ckptfs_json("check", mount.path, code=1)
    assert [file["path"] for file in report["damaged"]] == ["run/victim"]
