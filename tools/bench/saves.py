"""How long real frameworks wait to save and load."""

import os
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from report import compare, print_table
from safetensors.torch import load_file, save_file
from targets import Folder, Setup, fresh_folder, fresh_mount


@dataclass(frozen=True)
class Writer:
    name: str
    workload: str
    save: Callable[[Any, Path], None]
    load: Callable[[Path], Any]


def load_safetensors(path: Path) -> dict[str, torch.Tensor]:
    # The copy makes it read every byte, which mapping alone would not.
    return {name: tensor.clone() for name, tensor in load_file(path).items()}


WRITERS = [
    Writer("torch, fp32", "pretrain", torch.save, torch.load),
    Writer("safetensors, bf16", "finetune", save_file, load_safetensors),
]


def fsync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    os.fsync(descriptor)
    os.close(descriptor)


def time_saves(writer: Writer, states: list[Any], folder: Folder, durable: bool) -> float:
    start = time.perf_counter()
    for number, state in enumerate(states):
        writer.save(state, folder.path / f"checkpoint-{number}")
        if durable:
            fsync(folder.path / f"checkpoint-{number}")
            fsync(folder.path)
    return time.perf_counter() - start


def time_loads(writer: Writer, folder: Folder) -> float:
    start = time.perf_counter()
    for path in sorted(folder.path.iterdir()):
        writer.load(path)
    return time.perf_counter() - start


def run(setup: Setup) -> None:
    torch.set_num_threads(1)
    pairs: dict[str, list[tuple[float, float]]] = defaultdict(list)
    costs = []
    for writer in WRITERS:
        states = [writer.load(path) for path in setup.checkpoints(writer.workload)]
        gigabytes = sum(path.stat().st_size for path in setup.checkpoints(writer.workload)) / 1e9
        peak = save_cpu = load_cpu = 0.0
        for _ in range(setup.rounds):
            with fresh_folder(setup) as folder:
                stall = time_saves(writer, states, folder, durable=False)
            with fresh_mount(setup, setup.buffer_mib) as mount:
                our_stall = time_saves(writer, states, mount, durable=False)
                mount.run("sync", mount.path)
                peak = max(peak, mount.peak_mib_over_buffer())
            with fresh_folder(setup) as folder:
                durable = time_saves(writer, states, folder, durable=True)
                folder.make_cold()
                load = time_loads(writer, folder)
            with fresh_mount(setup, setup.buffer_mib) as mount:
                mounting_cpu = mount.cpu_seconds()
                our_durable = time_saves(writer, states, mount, durable=True)
                save_cpu += mount.cpu_seconds() - mounting_cpu
                mount.make_cold()
                mounting_cpu = mount.cpu_seconds()
                our_load = time_loads(writer, mount)
                load_cpu += mount.cpu_seconds() - mounting_cpu
                peak = max(peak, mount.peak_mib_over_buffer())
            pairs[f"{writer.name}: saves return"].append((stall, our_stall))
            pairs[f"{writer.name}: each fsynced"].append((durable, our_durable))
            pairs[f"{writer.name}: cold load"].append((load, our_load))
        per_gigabyte = [f"{cpu / setup.rounds / gigabytes:.2f}" for cpu in (save_cpu, load_cpu)]
        costs.append([writer.name, f"{gigabytes:.2f}", *per_gigabyte, f"{peak:.0f}"])

    print_table(
        f"Seconds, as medians of {setup.rounds} interleaved pairs",
        ["work", setup.baseline, "ckptfs", "ratio", "range of ratios"],
        [compare(name, times) for name, times in pairs.items()],
    )
    print_table(
        f"The daemon's costs, with a buffer of {setup.buffer_mib} MiB",
        ["work", "GB", "CPU s per GB saved", "CPU s per GB loaded", "peak MiB over the buffer"],
        costs,
    )
