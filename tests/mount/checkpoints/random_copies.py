"""Copies and downloads of saves, which fail now and then and are taken up again.

Each command also runs on an ordinary directory, and the two must stay the same.
"""

import os
import random
import shlex
import subprocess

from ..harness.cli import ckptfs
from ..harness.waiting import DEADLINE
from .commands import tree
from .random_jobs import SIGNALS, Job
from .random_layouts import Layout

SMALLEST_TENSORS = 6_000


class Copy:
    def __init__(self, path, scratch, seed, script):
        self.source, self.control = scratch / "source", scratch / "control"
        self.path = path
        self.script = script
        self.chance = random.Random(seed)
        self.layout = Layout.draw(self.chance)
        tools = [self.cp_each, self.cp_all, self.rsync, self.curl, self.downloader]
        self.tool = tools[seed % len(tools)]
        self.suffix = self.chance.choice([".part", ".incomplete"])
        script.append(f"layout: {self.layout}")

    def play(self, _cleanup):
        self.control.mkdir(parents=True)
        for serial in (1, 2):
            save = self.layout.save(serial * self.layout.stride, serial)
            self.script.append(f" {save.label}")
            for path, data in save.files.items():
                (self.source / path).parent.mkdir(parents=True, exist_ok=True)
                (self.source / path).write_bytes(data)
                # For rsync, which takes a file with the same size and time to be the same.
                os.utime(self.source / path, (serial, serial))
            # A failed overwrite may be put back, so only a new file is cut.
            self.may_fail = not any((self.control / path).exists() for path in save.files)
            self.tool(save)
            assert save.is_whole(self.path)

    def cp_each(self, save):
        for path in self.each_file(save):
            self.attempt("cp", self.source / path, path)

    def cp_all(self, save):
        names = sorted({path.split("/")[0] for path in save.files})
        self.attempt("cp", "-r", *(self.source / name for name in names), ".")

    def rsync(self, _):
        how = self.chance.choice([[], ["--inplace"]])
        self.attempt("rsync", "-rt", *how, f"{self.source}/", ".", may_fail=bool(how))

    def curl(self, save):
        for path in self.each_file(save):
            url = (self.source / path).as_uri()
            self.attempt("curl", "-qsS", "-C", "-", "-o", path + self.suffix, url)
            self.run("mv", path + self.suffix, path)

    def downloader(self, save):
        """A program of no known name. Each attempt ends one file, and dies inside the next."""
        attempt = []
        for path in self.each_file(save):
            data, partial = save.files[path], path + self.suffix
            half = len(data) // 2
            attempt += [("open", partial, "ab"), ("write", partial, data[:half])]
            self.download(attempt, self.chance.choice([*SIGNALS, "exception"]))
            attempt = [("open", partial, "ab"), ("write", partial, data[half:])]
            attempt += [("close", partial), ("rename", partial, path)]
        self.download(attempt, "exit")

    def download(self, operations, ending):
        for directory, script in (self.control, []), (self.path, self.script):
            with Job(directory, 1, script) as job:
                for operation in operations:
                    job.do(0, *operation)
                job.end(0, ending)
        self.compare()

    def each_file(self, save):
        for path in save.files:
            for directory in self.control, self.path:
                (directory / path).parent.mkdir(parents=True, exist_ok=True)
            yield path

    def attempt(self, *command, may_fail=True):
        """A limit on the size of files cuts the first attempt at a known byte."""
        if may_fail and self.may_fail and self.chance.random() < 0.6:
            limit = self.chance.randrange(1, SMALLEST_TENSORS)
            self.run("prlimit", "--core=0", f"--fsize={limit}", *command, check=False)
        self.run(*command)

    def run(self, *command, check=True):
        self.script.append(f"  $ {shlex.join(map(str, command))}")
        for directory in self.control, self.path:
            done = subprocess.run(command, cwd=directory, capture_output=True, timeout=DEADLINE)
            assert done.returncode == 0 or not check, done.stderr
        self.compare()

    def compare(self):
        if self.chance.random() < 0.4:
            self.script.append("  $ ckptfs heal")
            ckptfs("heal", self.path)
        found, expected = tree(self.path), tree(self.control)
        changed = sorted(path for path in found | expected if found.get(path) != expected.get(path))
        assert not changed, f"a copy that is under way was changed: {changed}"
