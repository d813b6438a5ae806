"""The processes of a job, and the operations that make up its saves.

They run in lockstep with the test, so that it knows what is on the disk at each moment.
"""

import marshal
import os
import signal
import subprocess
import sys
from pathlib import Path

from ..harness.waiting import DEADLINE

SIGNALS = ("SIGKILL", "SIGTERM")
STATUSES = {"exit": 0, "exception": 1, "SIGKILL": -signal.SIGKILL, "SIGTERM": -signal.SIGTERM}


class Job:
    """As a context manager, it kills what is left of it on the way out."""

    def __init__(self, run, ranks, script):
        self.script = script
        self.open_files = {rank: set() for rank in range(ranks)}
        self.has_written = set()  # Ranks that have closed a file.
        command = [sys.executable, "-IS", Path(__file__).parent / "writers/rank.py"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.living = {rank: subprocess.Popen(command, cwd=run, **pipes) for rank in range(ranks)}
        script.append(f"a job of {ranks} starts")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.living.values():
            with process:
                process.kill()

    def is_visible(self):
        """Whether a filesystem can know that the job lives."""
        return any(rank in self.has_written or self.open_files[rank] for rank in self.living)

    def do(self, rank, name, path, *arguments):
        shown = [f"{len(one)} bytes" if isinstance(one, bytes) else one for one in arguments]
        self.script.append(" ".join([f"  rank {rank}: {name} {path}", *shown]))
        self._send(rank, name, path, *arguments)
        answer = self.living[rank].stdout.readline()
        assert answer == b"\n", f"the job's own operation failed: {answer}"
        if name == "open":
            self.open_files[rank].add(path)
        elif name == "close":
            self.open_files[rank].remove(path)
            self.has_written.add(rank)

    def end(self, rank, how):
        """Returns once the process has been reaped."""
        self.script.append(f"  rank {rank} ends: {how}")
        if how in SIGNALS:
            self.living[rank].send_signal(signal.Signals[how])
        else:
            self._send(rank, how)
        assert self.living[rank].wait(DEADLINE) == STATUSES[how]
        self.living.pop(rank).communicate()

    def _send(self, rank, *operation):
        marshal.dump(operation, self.living[rank].stdin)
        self.living[rank].stdin.flush()


def _write(rank, path, data, staged):
    name = path + ".tmp" if staged else path
    yield rank, "open", name
    half = len(data) // 2 if len(data) > 80 else 0  # A line of text goes out in one piece.
    for piece in filter(None, [data[:half], data[half:]]):
        yield rank, "write", name, piece
    yield rank, "close", name
    if staged:
        yield rank, "rename", name, path


def _remove(run, name):
    if (run / name).is_dir() and not (run / name).is_symlink():
        for entry in sorted(os.listdir(run / name)):
            yield from _remove(run, f"{name}/{entry}")
        yield 0, "rmdir", name
    elif os.path.lexists(run / name):
        yield 0, "unlink", name


def rotate(layout, run, save, when):
    if layout.rotation != when:
        return
    steps = {name: layout.step_in(name) for name in sorted(os.listdir(run))}
    older = sorted({step for step in steps.values() if step and step < save.step}, reverse=True)
    for name, step in steps.items():
        if step in older[layout.keep - 1 :]:
            yield from _remove(run, name)


def _staged(layout, save, path):
    if layout.staging != "directory":
        return path
    return save.directory + ".tmp" + path.removeprefix(save.directory)


def write_members(layout, save, chance):
    """The ranks run side by side, or one after another."""
    queues, directories = {}, set()
    for path, rank in save.ranks.items():
        queue, name = queues.setdefault(rank, []), _staged(layout, save, path)
        if (directory := os.path.dirname(name)) and (rank, directory) not in directories:
            directories.add((rank, directory))
            queue.append((rank, "mkdir", directory))
        queue += _write(rank, name, save.files[path], layout.staging == "file")
    queues, in_turn = list(queues.values()), chance.random() < 0.4
    chance.shuffle(queues)
    while queues := [queue for queue in queues if queue]:
        yield (queues[0] if in_turn else chance.choice(queues)).pop(0)


def close(layout, run, save):
    if save.closing:
        name = _staged(layout, save, save.closing)
        yield from _write(0, name, save.files[save.closing], layout.staging == "file")
    if layout.staging == "directory":
        yield from _remove(run, save.directory)
        yield 0, "rename", save.directory + ".tmp", save.directory


def point(layout, run, save):
    if layout.pointer_is_link:
        name = layout.pointer + (".tmp" if layout.staging else "")
        yield from _remove(run, name)
        yield 0, "link", name, save.name
        if layout.staging:
            yield 0, "rename", name, layout.pointer
    elif layout.pointer:
        yield from _write(0, layout.pointer, f"{save.name}\n".encode(), layout.staging)
