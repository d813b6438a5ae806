"""Nothing but its own writer commits an overwrite."""

import os
import select
import signal

import pytest

from ..harness.files import assert_holds, opened
from ..harness.waiting import DEADLINE
from .versions import snapshot
from .writers import OLD, OLD_TIME, TORN, assert_old, paused_writer, save_old

HALF_WRITTEN = "file = overwrite(); os.write(file, TORN); pause()"


@pytest.fixture
def path(mount):
    save_old(mount / "model.bin")
    mount.sync()
    return mount / "model.bin"


def make_the_queue_durable(mount):
    with opened(mount.path, os.O_RDONLY) as directory:
        os.fsync(directory)


def test_the_daemon_is_told_to_stop(mount, path):
    with paused_writer(HALF_WRITTEN, path):
        mount.signal(signal.SIGTERM)
        mount.wait_for_exit()
    mount.mount()
    assert_old(path)


def test_the_sync_command_and_then_a_crash(mount, path):
    with paused_writer(HALF_WRITTEN, path):
        assert mount.run("sync", code=1) == {"durable": False, "unfinished_overwrites": 1}
        mount.kill()
    mount.remount()
    assert_old(path)


def test_a_snapshot_takes_the_last_commit(mount, path):
    with paused_writer(HALF_WRITTEN, path):
        assert_old(snapshot(mount.path, "during") / "model.bin")
    assert_old(path)


@pytest.mark.parametrize("victim", ["writer", "daemon"])
def test_a_late_release_by_an_earlier_writers_child(mount, victim):
    path = mount / "model.bin"
    # As a data loader's worker does, the child holds on to a file that its parent has saved.
    earlier = """
file = overwrite()
os.write(file, TORN[::-1])
if os.fork() == 0:
    os.read(0, 1)
    os.close(file)
    os.write(1, b"!")
    os._exit(0)
os.close(file)
os.write(1, b".")
os.wait()
"""
    with paused_writer(earlier, path) as first, paused_writer(HALF_WRITTEN, path):
        first.stdin.write(b".")
        assert select.select([first.stdout], [], [], DEADLINE)[0]
        assert first.wait(DEADLINE) == 0
        # RELEASE is asynchronous, and these requests queue behind it.
        mount.status()
        make_the_queue_durable(mount)
        if victim == "daemon":
            mount.kill()
    mount.remount()
    assert_holds(path, TORN[::-1])


@pytest.mark.parametrize("victim", ["writer", "daemon"])
def test_a_new_time_never_comes_with_the_old_bytes(mount, path, victim):
    script = "file = overwrite(); os.write(file, TORN); os.utime(file, (1e9, 1e9)); pause()"
    with paused_writer(script, path):
        assert path.stat().st_mtime == 1e9
        make_the_queue_durable(mount)
        if victim == "daemon":
            mount.kill()
    mount.remount()
    assert_holds(path, OLD)
    assert path.stat().st_mtime_ns == OLD_TIME
