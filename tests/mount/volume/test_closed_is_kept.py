"""What has returned survives SIGKILL of every process, with only the store's folder left."""

import os
import random
import shutil
import subprocess

from ..harness.crashes import outliving_the_daemon
from ..harness.files import KIB, MIB, assert_holds, noise
from ..harness.waiting import wait_until

KILLS = int(os.environ.get("CKPTFS_KILLS_AFTER_CLOSE", 12))


def save(mount, files, choose, name):
    files[name] = noise(choose.choice([0, 10, 70 * KIB, 3 * MIB, 40 * MIB]), choose.random())
    (mount / name).write_bytes(files[name])


def save_and_rename(mount, files, choose, name):
    save(mount, files, choose, "temporary")
    (mount / "temporary").rename(mount / name)
    files[name] = files.pop("temporary")


def save_and_rotate(mount, files, choose, name):
    save(mount, files, choose, name)
    old = choose.choice(sorted(files))
    (mount / old).unlink()
    del files[old]


def test_kills_right_after_a_change(mount):
    choose, files = random.Random(os.environ.get("CKPTFS_SEED", 0)), {}
    for _ in range(KILLS):
        for _ in range(choose.randint(1, 3)):
            change = choose.choice([save, save_and_rename, save_and_rotate])
            change(mount, files, choose, choose.choice("abcd"))
        mount.kill()
        mount.remount()
        assert sorted(os.listdir(mount.path)) == sorted(files)
        for name, data in files.items():
            assert_holds(mount / name, data)
        assert mount.run("check")["interrupted"] == []


def test_a_copy_of_the_folder_is_enough_also_for_a_smaller_buffer(mount, new_mount):
    data = noise(50 * MIB)
    (mount / "file").write_bytes(data)
    mount.kill()
    copy = new_mount("copy", "copy-mnt")
    shutil.copytree(mount.store, copy.store)
    copy.mount("--buffer", "8M", "-o", "ro")
    assert_holds(copy / "file", data)


def test_a_truncation_is_kept_before_its_release_arrives(mount):
    (mount / "emptied").write_bytes(b"old")
    with (
        outliving_the_daemon(mount / "marker", os.O_WRONLY | os.O_CREAT) as marker,
        outliving_the_daemon(mount / "emptied", os.O_WRONLY | os.O_TRUNC) as emptied,
    ):
        for file in marker, emptied:
            os.close(os.dup(file))
        mount.kill()
    mount.remount()
    assert_holds(mount / "emptied", b"")
    assert mount.run("check")["interrupted"] == []


def test_a_shells_close_before_its_command_writes_does_not_count(mount):
    (mount / "file").write_bytes(b"old")
    with outliving_the_daemon(mount / "file", os.O_WRONLY | os.O_TRUNC) as file:
        os.close(os.dup(file))
        os.write(file, noise(MIB))
        mount.kill()
    mount.remount()
    assert_holds(mount / "file", b"old")


def test_the_spool_is_empty_at_rest(mount):
    subprocess.run(
        ["dd", "if=/dev/urandom", f"of={mount / 'file'}", "bs=1M", "count=40"], check=True
    )
    files = (mount.store / "spool").iterdir
    wait_until(
        lambda: not any(files()) and mount.status()["spooled_bytes"] == 0, "the spool to empty"
    )
