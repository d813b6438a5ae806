"""A job under `ckptfs run` that only waits, while the test writes in its directory."""

import os
import subprocess
from pathlib import Path

from ..checkpoints.random_layouts import content
from ..harness.cli import BINARY, ckptfs, ckptfs_json
from ..harness.waiting import DEADLINE, wait_until

WAIT = ["sh", "-c", 'echo "$CKPTFS_LATEST"; read -r code; exit "${code:-9}"']
LONGER_THAN_A_LOOK = 0.7  # Seconds, in which a finished save would be taken in.


class Job:
    """As a context manager, it kills `ckptfs run` on the way out."""

    def __init__(self, store, directory, *options):
        self.store, self.directory = Path(store), directory
        command = [BINARY, "run", store, directory, "--buffer", "32M", *options, "--", *WAIT]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        self.process = subprocess.Popen(command, text=True, **pipes)
        line = self.process.stdout.readline()
        assert line, self.process.communicate()[1]
        self.latest = os.path.relpath(line[:-1], directory) if line != "\n" else None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        with self.process:
            self.process.kill()

    def end(self, code=0, expect=None):
        """Returns the messages."""
        messages = self.process.communicate(f"{code}\n", DEADLINE)[1]
        assert self.process.returncode == (code if expect is None else expect), messages
        return messages

    def has_taken_in(self, path):
        line = f"took in {path} ({(self.directory / path).lstat().st_size} bytes)"
        return line in (self.store / "log").read_text()

    def wait_for(self, *paths):
        wait_until(lambda: all(map(self.has_taken_in, paths)), f"{paths} to be taken in")

    def save(self, label, *paths, wait=True):
        write(self.directory, label, *paths)
        if wait:
            self.wait_for(*paths)


def write(directory, label, *paths):
    for path in paths:
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_bytes(content(path, label))


def files_of(label, *paths):
    return {path: content(path, label) for path in paths}


def step(number):
    return [f"step-{number}/model.pt", f"step-{number}/optimizer.pt"]


def files_in(directory):
    paths = [path for path in directory.rglob("*") if path.is_file() and not path.is_symlink()]
    return {str(path.relative_to(directory)): path.read_bytes() for path in paths}


def stored_files(store):
    target = store.parent / f"export-{os.urandom(4).hex()}"
    ckptfs("export", store, "/", target)
    return files_in(target)


def states(store, *path):
    return {one["path"]: one["state"] for one in ckptfs_json("ls", store, *path)["checkpoints"]}
