"""A real trainer, while its mount's daemons are killed or restarted."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ..harness.chaos import daemons_ending
from ..harness.jobs import python_of, run_job
from ..harness.waiting import wait_until

pytestmark = pytest.mark.slow

SCRIPT = Path(__file__).parent / "jobs/hf_steady_trainer.py"


@pytest.mark.parametrize(("how", "times"), [("kill", 200), ("restart", 50)])
def test_the_trainer_fails_only_in_a_save_that_a_kill_hits(new_mount, tmp_path, how, times):
    mount = new_mount()
    mount.mount("--buffer", "1G")
    python = python_of("tensorboard")
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(run_job, SCRIPT, mount / "run", scratch=tmp_path, python=python)
        try:
            wait_until(lambda: (tmp_path / "running").exists() or job.done(), "the first save")
            with daemons_ending(mount, how, times, longest_life=0.6) as goes_on:
                while goes_on() and not job.done():
                    time.sleep(0.1)
        finally:
            (tmp_path / "stop").touch()
        counts = json.loads(job.result().splitlines()[-1])
    print(counts)
    assert mount.status()["restarts"] == times
    assert counts["saves"] > times / 10
    assert how == "kill" or counts["failed_saves"] == 0
    mount.expect_sound_store = how == "restart"  # Or else saves may be left interrupted.
    assert mount.run("check", "--read-data")["damaged"] == []
