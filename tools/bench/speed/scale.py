"""Whether memory and mount time follow the number of files or of chunks."""

import os
import random
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from tools.bench.harness.targets import MIB, Mount, Setup, drop_from_page_cache, fresh_mount
from tools.bench.report.tables import print_table

BUFFER_MIB = 64
SMALL, LARGE = 100_000, 1_000_000
GROUP = 1000  # Files in a folder, or chunks in a file.
SAMPLE = 2000
WRITERS = 4

# Bytes between two holes become a chunk, which makes a million of them cheap.
CHUNK_BYTES = 512
STRIDE = 2 * CHUNK_BYTES

Figures = dict[str, float]


def make_files(mount: Mount, groups: int) -> None:
    (mount.path / "0").mkdir()
    for number in range(GROUP):
        (mount.path / f"0/{number}").write_text(str(number))
    for group in range(1, groups):
        mount.run("clone", mount.path / "0", mount.path / str(group))


def reads_file(group: Path, number: int) -> bool:
    return (group / str(number)).read_text() == str(number)


def chunk(group: Path, number: int) -> bytes:
    return f"{group.name}/{number}".encode().ljust(CHUNK_BYTES)


def write_chunks(group: Path) -> None:
    with group.open("wb") as file:
        for number in range(GROUP):
            os.pwrite(file.fileno(), chunk(group, number), number * STRIDE)
        file.truncate(GROUP * STRIDE + MIB)  # Or its last bytes would be inline.


def make_chunks(mount: Mount, groups: int) -> None:
    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(write_chunks, (mount.path / str(number) for number in range(groups))))


def digests_in(pack: Path) -> Iterator[bytes]:
    """From its index, as docs/internals/format.md has it. None of its chunks may be a delta."""
    body = pack.read_bytes()
    end = len(body) - 32
    position = end - int.from_bytes(body[end : end + 8], "big")
    while position < end:
        yield body[position : position + 32]
        for fixed_bytes in (32, 0, 8, 0):  # Before each number: the digest, and the hash.
            position += fixed_bytes
            while body[position] & 0x80:
                position += 1
            position += 1


def count_chunks(mount: Mount) -> int:
    mount.run("umount", mount.path)
    count = len({digest for pack in mount.store.glob("packs/*") for digest in digests_in(pack)})
    mount.mount()
    return count


def reads_chunk(group: Path, number: int) -> bool:
    with group.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_RANDOM)
        return os.pread(file.fileno(), CHUNK_BYTES, number * STRIDE) == chunk(group, number)


@dataclass(frozen=True)
class Kind:
    name: str
    make: Callable[[Mount, int], None]
    reads: Callable[[Path, int], bool]


def measure_mounts(mount: Mount, rounds: int) -> Figures:
    samples = []
    for _ in range(rounds):
        mount.run("umount", mount.path)
        drop_from_page_cache(mount.store)
        start = time.perf_counter()
        mount.mount()
        seconds, cpu_seconds = time.perf_counter() - start, mount.cpu_seconds()
        time.sleep(1)  # For whatever it does in the background at first.
        samples.append((seconds, cpu_seconds, mount.cpu_seconds(), mount.peak_mib()))
    names = (
        "seconds for a cold mount",
        "CPU seconds for it",
        "CPU seconds, a second later",
        "peak MiB by then",
    )
    return dict(zip(names, map(median, zip(*samples, strict=True)), strict=True))


def measure_reads(mount: Mount, kind: Kind, groups: int) -> Figures:
    before, choose = mount.cpu_seconds(), random.Random(0).randrange
    for _ in range(SAMPLE):
        if not kind.reads(mount.path / str(choose(groups)), choose(GROUP)):
            raise SystemExit(f"one of the {kind.name} did not come back as it was written")
    figures = {
        f"CPU seconds for {SAMPLE:,} random reads": mount.cpu_seconds() - before,
        "peak MiB after those": mount.peak_mib(),
    }
    mount.run("check", mount.path)
    return figures | {"peak MiB after check": mount.peak_mib()}


def measure(setup: Setup, kind: Kind, count: int) -> Figures:
    # Numbered files pass for a series of saves, whose pairing would run all through the measuring.
    with fresh_mount(setup, BUFFER_MIB, deltas=False) as mount:
        kind.make(mount, count // GROUP)
        mount.run("snapshot", "create", mount.path, "all")
        figures = {"peak MiB while filling": mount.peak_mib()}
        figures |= measure_mounts(mount, setup.rounds)
        figures |= measure_reads(mount, kind, count // GROUP)
        return figures | {"thousands of chunks stored": count_chunks(mount) / 1000}


def measure_sparse(setup: Setup, size: int) -> Figures:
    with fresh_mount(setup, BUFFER_MIB) as mount:
        before = mount.cpu_seconds()
        with (mount.path / "sparse").open("wb") as file:
            for offset in (0, size - MIB):
                os.pwrite(file.fileno(), os.urandom(MIB), offset)
        mount.run("snapshot", "create", mount.path, "kept")
        mount.run("clone", mount.path / "sparse", mount.path / "copy")
        mount.run("du", mount.path)
        mount.run("check", mount.path, "--read-data")
        return {
            "CPU seconds": mount.cpu_seconds() - before,
            "peak MiB": mount.peak_mib(),
            "MiB of packs": sum(pack.stat().st_size for pack in mount.store.glob("packs/*")) / MIB,
        }


def print_ratios(title: str, header: list[str], small: Figures, large: Figures) -> None:
    def row(name: str) -> list[str]:
        ratio = f"{large[name] / small[name]:.2f}" if small[name] else ""
        return [name, f"{small[name]:.4g}", f"{large[name]:.4g}", ratio]

    print_table(title, ["the daemon's", *header, "ratio"], [row(name) for name in small])


def run(setup: Setup) -> None:
    for kind in (Kind("files", make_files, reads_file), Kind("chunks", make_chunks, reads_chunk)):
        print_ratios(
            f"A store of many {kind.name}; memory is less the buffer",
            [f"{count:,} {kind.name}" for count in (SMALL, LARGE)],
            *(measure(setup, kind, count) for count in (SMALL, LARGE)),
        )
    print_ratios(
        "A sparse file: a MiB written at each end, then snapshot, clone, du and check",
        ["10 GiB", "10 TiB"],
        *(measure_sparse(setup, size) for size in (10 << 30, 10 << 40)),
    )
