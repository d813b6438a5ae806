"""What must hold for every kind of store when its daemon ends."""

import os
import subprocess
import sys
import time

from ..harness.chaos import daemons_ending
from ..harness.cli import REPOSITORY
from ..harness.files import MIB, assert_holds, noise, opened
from ..harness.waiting import DEADLINE

DAEMON_ENDS = int(os.environ.get("CKPTFS_DAEMON_ENDS", 12))


def assert_a_busy_job_notices_nothing(mount, how):
    command = [sys.executable, "-m", "tests.mount.service.busy_job", mount.path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=REPOSITORY, text=True, **pipes) as job:
        assert job.stdout.readline() == "running\n"
        with daemons_ending(mount, how, DAEMON_ENDS, longest_life=0.1) as goes_on:
            while goes_on():
                time.sleep(0.05)
        output = job.communicate(timeout=DEADLINE)[0]
    assert job.returncode == 0, output
    assert mount.status()["restarts"] == DAEMON_ENDS


def assert_a_restart_in_mid_save_loses_nothing(mount):
    data = noise(24 * MIB + 5, "save")
    with opened(mount / "model.bin", os.O_WRONLY | os.O_CREAT) as file:
        for start in range(0, len(data), 9 * MIB):
            os.write(file, data[start : start + 9 * MIB])
            mount.restart()
    assert mount.run("check")["interrupted"] == []
    mount.remount()
    assert_holds(mount / "model.bin", data)
