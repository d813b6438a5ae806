"""One file far larger than the buffer."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tools.bench.harness.targets import MIB, Setup, fresh_folder, fresh_mount
from tools.bench.report.tables import print_table

BUFFER_MIB = 256
BLOCK_MIB = 32


def blocks(gibibytes: int) -> Iterator[NDArray[np.uint32]]:
    """Weights that are changed every 4 KiB from block to block, so that no chunk repeats."""
    weights = np.random.default_rng(0).standard_normal(BLOCK_MIB * MIB // 4, np.float32)
    weights *= 0.02
    words = weights.view(np.uint32)
    for _ in range(gibibytes * 1024 // BLOCK_MIB):
        words[::1024] += 1
        yield words


def time_write(path: Path, gibibytes: int) -> float:
    start = time.perf_counter()
    with path.open("wb") as file:
        for block in blocks(gibibytes):
            file.write(block.data)
        file.flush()
        os.fsync(file.fileno())
    return time.perf_counter() - start


def time_read(path: Path, gibibytes: int) -> float:
    start = time.perf_counter()
    found = np.empty(BLOCK_MIB * MIB // 4, np.uint32)
    with path.open("rb") as file:
        for block in blocks(gibibytes):
            if file.readinto(found.data) != block.nbytes or not np.array_equal(found, block):
                raise SystemExit(f"{path} did not come back as it was written")
    return time.perf_counter() - start


def run(setup: Setup) -> None:
    size = setup.stream_gib
    with fresh_folder(setup) as folder:
        write = time_write(folder.path / "huge", size)
        folder.make_cold()
        read = time_read(folder.path / "huge", size)
    with fresh_mount(setup, BUFFER_MIB) as mount:
        our_write = time_write(mount.path / "huge", size)
        write_peak = mount.peak_mib()
        mount.make_cold()
        our_read = time_read(mount.path / "huge", size)
        read_peak = mount.peak_mib()
    results = [
        ("write and fsync", write, our_write, write_peak),
        ("cold read and compare", read, our_read, read_peak),
    ]
    print_table(
        f"A file of {size} GiB through a buffer of {BUFFER_MIB} MiB, in seconds, once",
        ["work", setup.baseline, "ckptfs", "ratio", "peak MiB"],
        [
            [name, f"{theirs:.1f}", f"{ours:.1f}", f"{ours / theirs:.2f}", f"{peak:.0f}"]
            for name, theirs, ours, peak in results
        ],
    )
