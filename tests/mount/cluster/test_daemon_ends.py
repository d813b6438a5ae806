"""A shared store's next daemon goes on as the same member."""

import errno
import fcntl
import os
import signal

import pytest

from ..harness.files import assert_holds, fails_with, opened
from ..harness.waiting import wait_until
from ..history.writers import paused_writer
from ..service.surviving import (
    assert_a_busy_job_notices_nothing,
    assert_a_restart_in_mid_save_loses_nothing,
)

APPEND = os.O_WRONLY | os.O_CREAT | os.O_APPEND


@pytest.mark.parametrize("how", ["kill", "restart"])
def test_a_busy_job_notices_nothing(pair, how):
    assert_a_busy_job_notices_nothing(pair[1], how)


def test_a_restart_in_mid_save_loses_nothing(pair):
    assert_a_restart_in_mid_save_loses_nothing(pair[1])


@pytest.mark.parametrize("lock", [fcntl.flock, fcntl.lockf])
def test_a_lock_is_held_until_its_file_is_closed(pair, lock):
    ours, theirs = pair
    with opened(theirs / "lock", os.O_RDWR | os.O_CREAT) as other:
        with opened(ours / "lock", os.O_RDWR) as file:
            lock(file, fcntl.LOCK_EX)
            ours.kill_daemon()
            with fails_with(errno.EAGAIN):
                lock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)
        lock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)
    assert len(theirs.status()["mounts"]) == 2


def test_appends_land_after_another_mounts(pair):
    ours, theirs = pair
    with opened(ours / "train.log", APPEND) as file:
        os.write(file, b"ours\n")
        ours.kill_daemon()
        with opened(theirs / "train.log", APPEND) as other:
            os.write(other, b"theirs\n")
    assert sorted((theirs / "train.log").read_text().split()) == ["ours", "theirs"]


def test_files_fail_if_the_mount_was_evicted_between_two_daemons(pair):
    theirs, ours = pair
    supervisor = ours.status()["supervisor_pid"]
    # Not this process: each command that it starts would close the file, and wait for that.
    script = "file = overwrite(); pause(); os.write(file, b'line')"
    with paused_writer(script, ours / "train.log") as writer:
        os.kill(supervisor, signal.SIGSTOP)
        try:
            ours.signal(signal.SIGKILL)
            wait_until(lambda: len(theirs.status()["mounts"]) == 1, "the eviction")
        finally:
            os.kill(supervisor, signal.SIGCONT)
        ours.adopt_daemon()
        writer.stdin.write(b".")
        assert writer.wait() == 1
    (ours / "train.log").write_bytes(b"again")
    assert_holds(theirs / "train.log", b"again")
