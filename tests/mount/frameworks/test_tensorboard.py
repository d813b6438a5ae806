"""TensorBoard's server follows a job's log on the mount, while the job saves, dies and resumes."""

import contextlib
import json
import os
import re
import select
import signal
import subprocess
import urllib.parse
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from ..checkpoints.commands import changes, heal
from ..harness.jobs import OFFLINE, python_of
from ..harness.syscalls import pidfd_open
from ..harness.waiting import DEADLINE, wait_until
from .outcomes import auto_healed
from .torch_training import Training

pytestmark = pytest.mark.slow

# The script, its mode, where it is killed and with what exit code, and the save that this breaks.
JOBS = {
    "lightning": ("lightning_fit.py", "copy", "numbered", -signal.SIGXFSZ, "epoch=0-step=6.ckpt"),
    "trainer": ("hf_trainer.py", "whole", "optimizer", -signal.SIGXFSZ, "checkpoint-6"),
    "dcp": ("dcp_ranks.py", "thread:step-{}", "inside", 1, "step-6"),
}


@contextlib.contextmanager
def tensorboard(directory, scratch, reader):
    """Yields a function that gives the loss by step, as the server has it now."""
    log = scratch / "tensorboard.log"
    options = ["--host=127.0.0.1", "--port=0", "--reload_interval=1"]
    options.append("--load_fast=true" if reader == "rust" else "--load_fast=false")
    with log.open("w") as output:
        server = subprocess.Popen(
            [python_of("tensorboard"), "-m", "tensorboard.main", f"--logdir={directory}", *options],
            env=os.environ | OFFLINE | {"TMPDIR": str(scratch)},
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def address():
        assert server.poll() is None, log.read_text()
        return re.search(r"http://127\.0\.0\.1:\d+/", log.read_text())

    def get(route, **query):
        url = f"{address()[0]}data/plugin/scalars/{route}?{urllib.parse.urlencode(query)}"
        with without_proxy.open(url, timeout=DEADLINE) as answer:
            return json.load(answer)

    def losses():
        return {
            step: loss
            for run, tags in sorted(get("tags").items())
            for tag in tags.keys() & {"loss", "train/loss"}
            for _, step, loss in get("scalars", run=run, tag=tag)
        }

    try:
        wait_until(address, "TensorBoard to listen")
        yield losses
    finally:
        readers = [pidfd_open(one.pid) for one in psutil.Process(server.pid).children()]
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()
        for one in readers:  # They hold the logs open, and so the mount.
            select.select([one], [], [], DEADLINE)
            os.close(one)


@pytest.mark.parametrize("reader", ["rust", "python"])
@pytest.mark.parametrize("job", JOBS)
def test_it_follows_a_job_that_saves_dies_and_resumes(mount, job, reader):
    script, mode, kill, code, broken = JOBS[job]
    training = Training(mount, script, mode, python_of("tensorboard"))
    training.logs = training.run / "logs"
    holds = {step: training.scratch / f"hold-{step}" for step in (3, 5)}
    for hold in holds.values():
        hold.touch()

    with tensorboard(mount.path, training.scratch, reader) as losses:
        with ThreadPoolExecutor(1) as background:
            running = background.submit(training.train, 6, kill=kill, code=code)
            try:
                for step, hold in holds.items():
                    wait_until(lambda n=step - 1: len(losses()) == n or running.done(), "the log")
                    assert not running.done(), running.result()
                    assert changes(heal(training.run)) == []
                    hold.unlink()
            finally:
                for hold in holds.values():
                    hold.unlink(missing_ok=True)
            running.result()
        assert auto_healed(mount) == [("removed", f"/run/{broken}")]
        assert training.train(8, resume=training.latest()) == 5
        wait_until(lambda: max(losses()) >= 7, "the resumed job's log")
        seen = losses()
    mount.remount()
    with tensorboard(mount.path, training.scratch, reader) as losses:
        wait_until(lambda: losses().items() >= seen.items(), "the same losses after a remount")
