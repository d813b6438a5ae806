"""How a mount's two processes start, upgrade and end."""

import errno
import os
import re
import shutil
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

from ..harness.cli import BINARY, ckptfs
from ..harness.files import assert_holds, fails_with
from ..harness.mount import is_mounted
from ..harness.waiting import DEADLINE, wait_until


def log_of(mount):
    return (mount.store / "log").read_text()


def test_killing_the_supervisor_ends_both(mount):
    status = mount.status()
    (mount / "file").write_bytes(b"closed")
    mount.signal(signal.SIGSTOP)
    os.kill(status["supervisor_pid"], signal.SIGKILL)
    mount.wait_for_exit()
    with fails_with(errno.ENOTCONN):
        os.statvfs(mount.path)
    mount.mount()
    assert_holds(mount / "file", b"closed")


def test_nobody_else_gets_the_store_between_two_daemons(mount):
    supervisor = mount.status()["supervisor_pid"]
    os.kill(supervisor, signal.SIGSTOP)
    try:
        mount.signal(signal.SIGKILL)
        other = mount.path.with_name("other")
        other.symlink_to(mount.store)
        assert "is in use" in ckptfs("init", other, code=1).stderr
    finally:
        os.kill(supervisor, signal.SIGCONT)
    mount.adopt_daemon()
    assert mount.status()["last_crash"] == "it was ended by signal 9 (Killed)"


def test_a_daemon_that_keeps_crashing_is_given_up_on(mount):
    for _ in range(4):
        mount.kill_daemon(signal.SIGABRT)
    mount.signal(signal.SIGABRT)
    mount.wait_for_exit()
    assert "gave up on the daemon, which keeps ending" in log_of(mount)
    assert "signal 6" in log_of(mount).splitlines()[-1]
    with fails_with(errno.ENOTCONN):
        os.statvfs(mount.path)
    mount.mount()


class Installation:
    """The program under a link, which an upgrade points elsewhere."""

    def __init__(self, folder):
        self.folder, self.link = folder, folder / "ckptfs"
        self.point_to(BINARY)

    def point_to(self, program):
        self.link.unlink(missing_ok=True)
        self.link.symlink_to(program)

    def point_to_script(self, text):
        (self.folder / "script").write_text("#!/bin/sh\n" + text)
        (self.folder / "script").chmod(0o755)
        self.point_to(self.folder / "script")


@pytest.fixture
def installed(new_mount, tmp_path):
    installation, mount = Installation(tmp_path), new_mount()
    subprocess.run([installation.link, "mount", mount.store, mount.path], check=True)
    mount.adopt_daemon()
    return installation, mount


def program_of(mount):
    return Path(f"/proc/{mount.status()['pid']}/exe").readlink()


def test_a_restart_runs_the_installed_program_and_a_crash_the_last_one(installed, cleanup):
    installation, mount = installed
    newer = BINARY.with_name(f"ckptfs-{os.getpid()}")  # Beside it, to find its libraries.
    shutil.copy(BINARY, newer)
    cleanup.callback(newer.unlink, missing_ok=True)
    installation.point_to(newer)
    mount.kill_daemon()
    assert program_of(mount) == BINARY.resolve()
    mount.restart()
    assert program_of(mount) == newer.resolve()
    assert (mount.status()["restarts"], mount.status()["last_crash"]) == (2, None)
    newer.unlink()
    mount.kill_daemon()


def test_a_program_that_cannot_take_over_is_refused(installed):
    installation, mount = installed
    before = mount.status()["pid"]
    installation.point_to_script("exit 2")
    assert "cannot take over" in ckptfs("restart", mount.path, code=1).stderr
    assert mount.status()["pid"] == before


def test_the_old_program_goes_on_if_the_new_one_does_not_start(installed):
    installation, mount = installed
    installation.point_to_script("[ $# = 2 ]")
    with open(mount / "file", "wb", buffering=0) as file:
        file.write(b"before ")
        assert "did not start" in ckptfs("restart", mount.path, code=1).stderr
        file.write(b"after")
    mount.adopt_daemon()
    assert_holds(mount / "file", b"before after")


@pytest.fixture
def job(new_mount, cleanup):
    """Starts a process that has written to a mount, and saves again when it reads a line."""

    def start(grace):
        mount = new_mount()
        mount.mount("--grace", grace)
        script = "import sys\nfor name in 'first', 'last':\n"
        script += "  open(sys.argv[1] + '/' + name, 'w').write(name); print(flush=True); input()"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        process = subprocess.Popen([sys.executable, "-c", script, mount.path], **pipes)
        cleanup.enter_context(process)
        cleanup.callback(process.kill)
        process.stdout.readline()
        return mount, process

    return start


def tell_to_stop(mount, whom, number=signal.SIGTERM):
    os.kill(mount.status()[whom], number)
    wait_until(lambda: "told to stop" in log_of(mount), "the signal to be heard")


@pytest.mark.parametrize("whom", ["pid", "supervisor_pid"])
@pytest.mark.parametrize("then", [None, "kill_daemon", "restart"])
def test_sigterm_waits_for_the_job(job, whom, then):
    mount, process = job("1h")
    tell_to_stop(mount, whom)
    if then:
        getattr(mount, then)()
    process.stdin.write(b"\n")
    process.stdout.readline()
    assert is_mounted(mount.path)
    process.kill()
    mount.wait_for_exit()
    assert not is_mounted(mount.path)
    mount.mount()
    assert_holds(mount / "last", b"last")


@pytest.mark.parametrize("end", ["grace", "umount", "second Ctrl-C"])
def test_the_wait_for_the_job_has_an_end(job, end):
    mount, process = job("1s" if end == "grace" else "1h")
    supervisor = mount.status()["supervisor_pid"]
    tell_to_stop(mount, "supervisor_pid", signal.SIGINT)
    if end == "umount":
        mount.umount()
    if end == "second Ctrl-C":
        os.kill(supervisor, signal.SIGINT)
    mount.wait_for_exit()
    assert process.poll() is None
    assert not is_mounted(mount.path)


def test_a_new_daemon_gets_no_new_grace(job):
    mount, _ = job("1h")
    tell_to_stop(mount, "supervisor_pid")
    time.sleep(1)
    mount.kill_daemon()
    wait_until(lambda: log_of(mount).count("told to stop") == 2, "the next daemon to hear")
    first, second = map(int, re.findall(r"up to (\d+) s more", log_of(mount)))
    assert second < first == 3600
    mount.umount()
    assert mount.path.stat().st_mode & stat.S_IWUSR


@pytest.mark.parametrize("mode", [0o755, 0o1777, 0o2770, 0o555], ids=oct)
def test_the_bare_mountpoint_is_unwritable_unless_it_was_unmounted(new_mount, mode):
    mount = new_mount()
    mount.path.chmod(mode)
    mount.mount()
    mount.signal(signal.SIGTERM)
    mount.wait_for_exit()
    assert stat.S_IMODE(mount.path.stat().st_mode) == mode & ~0o222
    mount.mount()
    mount.umount()
    assert stat.S_IMODE(mount.path.stat().st_mode) == mode


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGUSR2])
def test_a_batch_systems_warning_changes_nothing(mount, number):
    before = mount.status()
    for whom in "pid", "supervisor_pid":
        os.kill(before[whom], number)
    subprocess.run(["ls", mount.path], check=True, timeout=DEADLINE)
    assert mount.status()["pid"] == before["pid"]
