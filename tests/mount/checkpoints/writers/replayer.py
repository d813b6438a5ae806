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


def hand_over(path, data):
    """A child opens the file now, and writes it once this process is gone."""
    (opened, tell), (gone, living) = os.pipe(), os.pipe()
    if os.fork():
        os.read(opened, 1)
        return
    os.close(living)
    with open(path, "wb") as file:
        os.write(tell, b".")
        os.read(gone, 1)
        file.write(data)
    os._exit(0)


OPERATIONS = {
    "hand_over": hand_over,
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
