"""A death puts the old file back, and a clean close never does."""

import errno
import mmap
import os
import signal
import subprocess

import pytest

from ..harness.files import assert_holds, assert_same, opened
from ..harness.waiting import DEADLINE
from .writers import (
    OLD,
    TORN,
    assert_old,
    marked,
    paused_writer,
    run_writer,
    save_old,
    torn_files,
)

WRITE = "file = overwrite(); os.write(file, TORN)\n"
KILLED = -signal.SIGKILL

# The kernel wakes the main thread from the middle of the other's exit, as it gives up that one's
# robust mutexes. So the thread that closes the file is one that was not killed.
DIE_WHILE_A_THREAD_ENDS = """
import ctypes
libc = ctypes.CDLL(None)
robust = ctypes.create_string_buffer(8)
mutexes = [ctypes.create_string_buffer(64) for _ in range(999)]
libc.pthread_mutexattr_setrobust(robust, 1)
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
locked = threading.Event()
def end():
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    for mutex in mutexes:
        libc.pthread_mutex_init(mutex, robust)
        libc.pthread_mutex_lock(mutex)
    locked.set()
threading.Thread(target=end).start()
locked.wait()
libc.pthread_mutex_lock(mutexes[-1])
die()
"""

DEATHS = {
    "SIGKILL": (WRITE + "die()", KILLED),
    "SIGTERM": (WRITE + "die(signal.SIGTERM)", -signal.SIGTERM),
    "SIGSEGV": (WRITE + "import ctypes; ctypes.string_at(0)", -signal.SIGSEGV),
    "abort": (WRITE + "os.abort()", -signal.SIGABRT),
    "cached handle": ("os.write(overwrite(os.O_RDWR), TORN); die()", KILLED),
    "two descriptors": (WRITE + "os.dup(file); die()", KILLED),
    "a thread that has ended wrote": (
        "thread = threading.Thread(target=lambda: os.write(overwrite(), TORN))\n"
        "thread.start(); thread.join(); die()",
        KILLED,
    ),
    "a thread that still runs wrote": (
        "threading.Thread(target=lambda: (os.write(overwrite(), TORN), die())).start()\n"
        "signal.pause()",
        KILLED,
    ),
    "a thread is still ending": (WRITE + DIE_WHILE_A_THREAD_ENDS, KILLED),
    "a child wrote and was killed": (
        "file = overwrite(); in_child(lambda: (os.write(file, TORN), die())); os.close(file)",
        0,
    ),
    "after a child's exit": (WRITE + "in_child(lambda: None); die()", KILLED),
    "after a child's exec": (WRITE + "in_child(lambda: os.execlp('true', 'true')); die()", KILLED),
    "after an exec that kept it open": (
        WRITE + "os.set_inheritable(file, True); os.execlp('sh', 'sh', '-c', 'kill -9 $$')",
        KILLED,
    ),
}

CLEAN_ENDS = {
    "exit without close": (WRITE + "os._exit(0)", 0),
    "failing exit without close": (WRITE + "os._exit(137)", 137),
    "exit with threads running": (
        "for _ in range(4): threading.Thread(target=signal.pause).start()\n"
        + WRITE
        + "os._exit(0)",
        0,
    ),
    "exec closes it": (WRITE + "os.execlp('true', 'true')", 0),
    "Ctrl-C": (
        "with open(path, 'wb') as file: file.write(TORN); die(signal.SIGINT)",
        -signal.SIGINT,
    ),
    "exception": ("with open(path, 'wb') as file: file.write(TORN); 1 / 0", 1),
    "killed after the close": (WRITE + "os.close(file); die()", KILLED),
    "a child that did not write was killed": (
        "file = overwrite(); os.write(file, TORN[:100000]); in_child(die)\n"
        "os.write(file, TORN[100000:]); os.close(file)",
        0,
    ),
}


@pytest.fixture
def path(run):
    return save_old(run / "model.bin")


@pytest.mark.parametrize("death", DEATHS)
def test_a_death_puts_the_old_file_back(run, path, death):
    script, code = DEATHS[death]
    inode = path.stat().st_ino
    run_writer(script, path, code)
    assert_old(path)
    assert path.stat().st_ino == inode
    assert torn_files(run) == ["1-model.bin"]
    assert_holds(run / ".ckptfs/interrupted/1-model.bin", TORN)
    assert marked(run) == []


@pytest.mark.parametrize("end", CLEAN_ENDS)
def test_a_clean_end_keeps_what_was_written(run, path, end):
    script, code = CLEAN_ENDS[end]
    run_writer(script, path, code)
    assert_holds(path, TORN)
    assert torn_files(run) == []
    assert marked(run) == []


def test_a_death_before_the_first_write(run, path):
    run_writer("overwrite(); die()", path)
    assert_old(path)
    assert marked(run) == []


@pytest.mark.parametrize("shell", ["bash", "dash"])
@pytest.mark.parametrize(
    ("script", "put_back"),
    [
        pytest.param('sh -c "$KILLED" "$1" > "$0"; true', True, id="killed"),
        pytest.param('exec sh -c "$KILLED" "$1" > "$0"', True, id="exec killed"),
        pytest.param('cat "$1" > "$0"; true', False, id="finished"),
    ],
)
def test_shell_redirection(run, path, tmp_path, shell, script, put_back):
    source = tmp_path / "source"
    source.write_bytes(b"new text\n")
    # printf is built in, so the process that writes is the one that dies.
    killed = 'read -r line < "$0"; printf "%s\\n" "$line"; kill -9 $$'
    environment = os.environ | {"KILLED": killed}
    subprocess.run([shell, "-c", script, path, source], env=environment, timeout=DEADLINE)
    if put_back:
        assert_old(path)
        assert_holds(run / ".ckptfs/interrupted/1-model.bin", b"new text\n")
    else:
        assert_holds(path, b"new text\n")
    assert marked(run) == []


@pytest.mark.parametrize("shell", ["bash", "dash"])
def test_a_shell_can_empty_a_file(path, shell):
    subprocess.run([shell, "-c", ': > "$0"', path], check=True, timeout=DEADLINE)
    assert_holds(path, b"")


@pytest.mark.parametrize("access", ["os.O_WRONLY", "os.O_RDWR"])
def test_a_reader_that_cached_the_torn_bytes_sees_the_old(path, access):
    with opened(path, os.O_RDONLY) as reader:
        assert_same(os.pread(reader, len(OLD), 0), OLD)
        with paused_writer(f"os.write(overwrite({access}), TORN); pause()", path):
            assert os.fstat(reader).st_size == len(TORN)
            assert_same(os.pread(reader, len(OLD), 0), TORN)
        assert_same(os.pread(reader, 2 * len(OLD), 0), OLD)
        assert os.fstat(reader).st_size == len(OLD)
    assert_old(path)


def test_a_mapping_shows_the_old_bytes_again(path, tmp_path):
    def mapped_bytes():
        # The kernel copies them, so a missing page ends the copy instead of raising SIGBUS here.
        with opened(tmp_path / "copy", os.O_WRONLY | os.O_CREAT | os.O_TRUNC) as copy:
            os.write(copy, mapping)
        return (tmp_path / "copy").read_bytes()

    with opened(path, os.O_RDONLY) as reader, mmap.mmap(reader, 0, prot=mmap.PROT_READ) as mapping:
        assert_same(mapped_bytes(), OLD)
        with paused_writer(WRITE + "pause()", path):
            assert_same(mapping[: len(TORN)], TORN)
        assert_same(mapped_bytes(), OLD)


def test_a_survivor_cannot_write_into_the_old_file(path):
    script = """
file = overwrite()
in_child(lambda: (os.write(file, TORN), die()))
try:
    os.pwrite(file, b"late", 0)
except OSError as error:
    os._exit(error.errno)
"""
    run_writer(script, path, errno.EIO)
    assert_old(path)


def test_each_death_is_kept_and_all_survives_a_remount(mount):
    path = save_old(mount / "model.bin")
    for size in (1000, len(TORN)):
        run_writer(f"os.write(overwrite(), TORN[:{size}]); die()", path)
    mount.remount()
    assert_old(path)
    assert torn_files(mount.path) == ["1-model.bin", "2-model.bin"]
    assert_holds(mount / ".ckptfs/interrupted/1-model.bin", TORN[:1000])
    assert_holds(mount / ".ckptfs/interrupted/2-model.bin", TORN)

    path.write_bytes(b"saved at last")
    mount.remount()
    assert_holds(path, b"saved at last")
