"""What each way of ending the daemon keeps."""

import errno
import mmap
import os
import signal
import subprocess

import pytest

from ..harness.crashes import outliving_the_daemon
from ..harness.files import MIB, assert_holds, fails_with, noise, opened
from ..harness.mount import forget_history, is_mounted
from ..harness.waiting import wait_until

CREATE = os.O_WRONLY | os.O_CREAT


@pytest.mark.parametrize(
    ("flags", "then"),
    [
        pytest.param(os.O_WRONLY | os.O_SYNC, None, id="O_SYNC"),
        pytest.param(os.O_WRONLY | os.O_DSYNC, None, id="O_DSYNC"),
        pytest.param(os.O_RDWR | os.O_SYNC, None, id="O_SYNC-cached"),
        pytest.param(os.O_WRONLY, os.fsync, id="fsync"),
        pytest.param(os.O_RDWR, os.fdatasync, id="fdatasync-cached"),
    ],
)
def test_a_synced_write_survives_a_kill(mount, flags, then):
    data = noise(2 * MIB + 1)
    (mount / "file").write_bytes(b"old")
    with outliving_the_daemon(mount / "file", flags) as file:
        os.write(file, data)
        if then:
            then(file)
        mount.kill()
    mount.remount()
    assert_holds(mount / "file", data)


def test_msync_survives_a_kill(mount):
    data = noise(MIB)
    with outliving_the_daemon(mount / "file", os.O_RDWR | os.O_CREAT) as file:
        os.ftruncate(file, len(data))
        with mmap.mmap(file, 0) as mapping:
            mapping[:] = data
            mapping.flush()
            mount.kill()
    mount.remount()
    assert_holds(mount / "file", data)


def test_the_sync_command_covers_open_files(mount):
    data = noise(3 * MIB)
    with outliving_the_daemon(mount / "file", CREATE) as file:
        os.write(file, data)
        mount.sync()
        mount.kill()
    mount.remount()
    assert_holds(mount / "file", data)


def test_a_kill_in_mid_save(mount):
    old = noise(3 * MIB, "old")
    for name in ("overwritten", "unlinked"):
        (mount / name).write_bytes(old if name == "overwritten" else noise(5 * MIB))
    with (
        outliving_the_daemon(mount / "overwritten", os.O_WRONLY | os.O_TRUNC) as overwritten,
        outliving_the_daemon(mount / "new", CREATE) as new,
        outliving_the_daemon(mount / "unlinked", os.O_RDONLY),
    ):
        (mount / "unlinked").unlink()
        os.write(overwritten, noise(20 * MIB, "overwritten"))
        os.write(new, noise(20 * MIB, "new"))
        assert mount.run("check")["interrupted"] == []
        # Makes the names durable, but not the bytes of open files.
        with opened(mount.path, os.O_RDONLY) as directory:
            os.fsync(directory)
        mount.kill()
    mount.remount()
    assert sorted(os.listdir(mount.path)) == ["new", "overwritten"]
    assert_holds(mount / "overwritten", old)
    assert mount.run("check")["interrupted"] == ["new"]

    (mount / "new").write_bytes(b"saved again")
    assert mount.run("check")["interrupted"] == []
    forget_history(mount)
    mount.run("gc", "--drop-kept")
    assert mount.pack_bytes() < len(old) + MIB


def test_a_closed_file_becomes_durable_by_itself(mount):
    data = noise(3 * MIB)
    (mount / "file").write_bytes(data)
    wait_until(lambda: mount.status()["durable"], "the commit")
    mount.kill()
    mount.remount()
    assert_holds(mount / "file", data)


@pytest.mark.parametrize("ending", ["SIGTERM", "SIGINT", "fusermount3"])
def test_an_orderly_end_loses_nothing_that_was_closed(mount, ending):
    files = {f"file-{index}": noise(8 * MIB, index) for index in range(4)} | {"latest": b"3"}
    for name, data in files.items():
        (mount / name).write_bytes(data)
    if ending == "fusermount3":
        subprocess.run(["fusermount3", "-u", mount.path], check=True)
    else:
        mount.signal(signal.Signals[ending])
    mount.wait_for_exit()
    assert not is_mounted(mount.path)
    mount.mount()
    for name, data in files.items():
        assert_holds(mount / name, data)


def test_a_power_cut_after_umount_loses_nothing(disk, mount_on_disk):
    mount, data = mount_on_disk, noise(5 * MIB)
    (mount / "file").write_bytes(data)
    mount.umount()
    (disk.path / "unsynced").write_bytes(data)
    disk.cut_power()
    disk.reboot()
    # Or the cuts in these tests would prove nothing.
    assert not (disk.path / "unsynced").exists() or (disk.path / "unsynced").stat().st_size == 0
    mount.mount()
    assert_holds(mount / "file", data)


def test_a_failed_disk_is_reported_not_hidden(disk, mount_on_disk):
    mount, old = mount_on_disk, noise(2 * MIB, "old")
    (mount / "file").write_bytes(old)
    mount.sync()
    disk.cut_power()
    with fails_with(errno.EIO), opened(mount / "file", os.O_WRONLY | os.O_TRUNC) as file:
        os.write(file, noise(2 * MIB, "new"))
        os.fsync(file)
    try:
        assert mount.status()["errors"] != []
    finally:
        mount.kill()
        mount.umount()
        disk.reboot()
    mount.mount()
    assert_holds(mount / "file", old)
