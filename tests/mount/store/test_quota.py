"""A quota is a full disk, although statvfs() shows room."""

import contextlib
import errno
import itertools
import os
import subprocess

import pytest

from ..harness import machine
from ..harness.files import MIB, assert_holds, fails_with, noise, opened
from ..harness.mount import Mount
from ..harness.shims import preloading


@pytest.fixture(params=["fallocate", "no fallocate"])
def mount(request, tmp_path, cleanup):
    machine.need_root()
    machine.need_fuse()
    scratch = tmp_path / "scratch"
    for folder in scratch, tmp_path / "mnt":
        folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=400M", "none", scratch], check=True)
    cleanup.callback(subprocess.run, ["umount", "--lazy", scratch], check=True)
    mount = cleanup.enter_context(Mount(scratch / "store", tmp_path / "mnt"))
    mount.launcher = preloading("quota", tmp_path)
    mount.launcher += ["NO_FALLOCATE=1"] if request.param == "no fallocate" else []
    mount.mount("--buffer", "1G")
    return mount


def fill(mount, prefix, size):
    """Returns the names of the files that were closed."""
    closed = []
    with fails_with(errno.ENOSPC):
        for number in itertools.count():
            (mount / f"{prefix}{number}").write_bytes(noise(size, f"{prefix}{number}"))
            closed.append(f"{prefix}{number}")
    return closed


@pytest.mark.parametrize("size", [2 * MIB, 50 * MIB])
def test_writes_fail_in_time_and_deleting_helps(mount, size):
    closed = fill(mount, "a", size)
    assert len(closed) * size >= 250 * MIB
    mount.sync()
    assert mount.status()["errors"] == []
    mount.remount()
    for name in closed:
        assert_holds(mount / name, noise(size, name))
    for name in os.listdir(mount.path):
        (mount / name).unlink()
    assert len(fill(mount, "b", size)) * size >= 200 * MIB


def test_the_database_survives_a_quota_that_others_have_used_up(mount):
    for number in range(100):
        (mount / str(number)).write_bytes(noise(1000, number))
    mount.remount()
    with fails_with(errno.ENOSPC), open(mount.store.with_name("other"), "wb", buffering=0) as other:
        while True:
            other.write(bytes(MIB))
    for number in range(100):
        (mount / str(number)).unlink()
    mount.sync()
    assert mount.status()["errors"] == []


def test_many_open_files_do_not_stall_on_what_is_set_aside(mount):
    with contextlib.ExitStack() as stack:
        for number in range(200):
            file = stack.enter_context(opened(mount / str(number), os.O_WRONLY | os.O_CREAT))
            assert os.write(file, bytes(MIB - 1)) == MIB - 1
