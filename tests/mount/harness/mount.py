"""A store, its mountpoint and its daemon."""

import contextlib
import os
import select
import shutil
import signal
import subprocess
import threading
from pathlib import Path
from signal import SIGKILL

from .cli import ckptfs, ckptfs_json
from .syscalls import pidfd_open, pidfd_send_signal
from .waiting import DEADLINE, wait_until

# A request that the daemon never answers blocks its caller until the daemon is gone.
LONGEST_LIFE = 4 * DEADLINE


def is_mounted(path):
    # From the table, because stat() says nothing reliable about a dead mount.
    field = os.fsencode(path).replace(b"\\", rb"\134").replace(b" ", rb"\040")
    with open("/proc/self/mounts", "rb") as table:
        return any(line.split(b" ")[1] == field for line in table)


class Mount:
    """As a context manager, it unmounts on the way out and then checks the store."""

    def __init__(self, store, path):
        self.store = store
        self.path = path
        self.options = ()
        self.launcher = ()  # For the commands that open the store.
        self.expect_sound_store = True
        self._crashed = False
        # Pidfds, which cannot come to mean other processes.
        self._supervisor = None
        self._daemon = None
        self._watchdog = None

    def __truediv__(self, name):
        return self.path / name

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            if is_mounted(self.path):
                self.umount()
        finally:
            self.kill()
            if is_mounted(self.path):
                subprocess.run(["fusermount3", "-uz", "--", self.path], check=True)
            with contextlib.suppress(OSError):  # pytest shows it if the test has failed.
                print((self.store / "log").read_text(errors="replace"))
        if self.expect_sound_store and (self.store / "format.json").exists():
            report = ckptfs_json("check", self.store, "--read-data", launcher=self.launcher)
            assert self._crashed or report["interrupted"] == []

    def mount(self, *options):
        """Without options, it uses those of the last mount."""
        self.options = options or self.options
        buffer = () if "--buffer" in self.options else ("--buffer", "64M")
        # The tests' own process writes, and would be waited for.
        grace = () if "--grace" in self.options else ("--grace", "0")
        arguments = (self.store, self.path, *buffer, *grace, *self.options)
        done = ckptfs("mount", *arguments, launcher=self.launcher)
        self.adopt_daemon()
        return done

    def adopt_daemon(self):
        """For a test that ran the mount command itself."""
        self._forget_daemon()
        status = self.status()
        self._daemon = pidfd_open(status["pid"])
        self._supervisor = pidfd_open(status["supervisor_pid"])
        self._watchdog = threading.Timer(LONGEST_LIFE, self._kill_both)
        self._watchdog.daemon = True
        self._watchdog.start()

    def umount(self):
        """After kill(), the command must clear the mount and fail."""
        killed = self._crashed and not self.is_running()
        done = ckptfs("umount", self.path, code=1 if killed else 0)
        assert not killed or "may have been lost" in done.stderr, done.stderr
        self.wait_for_exit()
        return done

    def remount(self, *options):
        """Afterwards nothing is cached, in the kernel or in the daemon."""
        self.umount()
        self.mount(*options)

    def is_running(self):
        return self._daemon is not None

    def signal(self, number):
        with contextlib.suppress(ProcessLookupError):
            pidfd_send_signal(self._daemon, number)

    @contextlib.contextmanager
    def paused(self):
        """Every thread of the daemon stands still."""
        threads = Path(f"/proc/{self.status()['pid']}/task")

        def have_stopped():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # One has just ended.
                return all("\nState:\tT" in (it / "status").read_text() for it in threads.iterdir())

        self.signal(signal.SIGSTOP)
        try:
            wait_until(have_stopped, "the daemon to stop")
            yield
        finally:
            self.signal(signal.SIGCONT)

    def kill_daemon(self, number=SIGKILL):
        """Returns once the next one serves."""
        self.signal(number)
        assert select.select([self._daemon], [], [], DEADLINE)[0], "the daemon did not end"
        self.adopt_daemon()

    def restart(self):
        ckptfs("restart", self.path)
        self.adopt_daemon()

    def _kill_both(self):
        # Stopped first, so that neither can act on the other's death.
        for number in signal.SIGSTOP, signal.SIGKILL:
            for process in self._daemon, self._supervisor:
                with contextlib.suppress(ProcessLookupError):
                    pidfd_send_signal(process, number)

    def kill(self):
        """kill -9 of the daemon and its supervisor. The dead mount stays."""
        if self._daemon is not None:
            self._crashed = True
            self._kill_both()
            self.wait_for_exit()

    def wait_for_exit(self):
        if self._daemon is not None:
            for process in self._daemon, self._supervisor:
                assert select.select([process], [], [], DEADLINE)[0], "the mount did not end"
            self._forget_daemon()

    def _forget_daemon(self):
        if self._daemon is not None:
            self._watchdog.cancel()
            os.close(self._daemon)
            os.close(self._supervisor)
            self._daemon = None

    def run(self, command, *options, code=0):
        """The JSON result of a command, run on the mount if there is one, else on the store."""
        target = self.path if is_mounted(self.path) else self.store
        return ckptfs_json(command, target, *options, code=code, launcher=self.launcher)

    def status(self):
        return ckptfs_json("status", self.path)

    def sync(self):
        ckptfs("sync", self.path)

    def packs(self):
        """The size of each pack on the disk, by its path."""
        sizes = {}
        for pack in sorted((self.store / "packs").iterdir()):
            with contextlib.suppress(FileNotFoundError):  # Collection runs meanwhile.
                sizes[pack] = pack.stat().st_size
        return sizes

    def pack_bytes(self):
        return sum(self.packs().values())


def forget_history(mount):
    """Afterwards nothing keeps deleted files alive, so their space must come back."""
    ckptfs("prune", mount.path, "--all")


def forget_everything(mount):
    for path in list(mount.path.iterdir()):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    forget_history(mount)
    mount.run("gc", "--drop-kept")
