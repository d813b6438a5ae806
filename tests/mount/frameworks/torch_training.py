"""Runs the PyTorch jobs, and holds them to what they reported before."""

import atexit
import contextlib
import functools
import json
import os
import select
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from ..checkpoints.commands import heal, latest
from ..harness.cli import ckptfs_json
from ..harness.jobs import OFFLINE
from ..harness.waiting import DEADLINE

JOBS = Path(__file__).parent / "jobs"


@functools.cache
def fork_server(python):
    server = subprocess.Popen(
        [python, JOBS / "fork_server.py"],
        env=os.environ | OFFLINE | {"OMP_NUM_THREADS": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
    )
    atexit.register(server.communicate)
    return server


def run_forked(python, argv, scratch, env):
    """As run_job, without the seconds of imports. Returns the exit code."""
    server = fork_server(python)

    def answer():
        assert select.select([server.stdout], [], [], 3 * DEADLINE)[0], "the job hangs"
        return int(server.stdout.readline())

    pid = None
    try:
        job = {"argv": argv, "scratch": scratch, "env": env}
        server.stdin.write(json.dumps(job, default=str).encode() + b"\n")
        pid = answer()
        return answer()
    except BaseException:
        server.kill()
        fork_server.cache_clear()
        raise
    finally:
        if pid:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGKILL)


class Training:
    """One job, started again and again in mount/run. It saves each step and keeps two.

    The jobs are deterministic, so the weights and the optimizer's state at a step must have the
    same bits whenever they are seen: trained, resumed, or trained again after resuming.
    """

    def __init__(self, mount, script, mode, python=sys.executable):
        self.mount, self.script, self.mode, self.python = mount, script, mode, python
        self.run = mount / "run"
        self.scratch = self.tmpdir = mount.path.parent / "scratch"
        self.scratch.mkdir(exist_ok=True)
        self.logs = None
        self._digests = {}

    def train(self, until, resume=None, kill=None, code=0, directory=None):
        """Returns the step that it resumed from."""
        options = dict(until=until, mode=self.mode, resume=resume, kill=kill, logs=self.logs)
        flags = [f"--{name}={value}" for name, value in options.items() if value]
        argv = [JOBS / self.script, directory or self.run, *flags]
        self.mount._crashed |= bool(kill)
        ended = run_forked(self.python, argv, self.scratch, {"TMPDIR": self.tmpdir})
        output = (self.scratch / "job.out").read_text()
        assert ended == code, f"exit code {ended}\n{(self.scratch / 'job.err').read_text()}"

        resumed = None
        for line in output.splitlines():
            if line.startswith("report "):
                event, step, rank, digest = json.loads(line.removeprefix("report "))
                known = self._digests.setdefault((step, rank), digest)
                assert digest == known, f"rank {rank} {event} step {step} with other bits"
                resumed = step if event == "resumed" else resumed
        assert (until, 0) in self._digests, f"it never got to step {until}"
        return resumed

    def kill_and_restart(self, kill, code, step=3):
        """Kills the job in that step's save, and starts it again with nothing in between.

        Returns the step that the job found for itself to resume from.
        """
        self.train(step, resume="last", kill=kill, code=code)
        return self.train(step + 1, resume="last")

    def assert_holds(self, path, step):
        """Resumes from it for one step, which is saved outside the mount."""
        assert (step, 0) in self._digests
        with tempfile.TemporaryDirectory(dir=self.scratch) as elsewhere:
            assert self.train(step + 1, resume=path, directory=elsewhere) == step

    def names(self):
        return sorted(os.listdir(self.run))

    def latest(self):
        return self.run / latest(self.run)

    def assert_whole_after_a_remount(self, steps):
        """`steps` has the step of each checkpoint by its name, oldest first."""
        assert self.names() == sorted(steps)
        assert heal(self.run)["actions"] == []
        self.mount.run("gc")
        self.mount.remount()
        if len(steps) > 1:
            oldest = self.run / next(iter(steps))
            assert ckptfs_json("du", oldest)["saved_bytes"]["deltas"] > 0, "it has no deltas"
        for name, step in steps.items():
            self.assert_holds(self.run / name, step)
        assert steps[self.latest().name] == max(steps.values())
