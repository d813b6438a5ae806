"""What deltas cost a cold load, of the newest checkpoint and of the oldest of a full chain."""

import math
import time
from itertools import cycle, islice, permutations
from pathlib import Path

import torch

from tools.bench.harness.copying import copy_save, verify_save
from tools.bench.harness.targets import Mount, Setup, fresh_mount
from tools.bench.harness.writers import SAFETENSORS, TORCH, Writer
from tools.bench.report.tables import compare, print_table

BUFFER_MIB = 256


def time_cold_load(writer: Writer, mount: Mount, save: Path) -> float:
    (original,) = save.iterdir()
    mount.make_cold()
    start = time.perf_counter()
    writer.load(mount.path / save.name / original.name)
    return time.perf_counter() - start


def measure(setup: Setup, writer: Writer, pairs: int) -> tuple[list[str], list[str]]:
    saves = setup.corpus.saves(writer.workload) + setup.corpus.saves(f"{writer.workload}-ninth")
    writer.load(next(saves[0].iterdir()))  # So that no timed load pays for imports.
    with (
        fresh_mount(setup, BUFFER_MIB, deltas=False) as plain,
        fresh_mount(setup, BUFFER_MIB) as chained,
    ):
        for mount in (plain, chained):
            for save in saves:
                copy_save(save, mount.path)
                mount.collect()
        loads = [(plain, saves[-1]), (chained, saves[-1]), (chained, saves[0])]
        rounds = []
        # Every order in turn, so that no load is favoured by its place.
        for order in islice(cycle(permutations(loads)), pairs):
            seconds = {load: time_cold_load(writer, *load) for load in order}
            rounds.append([seconds[load] for load in loads])
        for mount, save in loads:
            verify_save(save, mount.path)
    return (
        compare(writer.name, [(without, newest) for without, newest, _ in rounds]),
        compare(writer.name, [(newest, oldest) for _, newest, oldest in rounds]),
    )


def run(setup: Setup) -> None:
    torch.set_num_threads(1)
    # One load is short and noisy, and there are six orders.
    pairs = 6 * math.ceil(setup.rounds / 2)
    results = [measure(setup, writer, pairs) for writer in (TORCH, SAFETENSORS)]
    print_table(
        f"Seconds for a cold load of the newest of nine saves, as medians of {pairs} pairs",
        ["file", "no deltas", "deltas", "ratio", "range of ratios"],
        [newest for newest, _ in results],
    )
    print_table(
        f"Seconds for a cold load at either end of that chain, as medians of {pairs} pairs",
        ["file", "newest", "oldest", "ratio", "range of ratios"],
        [oldest for _, oldest in results],
    )
