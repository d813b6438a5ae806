"""What a released version stored opens, whole, in this one."""

import contextlib
import json
import os
import shutil

import pytest

from ..fixtures.make_store import assert_whole_and_working, contents, unpack
from ..harness.cli import ckptfs
from ..harness.waiting import wait_until
from ..store.test_damage import flip_a_byte

ARCHIVES = ["format-1"]


def format_of(mount):
    return json.loads((mount.store / "format.json").read_text())


@pytest.mark.parametrize("database", ["as it was", "from its backup"])
@pytest.mark.parametrize("name", ARCHIVES)
def test_an_old_store_is_whole_and_goes_on_working(new_mount, name, database):
    mount = new_mount()
    manifest = unpack(name, mount.store)
    if database == "from its backup":
        shutil.rmtree(mount.store / "metadata")
        ckptfs("check", mount.store, "--repair")
    assert_whole_and_working(mount, manifest)


def test_a_new_store_has_the_current_version(mount):
    assert format_of(mount)["version"] == 2


def test_reading_an_old_store_leaves_its_version(new_mount, tmp_path):
    mount = new_mount()
    manifest = unpack("format-1", mount.store)
    mount.run("check", "--read-data")
    mount.run("check", "--repair", "--dry-run")
    mount.run("du")
    mount.run("gc", "--dry-run")
    ckptfs("export", mount.store, "/", tmp_path / "exported")
    mount.mount("-o", "ro")
    assert contents(mount.path, manifest["kept"]) == manifest["contents"]
    mount.umount()
    assert format_of(mount)["version"] == 1


@pytest.mark.parametrize("writer", ["mount", "gc"])
def test_writing_to_an_old_store_upgrades_it(new_mount, writer):
    mount = new_mount()
    unpack("format-1", mount.store)
    before = format_of(mount)
    mount.mount() if writer == "mount" else mount.run("gc")
    assert format_of(mount) == before | {"version": 2, "needs_release": "0.2.0"}


def test_an_old_store_gains_parity_and_a_whole_backup_unasked(new_mount):
    mount = new_mount()
    manifest = unpack("format-1", mount.store)
    old_packs = set(mount.packs())
    mount.mount()
    wait_until(lambda: not old_packs & set(mount.packs()), "the packs to be rewritten")
    mount.umount()
    shutil.rmtree(mount.store / "metadata")
    for pack in mount.packs():
        flip_a_byte(pack)
    mount.mount()
    assert contents(mount.path, manifest["kept"]) == manifest["contents"]
    assert not (mount.store / "backups/meta").exists()


def test_an_upgrade_on_a_full_disk_makes_a_backup(disk, new_mount):
    mount = new_mount(disk.path / "store")
    manifest = unpack("format-1", mount.store)
    mount.run("check")  # It makes the reserve.
    with contextlib.suppress(OSError), open(disk.path / "filler", "wb", buffering=0) as filler:
        while True:
            os.posix_fallocate(filler.fileno(), os.fstat(filler.fileno()).st_size, 1 << 20)
    mount.mount()
    mount.umount()
    (disk.path / "filler").unlink()
    shutil.rmtree(mount.store / "metadata")
    mount.mount()
    assert contents(mount.path, manifest["kept"]) == manifest["contents"]


def test_a_newer_store_says_which_release_it_needs(mount):
    mount.umount()
    mount.expect_sound_store = False
    newer = format_of(mount) | {"version": 3, "needs_release": "0.9.0"}
    (mount.store / "format.json").write_text(json.dumps(newer))
    assert "upgrade ckptfs to 0.9.0" in ckptfs("check", mount.store, "--repair", code=1).stderr
