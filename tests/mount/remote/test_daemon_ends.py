"""A daemon's end, and waiting writers, while the bucket is away."""

import subprocess
import sys

from ..harness.files import MIB, assert_holds, noise
from ..harness.waiting import DEADLINE, wait_until
from ..service.surviving import assert_a_restart_in_mid_save_loses_nothing

CROWD = """
import os, sys, threading
def write(number):
    with open(f"{sys.argv[1]}/{number}", "wb", buffering=0) as file:
        ready.wait()
        while True:
            file.write(os.urandom(1 << 18))
ready = threading.Barrier(600)
for number in range(ready.parties):
    threading.Thread(target=write, args=[number]).start()
"""


def test_a_restart_in_mid_save_loses_nothing(mount):
    assert_a_restart_in_mid_save_loses_nothing(mount)


def test_a_closed_file_survives_a_kill_in_an_outage(mount, proxy, recovered):
    data = noise(20 * MIB)
    proxy.go_down()
    (mount / "model").write_bytes(data)
    mount.kill_daemon()
    proxy.behave()
    mount.umount()
    assert_holds(recovered(mount) / "model", data)


def test_more_waiting_writers_than_threads_hold_up_nobody(new_machine, proxy):
    mount = new_machine("init")
    mount.mount("--cache-size", "256M")
    proxy.go_down()
    with subprocess.Popen([sys.executable, "-c", CROWD, mount.path]) as job:
        try:
            # Each second adds one for each writer that waits.
            wait_until(lambda: mount.status()["writers_waited_seconds"] > 1500, "all to wait")
        finally:
            job.kill()
        job.wait(DEADLINE)
    mount.expect_sound_store = False  # The files are interrupted.
    mount.kill()
