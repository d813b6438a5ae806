"""ENOSPC comes from write(), and a full disk costs nothing that was saved."""

import errno
import itertools
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from ..harness.files import MIB, assert_holds, fails_with, noise, opened
from ..harness.mount import forget_history
from ..harness.waiting import wait_until

OLD = noise(20 * MIB, "old")


@pytest.fixture
def mount(mount_on_disk):
    (mount_on_disk / "old").write_bytes(OLD)
    mount_on_disk.sync()
    return mount_on_disk


def fill(path):
    """Returns what write() took before it refused. fsync and close must then succeed."""
    accepted = bytearray()
    with opened(path, os.O_WRONLY | os.O_CREAT) as file:
        with fails_with(errno.ENOSPC):
            for index in itertools.count():
                piece = noise(MIB, (path.name, index))
                accepted += piece[: os.write(file, piece)]
        os.fsync(file)
    return accepted


def take_all_space(disk):
    """Another program, which leaves not one block."""
    with opened(disk.path / "other", os.O_WRONLY | os.O_CREAT) as file:
        for step in (16 * MIB, MIB, 4096):
            with fails_with(errno.ENOSPC):
                while True:
                    os.posix_fallocate(file, os.fstat(file).st_size, step)


def test_what_write_accepted_is_kept(mount):
    accepted = fill(mount / "big")
    assert len(accepted) > 100 * MIB
    mount.remount()
    assert_holds(mount / "old", OLD)
    assert_holds(mount / "big", accepted)


def test_deleting_makes_room_at_once(mount):
    first = len(fill(mount / "first"))
    (mount / "first").unlink()
    forget_history(mount)
    assert len(fill(mount / "second")) > 0.9 * first
    assert mount.status()["errors"] == []
    assert_holds(mount / "old", OLD)


def test_another_program_fills_the_disk(disk, mount):
    (mount / "spare").write_bytes(noise(64 * MIB, "spare"))
    (mount / "refused").touch()
    mount.sync()
    take_all_space(disk)
    assert len(fill(mount / "refused")) == 0
    mount.remount()
    assert_holds(mount / "old", OLD)

    (mount / "spare").unlink()
    forget_history(mount)
    mount.run("gc")
    (disk.path / "other").unlink()
    (mount / "new").write_bytes(noise(30 * MIB, "new"))
    mount.remount()
    assert_holds(mount / "new", noise(30 * MIB, "new"))


def test_another_program_takes_the_space_of_buffered_bytes(disk, mount):
    data = noise(10 * MIB, "new")
    with opened(mount / "new", os.O_WRONLY | os.O_CREAT) as file:
        os.write(file, data)
        with mount.paused():  # Or the other program may take the reserve as it is given up.
            take_all_space(disk)
        os.fsync(file)
    mount.remount()
    assert_holds(mount / "new", data)
    assert_holds(mount / "old", OLD)


def test_commits_wait_for_room_if_another_program_takes_the_reserve_too(disk, mount):
    data = noise(10 * MIB, "new")
    with opened(mount / "new", os.O_WRONLY | os.O_CREAT) as file, ThreadPoolExecutor() as pool:
        os.write(file, data)
        with mount.paused():
            for piece in list(mount.store.glob("reserve*")):
                piece.rename(disk.path / piece.name)
            take_all_space(disk)
        synced = pool.submit(os.fsync, file)
        errors = wait_until(lambda: mount.status()["errors"], "status to tell of the full disk")
        assert errors == ["the store's disk is full: commits are waiting for free space on it"]
        assert not synced.done()
        (disk.path / "other").unlink()
        synced.result()
    assert mount.status()["errors"] == []
    mount.remount()
    assert_holds(mount / "new", data)
    assert_holds(mount / "old", OLD)


def test_a_store_on_a_full_disk_mounts_and_deletes(disk, mount):
    mount.umount()
    take_all_space(disk)
    mount.mount()
    assert_holds(mount / "old", OLD)
    (mount / "old").unlink()
    forget_history(mount)
    mount.run("gc")
    assert mount.packs() == {}
