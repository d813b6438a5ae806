"""Advisory locks between processes."""

import errno
import fcntl
import os
import struct

import pytest

from ..harness.files import opened
from ..harness.processes import errno_in_another_process, race


def flock(file, exclusive=True, wait=False):
    fcntl.flock(
        file, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | (0 if wait else fcntl.LOCK_NB)
    )


def record_lock(file, command, exclusive, start=0, length=0):
    kind = fcntl.F_WRLCK if exclusive else fcntl.F_RDLCK
    fcntl.fcntl(file, command, struct.pack("hhqqi4x", kind, os.SEEK_SET, start, length, 0))


def posix_lock(file, exclusive=True, wait=False, **span):
    record_lock(file, fcntl.F_SETLKW if wait else fcntl.F_SETLK, exclusive, **span)


def ofd_lock(file, exclusive=True, wait=False, **span):
    record_lock(file, fcntl.F_OFD_SETLKW if wait else fcntl.F_OFD_SETLK, exclusive, **span)


def is_free(path, lock, **how):
    outcome = errno_in_another_process(lambda: lock(os.open(path, os.O_RDWR), **how))
    assert outcome in (0, errno.EAGAIN)
    return outcome == 0


every_kind = pytest.mark.parametrize("lock", [flock, posix_lock, ofd_lock])


@every_kind
def test_locks_exclude_until_close_and_follow_a_rename(folder, lock):
    with opened(folder / "tmp", os.O_RDWR | os.O_CREAT) as file:
        lock(file, exclusive=False)
        assert is_free(folder / "tmp", lock, exclusive=False)
        assert not is_free(folder / "tmp", lock)
        lock(file)
        (folder / "tmp").rename(folder / "file")
        assert not is_free(folder / "file", lock, exclusive=False)
    assert is_free(folder / "file", lock)


@pytest.mark.parametrize("lock", [posix_lock, ofd_lock])
def test_record_locks_cover_only_their_range(folder, lock):
    with opened(folder / "file", os.O_RDWR | os.O_CREAT) as file:
        lock(file, start=100, length=100)
        assert is_free(folder / "file", lock, start=0, length=100)
        assert not is_free(folder / "file", lock, start=199, length=100)


@every_kind
def test_a_locked_counter_loses_no_update(folder, lock):
    (folder / "counter").write_text("0")

    def count(_):
        for _ in range(25):
            with opened(folder / "counter", os.O_RDWR) as file:
                lock(file, wait=True)
                os.pwrite(file, b"%d" % (int(os.pread(file, 20, 0)) + 1), 0)

    assert race(4, count) == [0] * 4
    assert (folder / "counter").read_text() == "100"
