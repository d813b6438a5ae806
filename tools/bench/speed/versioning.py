"""What versions and snapshots cost."""

import ctypes
import os
import random
import time
from statistics import median

from tools.bench.harness.targets import MIB, Mount, Setup, fresh_mount
from tools.bench.harness.writers import TORCH
from tools.bench.report.tables import compare, print_table

BUFFER_MIB = 256
SAMPLES = 9
LIBC = ctypes.CDLL(None)


def seconds_for(mount: Mount, *arguments: str) -> float:
    """The whole command, from the start of its process until its change is durable."""
    mount.run("sync", mount.path)
    start = time.perf_counter()
    mount.run(*arguments)
    return time.perf_counter() - start


def share(source: int, target: int, size: int) -> None:
    """A Python that was built for old systems has no os.copy_file_range."""
    start = ctypes.byref(ctypes.c_int64(0))
    assert LIBC.copy_file_range(source, start, target, None, ctypes.c_size_t(size), 0) == size


def measure_copies(setup: Setup, name: str, size: int) -> list[str]:
    snapshots, clones = [], []
    with fresh_mount(setup, BUFFER_MIB) as mount:
        source = mount.path / "source"
        source.write_bytes(os.urandom(size))
        for sample in range(setup.rounds):
            folder = mount.path / f"folder-{sample}"
            folder.mkdir()
            with source.open("rb") as original:
                for number in range(1000):
                    with (folder / str(number)).open("wb") as copy:
                        share(original.fileno(), copy.fileno(), size)
            snapshots.append(seconds_for(mount, "snapshot", "create", str(folder), "kept"))
            clones.append(seconds_for(mount, "clone", str(folder), f"{folder}-clone"))
    return [name, *(f"{median(times) * 1000:.0f}" for times in (snapshots, clones))]


def wait_for_version_after(mount: Mount, number: str) -> str:
    link = mount.path / ".ckptfs/versions/latest"
    time.sleep(2.5)  # Each look costs the daemon too.
    while os.readlink(link) == number:
        time.sleep(0.5)
    time.sleep(1.5)  # For the collection that follows.
    return os.readlink(link)


def measure_one_change(setup: Setup, folders: int) -> float:
    with fresh_mount(setup, BUFFER_MIB) as mount:
        (mount.path / "0").mkdir()
        for number in range(1000):
            (mount.path / f"0/{number}").write_text(str(number))
        for folder in range(1, folders):
            mount.run("clone", mount.path / "0", mount.path / str(folder))
        mount.make_cold()
        newest = os.readlink(mount.path / ".ckptfs/versions/latest")
        costs = []
        choose = random.Random(0).randrange
        for sample in range(SAMPLES):
            before = mount.fine_cpu_seconds()
            (mount.path / f"{choose(folders)}/{choose(1000)}").write_text(f"change {sample}")
            newest = wait_for_version_after(mount, newest)
            costs.append(mount.fine_cpu_seconds() - before)
    return median(costs)


def measure_stall(setup: Setup) -> list[str]:
    """Overwrites, since those are what a version has to be cut for."""
    states = TORCH.states(setup)

    def stall(*policy: str) -> float:
        with fresh_mount(setup, setup.buffer_mib) as mount:
            mount.ask("policy", mount.path, *policy)
            start = time.perf_counter()
            for state in states:
                TORCH.save(state, mount.path / "last.pt")
            return time.perf_counter() - start

    pairs = [(stall("--max-age", "0"), stall()) for _ in range(2 * setup.rounds + 1)]
    return compare(f"{TORCH.name}: saves return", pairs)


def run(setup: Setup) -> None:
    print_table(
        "Milliseconds for a directory of 1,000 new files",
        ["size of each", "snapshot", "clone"],
        [measure_copies(setup, "1 KiB", 1024), measure_copies(setup, "256 MiB", 256 * MIB)],
    )
    small, large = measure_one_change(setup, 1), measure_one_change(setup, 1000)
    print_table(
        "CPU milliseconds to version one changed file, in folders of 1,000",
        ["1,000 files", "1,000,000 files", "ratio"],
        [[f"{small * 1000:.2f}", f"{large * 1000:.2f}", f"{large / small:.2f}"]],
    )
    print_table(
        "Seconds of stall, with a policy that keeps no versions and with the default",
        ["work", "none", "default", "ratio", "range of ratios"],
        [measure_stall(setup)],
    )
