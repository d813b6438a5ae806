"""What is timed on each filesystem. A work prepares its data once, and gives a trial to repeat."""

import math
import mmap
import multiprocessing
import os
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch.distributed.checkpoint.state_dict_loader import load as dcp_load
from torch.distributed.checkpoint.state_dict_saver import save as dcp_save

from tools.bench.harness import aio
from tools.bench.harness.targets import MIB, Folder, Setup
from tools.bench.harness.writers import (
    SAFETENSORS,
    TORCH,
    Save,
    save_all,
    save_as_lightning,
    tensors_of,
)

RANKS = 8
SMALL_FILES = 10_000

# Times its block under a name. The number is how many bytes the block moves.
Timer = Callable[[str, int], AbstractContextManager[None]]
Trial = Callable[[Folder, Timer], None]


def size_of(state: Any) -> int:
    return sum(tensor.nbytes for tensor in tensors_of(state).values())


def saves(name: str, save: Save, bf16: bool, durable: bool, setup: Setup) -> Trial:
    states = (SAFETENSORS if bf16 else TORCH).states(setup)
    if save is save_file:
        states = [tensors_of(state) for state in states]

    def trial(folder: Folder, timed: Timer) -> None:
        with timed(name, size_of(states)):
            save_all(save, states, folder.path, durable)

    return trial


def ranks(setup: Setup) -> Trial:
    """Each shard is one state times a factor of its own, so that no chunk repeats."""
    tensors = tensors_of(TORCH.states(setup)[-1])
    count = math.ceil(10 * setup.ranks_buffer_mib * MIB / RANKS / size_of(tensors))
    factors = 1 + torch.arange(RANKS * count).reshape(RANKS, count) / 1000
    fork = multiprocessing.get_context("fork")

    def trial(folder: Folder, timed: Timer) -> None:
        ready, start = fork.Barrier(RANKS + 1), fork.Barrier(RANKS + 1)

        def work(rank: int) -> None:
            # Made here, as a real rank's are. The kernel copies a page that is shared with the
            # parent before it lends it to a direct write.
            shards = [{name: t * factor for name, t in tensors.items()} for factor in factors[rank]]
            ready.wait()
            start.wait()
            (folder.path / f"rank-{rank}").mkdir()
            save_all(torch.save, shards, folder.path / f"rank-{rank}", durable=True)

        processes = [fork.Process(target=work, args=(rank,)) for rank in range(RANKS)]
        for process in processes:
            process.start()
        ready.wait()
        with timed(f"{RANKS} ranks, fsynced", RANKS * count * size_of(tensors)):
            start.wait()
            for process in processes:
                process.join()
            if any(process.exitcode for process in processes):
                raise OSError("a rank could not save")

    return trial


def in_aligned_memory(path: Path) -> memoryview:
    contents = mmap.mmap(-1, path.stat().st_size)
    with path.open("rb") as file:
        file.readinto(contents)
    return memoryview(contents)


def direct(setup: Setup) -> Trial:
    files = [in_aligned_memory(path) for path in setup.checkpoints(TORCH.workload)]

    def trial(folder: Folder, timed: Timer) -> None:
        with timed("O_DIRECT and libaio, fsynced", sum(map(len, files))):
            save_all(aio.write_file, files, folder.path, durable=True)

    return trial


def torch_loads(setup: Setup) -> Trial:
    state = TORCH.states(setup)

    def trial(folder: Folder, timed: Timer) -> None:
        torch.save(state, folder.path / "model.pt")
        folder.make_cold()
        for name in ("cold torch.load", "torch.load again"):
            with timed(name, size_of(state)):
                torch.load(folder.path / "model.pt")

    return trial


def mapped_load(setup: Setup) -> Trial:
    tensors = tensors_of(TORCH.states(setup))

    def trial(folder: Folder, timed: Timer) -> None:
        save_file(tensors, folder.path / "model.safetensors")
        folder.make_cold()
        with (
            timed("cold mmap from 4 threads", size_of(tensors)),
            safe_open(folder.path / "model.safetensors", "pt") as file,
            ThreadPoolExecutor(4) as threads,
        ):
            list(threads.map(lambda name: tensors[name].copy_(file.get_tensor(name)), tensors))

    return trial


def dcp(setup: Setup) -> Trial:
    tensors = tensors_of(TORCH.states(setup))
    warnings.filterwarnings("ignore", "torch.distributed is disabled")

    def trial(folder: Folder, timed: Timer) -> None:
        dcp_save(tensors, checkpoint_id=folder.path / "step", no_dist=True)
        folder.make_cold()
        with timed("cold DCP load", size_of(tensors)):
            dcp_load(tensors, checkpoint_id=folder.path / "step", no_dist=True)

    return trial


def small_files(_: Setup) -> Trial:
    contents = [os.urandom(1024) for _ in range(SMALL_FILES)]

    def trial(folder: Folder, timed: Timer) -> None:
        paths = [folder.path / str(number) for number in range(SMALL_FILES)]
        with timed(f"{SMALL_FILES:,} small files", 0):
            for path, content in zip(paths, contents, strict=True):
                path.write_bytes(content)
            for path in paths:
                path.stat()
            for path in paths:
                path.unlink()

    return trial


SAVERS: dict[str, tuple[str, Save]] = {
    "torch": ("torch.save", torch.save),
    "safetensors": ("safetensors", save_file),
    "lightning": ("Lightning", save_as_lightning),
}
# What each is called, whether it saves bf16, and whether it syncs.
MANNERS = {
    "": ("returns", False, False),
    "-fp32": ("fsynced, fp32", False, True),
    "-bf16": ("fsynced, bf16", True, True),
}
WORKS: dict[str, Callable[[Setup], Trial]] = {
    saver + suffix: partial(saves, f"{title} {manner}", save, bf16, durable)
    for suffix, (manner, bf16, durable) in MANNERS.items()
    for saver, (title, save) in SAVERS.items()
} | {
    "ranks": ranks,
    "direct": direct,
    "load": torch_loads,
    "mmap": mapped_load,
    "dcp": dcp,
    "small": small_files,
}
