"""The places that the benchmark writes to: a plain folder, and a mount on the same disk."""

import json
import mmap
import os
import platform
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tools.bench.corpus.workloads import Corpus, files_of

MIB = 2**20


@dataclass(frozen=True)
class Setup:
    program: Path
    other_program: Path | None
    corpus: Corpus
    work: Path
    rounds: int
    peer_rounds: int
    buffer_mib: int
    ranks_buffer_mib: int
    stream_gib: int
    save_mib: int
    pause_seconds: float
    workloads: tuple[str, ...]
    works: tuple[str, ...]
    charts: Path | None
    dlio_environment: Path

    @property
    def baseline(self) -> str:
        """The type of the disk's own filesystem."""
        command = ["findmnt", "--noheadings", "--output", "FSTYPE", "--target", str(self.work)]
        return subprocess.check_output(command, text=True).split()[-1]

    def checkpoints(self, workload: str) -> list[Path]:
        """The workload's files, in the order that they were saved."""
        return [path for save in self.corpus.saves(workload) for path in files_of(save)]


def describe_machine(setup: Setup) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.split(": ")[1] for line in lines if line.startswith("model name")), "a CPU")
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores of {model}, Linux {platform.release()}, {setup.baseline}"


def files_below(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def drop_from_page_cache(folder: Path) -> None:
    os.sync()
    for path in files_below(folder):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def touch_free_memory(size: int) -> None:
    """A virtual machine's host takes free pages back, and whoever uses them next pays for it."""
    size = min(size, os.sysconf("SC_AVPHYS_PAGES") * mmap.PAGESIZE // 2)
    mmap.mmap(-1, max(size, MIB), flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE).close()


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def make_cold(self) -> None:
        drop_from_page_cache(self.path)

    def empty(self) -> None:
        for path in self.path.iterdir():
            (shutil.rmtree if path.is_dir() else os.unlink)(path)
        os.sync()


class Mount(Folder):
    def __init__(
        self, program: Path, store: Path, path: Path, buffer_mib: int, deltas: bool
    ) -> None:
        super().__init__(path)
        self.program, self.store, self.buffer_mib = program, store, buffer_mib
        self.flags = [] if deltas else ["--no-deltas"]
        self.mount()

    def run(self, *arguments: str | Path) -> str:
        return subprocess.check_output([self.program, *arguments], text=True)

    def ask(self, command: str, *arguments: str | Path) -> Any:
        return json.loads(self.run(command, *arguments, "--json"))

    def mount(self) -> None:
        self.run("mount", self.store, self.path, "--buffer", f"{self.buffer_mib}M", *self.flags)
        self.daemon = Path("/proc", str(self.ask("status", self.path)["pid"]))

    def make_cold(self) -> None:
        self.run("umount", self.path)
        drop_from_page_cache(self.store)
        self.mount()

    def collect(self) -> None:
        """Finish all deltas, and free what they replaced."""
        self.run("sync", self.path)
        self.ask("gc", self.path)

    def store_bytes(self) -> int:
        """The disk space of the closed store, metadata included."""
        self.run("umount", self.path)
        blocks = sum(path.stat().st_blocks for path in files_below(self.store))
        self.mount()
        return blocks * 512

    def peak_mib(self) -> float:
        """The daemon's peak resident memory since it was mounted, buffer included."""
        status = (self.daemon / "status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024

    def disk_writes(self) -> int:
        """The bytes that the daemon has sent towards the disk since it was mounted."""
        return int((self.daemon / "io").read_text().split("\nwrite_bytes:")[1].split()[0])

    def cpu_seconds(self) -> float:
        fields = (self.daemon / "stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def fine_cpu_seconds(self) -> float:
        """Finer than clock ticks, but without the threads that have ended."""
        tasks = (self.daemon / "task").iterdir()
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


@contextmanager
def fresh_folder(setup: Setup) -> Iterator[Folder]:
    path = Path(tempfile.mkdtemp(dir=setup.work))
    try:
        yield Folder(path)
    finally:
        shutil.rmtree(path)
        os.sync()


@contextmanager
def fresh_mount(setup: Setup, buffer_mib: int, deltas: bool = True) -> Iterator[Mount]:
    """An empty store, so that it has seen none of the bytes that it gets."""
    with fresh_folder(setup) as folder:
        (folder.path / "mnt").mkdir()
        mount = Mount(setup.program, folder.path / "store", folder.path / "mnt", buffer_mib, deltas)
        try:
            yield mount
        finally:
            mount.run("umount", mount.path)
