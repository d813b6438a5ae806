"""Processes that write a file and come to a chosen end."""

import contextlib
import os
import select
import signal
import subprocess
import sys

from ..harness.cli import ckptfs_json
from ..harness.files import MIB, assert_holds, noise
from ..harness.waiting import DEADLINE

OLD = noise(2 * MIB + 17, "old")
OLD_TIME = 1_600_000_000_123_456_789
TORN = bytes(range(256)) * 6000

PRELUDE = """
import os, resource, signal, sys, threading
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
signal.signal(signal.SIGINT, signal.default_int_handler)
path = sys.argv[1]
TORN = bytes(range(256)) * 6000

def overwrite(access=os.O_WRONLY):
    return os.open(path, access | os.O_CREAT | os.O_TRUNC, 0o644)

def die(number=signal.SIGKILL):
    os.kill(os.getpid(), number)
    signal.pause()

def pause():
    os.write(1, b".")
    os.read(0, 1)

def in_child(action):
    if (child := os.fork()) == 0:
        action()
        os._exit(0)
    os.waitpid(child, 0)
"""


def _command(script, path):
    return [sys.executable, "-I", "-S", "-c", PRELUDE + script, path]


def run_writer(script, path, ends_with=-signal.SIGKILL):
    done = subprocess.run(_command(script, path), capture_output=True, timeout=DEADLINE)
    assert done.returncode == ends_with, done.stderr.decode()


@contextlib.contextmanager
def paused_writer(script, path):
    """Yields the process once it has called pause(). Leaving the block kills it."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(_command(script, path), **pipes) as process:
        try:
            assert select.select([process.stdout], [], [], DEADLINE)[0], "it never paused"
            assert process.stdout.read(1) == b".", "it ended before it paused"
            yield process
        finally:
            process.kill()


def save_old(path):
    path.write_bytes(OLD)
    os.utime(path, ns=(OLD_TIME, OLD_TIME))
    return path


def assert_old(path):
    __tracebackhide__ = True
    status = path.stat()
    assert (status.st_size, status.st_mtime_ns) == (len(OLD), OLD_TIME)
    assert_holds(path, OLD)


def torn_files(directory):
    return sorted(os.listdir(directory / ".ckptfs/interrupted"))


def marked(directory):
    """The files that `check` lists as interrupted."""
    return sorted(ckptfs_json("check", directory)["interrupted"])
