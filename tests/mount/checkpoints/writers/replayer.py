"""Carries out the file operations that arrive on stdin, one pickled list at a time."""

import os
import pickle
import shutil
import signal
import sys
import time


def write(path, data, how, finish=True):
    flags = {"append": os.O_APPEND, "no_truncate": 0}.get(how, os.O_TRUNC)
    file = os.open(path, os.O_WRONLY | os.O_CREAT | flags, 0o644)
    if how == "sized":
        os.ftruncate(file, len(data))
    os.write(file, data if finish else data[: len(data) // 2])
    if finish:
        os.close(file)


OPERATIONS = {
    "write": write,
    "mkdir": lambda path: os.makedirs(path, exist_ok=True),
    "rename": os.rename,
    "symlink": os.symlink,
    "unlink": os.unlink,
    "rmtree": shutil.rmtree,
    "sleep": time.sleep,
    "die": lambda: signal.raise_signal(signal.SIGKILL),
}

while sys.stdin.buffer.peek(1):
    for name, *arguments in pickle.load(sys.stdin.buffer):
        OPERATIONS[name](*arguments)
    print(flush=True)
