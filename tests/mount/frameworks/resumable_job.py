"""Drives a job that is built on jobs/resumable.py, and holds it to the states that it has had."""

import json
import os
import signal
from pathlib import Path

from ..harness.cli import ckptfs_json
from ..harness.jobs import python_of, run_job

JOBS = Path(__file__).parent / "jobs"


class ResumableJob:
    def __init__(self, mount, scratch, environment, script, mode, **options):
        self.mount = mount
        self.run = mount / "work"
        self.run.mkdir()
        self._command = (JOBS / script, mode, self.run)
        self._options = {"scratch": scratch, "python": python_of(environment), **options}
        self._digests = {}

    def train(self, last_step, *, read=(), resume=None, die=None, by=signal.SIGXFSZ):
        """Returns the steps that it loaded: those of `read`, then the one that it resumed from.

        Whether a step is loaded or trained once more, its state must be the same to the bit.
        """
        arguments = [last_step, "--read", *(self.run / name for name in read)]
        if resume:
            arguments += ["--resume", self.run / resume]
        if die:
            arguments += ["--die", die]
            self.mount._crashed = True
        output = run_job(*self._command, *arguments, code=-by if die else 0, **self._options)
        reports = [json.loads(line) for line in output.splitlines() if line.startswith('["')]
        for event, step, digest in reports:
            if event == "trained":
                self._digests.setdefault(step, digest)
            assert digest == self._digests[step], f"step {step} differs when {event}"
        assert len(set(self._digests.values())) == len(self._digests), "training changes nothing"
        assert reports[-1][1] == last_step
        return [step for event, step, _ in reports if event != "trained"]

    def collect_and_remount(self):
        self.mount.run("gc")
        self.mount.remount()

    def names(self):
        return sorted(os.listdir(self.run))

    def share_saved_by_deltas(self, name):
        usage = ckptfs_json("du", self.run / name)
        return usage["saved_bytes"]["deltas"] / usage["written_bytes"]
