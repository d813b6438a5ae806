"""Empty machines that can be lost whole. Each is a set of namespaces, with an ordinary user."""

import contextlib
import os
import queue
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from ..harness import machine
from ..harness.cli import BINARY
from ..harness.jobs import OFFLINE
from ..harness.syscalls import pidfd_open, pidfd_send_signal
from ..harness.waiting import DEADLINE, wait_until

NOBODY = 65534  # fusermount3 refuses a user who has no name.
AS_THE_USER = ("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups")
NAMESPACES = ("--mount", "--propagation=private", "--uts", "--pid", "--mount-proc", "--kill-child")

# The shell stays as PID 1. When the command returns, whatever it has left running is killed.
BOOT = """
hostname "${PWD##*/}"
mount -t tmpfs -o mode=755 none /dev
mknod -m 666 /dev/null c 1 3
mknod -m 666 /dev/zero c 1 5
mknod -m 666 /dev/random c 1 8
mknod -m 666 /dev/urandom c 1 9
[ "$0" = without-fuse ] || mknod -m 666 /dev/fuse c 10 229
mkdir -m 1777 /dev/shm
ln -s /proc/self/fd /dev/fd
"$@" || exit
"""


def name_of(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/comm").read_text().strip()


class Machine:
    """Runs one command in its home. As a context manager, it is lost on the way out."""

    def __init__(self, home, errors, command, fuse, variables):
        self.home = home
        self.lines = queue.Queue()  # Of stdout, and then None.
        self._errors = errors
        with self._errors.open("w") as stderr:
            boot = ["sh", "-ec", BOOT, "with-fuse" if fuse else "without-fuse"]
            self._outside = subprocess.Popen(
                ["unshare", *NAMESPACES, *boot, *command],
                cwd=home,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=stderr,
                text=True,
                start_new_session=True,
            )
        threading.Thread(target=self._read, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.lose()
        with self._errors.open("ab") as kept:
            kept.writelines(log.read_bytes() for log in self.home.rglob("log") if log.is_file())
        if failure:
            print(self.errors())
        shutil.rmtree(self.home)

    def _read(self):
        with self._outside.stdout as stdout:
            for line in stdout:
                self.lines.put(line)
        self.lines.put(None)

    def _processes(self, named=None):
        """All that descend from the first. In a pid namespace, detached ones still do."""
        found, unread = [], [self._outside.pid] if self._outside.poll() is None else []
        while unread:
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                for thread in Path(f"/proc/{unread.pop()}/task").iterdir():
                    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                        children = [int(pid) for pid in (thread / "children").read_text().split()]
                        found += children
                        unread += children
        return [pid for pid in found if named in (None, name_of(pid))]

    def signal_all(self, *numbers, named=None):
        with contextlib.ExitStack() as stack:
            processes = []
            for pid in self._processes(named):
                with contextlib.suppress(ProcessLookupError):
                    processes.append(pidfd_open(pid))
                    stack.callback(os.close, processes[-1])
            for number in numbers:
                for process in processes:
                    with contextlib.suppress(ProcessLookupError):
                        pidfd_send_signal(process, number)

    def wait_for_ckptfs(self):
        wait_until(lambda: self._processes("ckptfs") or not self.is_up(), "ckptfs to start")

    def is_up(self):
        return self._outside.poll() is None

    def lose(self):
        """All are stopped first, so that none can act on another's death."""
        wait_until(lambda: self._processes() or not self.is_up(), "the machine to boot")
        self.signal_all(signal.SIGSTOP, signal.SIGKILL)
        self.wait()

    def wait(self):
        return self._outside.wait(3 * DEADLINE)

    def output(self):
        """The rest of stdout, to its end."""
        return "".join(iter(lambda: self.lines.get(timeout=DEADLINE), None))

    def errors(self):
        return self._errors.read_text(errors="replace")


class Machines:
    """They have ckptfs, Python and the test's way to the bucket, and share nothing else."""

    def __init__(self, folder, logs):
        self._folder, self._logs = folder, logs
        self._count = 0
        folder.chmod(0o755)
        (folder / "bin").mkdir()
        shutil.copy(BINARY, folder / "bin/ckptfs")

    def boot(self, command, *, trainer, fuse, launcher=AS_THE_USER, **variables):
        """`trainer` is the text of train.py."""
        self._count += 1
        home = self._folder / f"machine-{self._count}"
        home.mkdir()
        (home / "train.py").write_text(trainer)
        os.chown(home, NOBODY, NOBODY)
        path = f"{self._folder}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}"
        own = {"HOME": str(home), "TMPDIR": "/dev/shm", "PATH": path, "OMP_NUM_THREADS": "1"}
        given = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
        log = self._logs / f"{home.name}.log"
        return Machine(home, log, [*launcher, *command], fuse, given | OFFLINE | own | variables)


@contextlib.contextmanager
def empty_machines(logs):
    """The folder `logs` keeps the messages of each."""
    machine.need_fuse()
    machine.need_mount_namespaces()
    machine.need_program("fusermount3")
    with tempfile.TemporaryDirectory() as name:  # The way to pytest's folder is closed to others.
        yield Machines(Path(name), logs)
