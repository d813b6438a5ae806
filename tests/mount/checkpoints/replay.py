"""Describes a save as a list of file operations, and has another process carry them out."""

import contextlib
import pickle
import signal
import subprocess
import sys
from pathlib import Path

from ..harness.waiting import DEADLINE

REPLAYER = Path(__file__).parent / "writers/replayer.py"
DIE = ("die",)


def write(path, content, how="truncate"):
    """`content` is bytes, or a function from the step to bytes."""
    return ("write", path, content, how)


def half_of(operation):
    """The write stops in the middle, with the file still open."""
    return (*operation, False)


def mkdir(path):
    return ("mkdir", path)


def rename(source, target):
    return ("rename", source, target)


def at_step(step, operations):
    return [tuple(part(step) if callable(part) else part for part in one) for one in operations]


@contextlib.contextmanager
def living_writer(directory, operations):
    """Has done the operations, and lives until the block ends, when it is killed."""
    with _start(directory) as writer:
        try:
            writer.stdin.write(pickle.dumps(operations))
            writer.stdin.flush()
            assert writer.stdout.readline(), "the writer failed"
            yield
        finally:
            writer.kill()


def replay(directory, operations):
    """Returns when the writer is gone."""
    with _start(directory) as writer:
        writer.communicate(pickle.dumps(operations), timeout=DEADLINE)
    assert writer.returncode == (-signal.SIGKILL if DIE in operations else 0)


def _start(directory):
    command = [sys.executable, "-IS", REPLAYER]
    return subprocess.Popen(command, cwd=directory, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
