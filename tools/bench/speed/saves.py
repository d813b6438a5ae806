"""How long real frameworks wait to save and load, here and on other filesystems."""

import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import median

import torch
from safetensors import SafetensorError
from torch.distributed.checkpoint.api import CheckpointException

from tools.bench.harness.targets import (
    Folder,
    Mount,
    Setup,
    fresh_folder,
    fresh_mount,
    touch_free_memory,
)
from tools.bench.peers.filesystems import Opener, available_peers
from tools.bench.report.chart import draw_speeds
from tools.bench.report.tables import compare, in_turns, print_table
from tools.bench.speed.works import WORKS

OURS = "ckptfs"
OTHER_BUILD = "the other build"


@dataclass
class Row:
    seconds: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    cpu_per_gigabyte: list[float] = field(default_factory=list)
    peak_mib: float = 0


@contextmanager
def timed(
    rows: dict[str, Row], target: str, folder: Folder, name: str, size: int
) -> Iterator[None]:
    touch_free_memory(3 * size)
    cpu = folder.cpu_seconds() if isinstance(folder, Mount) else 0
    start = time.perf_counter()
    yield
    rows[name].seconds[target].append(time.perf_counter() - start)
    if isinstance(folder, Mount):
        folder.run("sync", folder.path)
    if isinstance(folder, Mount) and target == OURS:
        rows[name].peak_mib = max(rows[name].peak_mib, folder.peak_mib())
        if size:
            rows[name].cpu_per_gigabyte.append((folder.cpu_seconds() - cpu) / size * 1e9)


def measure(setup: Setup, work: str, rows: dict[str, Row]) -> None:
    trial = WORKS[work](setup)
    buffer_mib = setup.ranks_buffer_mib if work == "ranks" else setup.buffer_mib
    pair: list[tuple[str, Opener]] = [
        (setup.baseline, fresh_folder),
        (OURS, partial(fresh_mount, buffer_mib=buffer_mib)),
    ]
    if setup.other_program:
        other = replace(setup, program=setup.other_program)
        pair.insert(0, (OTHER_BUILD, lambda _: fresh_mount(other, buffer_mib)))
    for target, opener in in_turns(setup.rounds, pair):
        with opener(setup) as folder:
            trial(folder, partial(timed, rows, target, folder))


def measure_peer(setup: Setup, target: str, folder: Folder, rows: dict[str, Row]) -> None:
    """All works on one mount of it, since a server takes long to start."""
    for work in setup.works:
        trial = WORKS[work](setup)
        for _ in range(setup.peer_rounds):
            try:
                trial(folder, partial(timed, rows, target, folder))
            except (OSError, RuntimeError, SafetensorError, CheckpointException) as error:
                print(f"WARNING: {work} fails on {target}: {error}", file=sys.stderr)
            folder.empty()


def ratios_of(row: Row, baseline: str) -> dict[str, float]:
    theirs = row.seconds[baseline]
    in_pairs = {
        target: median(ours / plain for plain, ours in zip(theirs, seconds, strict=True))
        for target, seconds in row.seconds.items()
        if target in (OURS, OTHER_BUILD)
    }
    return in_pairs | {
        target: median(seconds) / median(theirs)
        for target, seconds in row.seconds.items()
        if target not in (baseline, *in_pairs)
    }


def table_row(name: str, row: Row, baseline: str, peers: list[str]) -> list[str]:
    ratios = ratios_of(row, baseline)
    pairs = list(zip(row.seconds[baseline], row.seconds[OURS], strict=True))
    return [
        *compare(name, pairs),
        f"{median(row.cpu_per_gigabyte):.2f}" if row.cpu_per_gigabyte else "",
        f"{row.peak_mib:.0f}",
        *(f"{ratios[peer]:.2f}" if peer in ratios else "fails" for peer in peers),
    ]


def run(setup: Setup) -> None:
    torch.set_num_threads(1)
    rows: dict[str, Row] = defaultdict(Row)
    for work in setup.works:
        print(f"Measuring {work}", file=sys.stderr, flush=True)
        measure(setup, work, rows)
    openers = available_peers() if setup.peer_rounds else {}
    for target, opener in openers.items():
        print(f"Measuring {target}", file=sys.stderr, flush=True)
        try:
            with opener(setup) as folder:
                measure_peer(setup, target, folder, rows)
        except (Exception, SystemExit) as error:  # The others' figures are still wanted.
            print(f"WARNING: {target} stopped working: {error}", file=sys.stderr)
    baseline = setup.baseline
    ratios = {name: ratios_of(row, baseline) for name, row in rows.items()}
    peers = [OTHER_BUILD, *openers] if setup.other_program else list(openers)
    ours = [OURS, "ratio", "range of ratios", "CPU s per GB", "peak MiB"]
    print_table(
        f"Seconds, as medians of {setup.rounds} interleaved pairs",
        ["work", baseline, *ours, *(f"{peer}'s ratio" for peer in peers)],
        [table_row(name, row, baseline, peers) for name, row in rows.items()],
    )
    if setup.charts:
        draw_speeds(ratios, baseline, setup.charts / "speed.svg")
