"""What the daemon costs a job that wants every core, and what it gets done beside one."""

import multiprocessing
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from multiprocessing.sharedctypes import Synchronized
from typing import Any

import torch

from tools.bench.harness.targets import (
    MIB,
    Folder,
    Mount,
    Setup,
    fresh_folder,
    fresh_mount,
    touch_free_memory,
)
from tools.bench.harness.writers import TORCH, load_safetensors, make_durable, save_all
from tools.bench.report.tables import compare, in_turns, print_table, seconds
from tools.bench.speed.works import size_of

SAVE_INTERVAL = 30
SAVES = 4
IDLE_SECONDS = 30
FORK = multiprocessing.get_context("fork")


def interleaved(
    setup: Setup, baseline: Callable[[], float], other: Callable[[], float]
) -> list[tuple[float, float]]:
    times: dict[Callable[[], float], list[float]] = {baseline: [], other: []}
    for work in in_turns(setup.rounds, [baseline, other]):
        times[work].append(work())
    return list(zip(times[baseline], times[other], strict=True))


def step(weights: torch.Tensor) -> None:
    torch.mm(weights, weights)


def compute(steps: "Synchronized[int]") -> None:
    weights = torch.rand(768, 768)
    while True:
        step(weights)
        with steps.get_lock():
            steps.value += 1


@contextmanager
def busy_cores() -> Iterator["Synchronized[int]"]:
    """Yields the count of steps that they have done."""
    steps = FORK.Value("q", 0)
    workers = [FORK.Process(target=compute, args=(steps,)) for _ in os.sched_getaffinity(0)]
    for worker in workers:
        worker.start()
    try:
        yield steps
    finally:
        for worker in workers:
            worker.kill()
            worker.join()


def trainer_states(setup: Setup) -> list[Any]:
    """A real model's weights and optimizer, about 1 GB for each save."""
    return [
        {
            "model": load_safetensors(save / "model.safetensors"),
            "optimizer": torch.load(save / "optimizer.pt"),
        }
        for save in setup.corpus.saves("distilgpt2-full")[:SAVES]
    ]


def cpu_seconds_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def seconds_per_step(states: list[Any], folder: Folder) -> float:
    """No step is done during a save, and the last save is followed by a whole interval."""
    steps, stalled, cpu, start = 0, 0.0, cpu_seconds_of_children(), time.perf_counter()
    for number, state in enumerate(states):
        stalled += seconds(torch.save, state, folder.path / f"checkpoint-{number}")
        with busy_cores() as done:
            time.sleep(SAVE_INTERVAL)
            steps += done.get_obj().value
    elapsed = time.perf_counter() - start
    # Unlike the count of steps, this does not drift with a shared host's speed.
    share = (cpu_seconds_of_children() - cpu) / elapsed / len(os.sched_getaffinity(0))
    where = "a mount" if isinstance(folder, Mount) else "the disk"
    print(f"On {where}, saves took {stalled:.2f} s and steps had {share:.1%} of the cores' time")
    return elapsed / steps


def mib_saved_by_deltas(mount: Mount) -> int:
    return int(mount.ask("status", mount.path)["delta_saved_bytes"]) // MIB


def wait_for_deltas(mount: Mount) -> None:
    while mount.ask("status", mount.path)["files_awaiting_deltas"]:
        time.sleep(0.5)


def measure_loop(setup: Setup, states: list[Any]) -> list[str]:
    def on_the_disk() -> float:
        with fresh_folder(setup) as folder:
            return 1000 * seconds_per_step(states, folder)

    def on_a_mount() -> float:
        with fresh_mount(setup, setup.buffer_mib) as mount:
            cpu = mount.cpu_seconds()
            thousand_steps = 1000 * seconds_per_step(states, mount)
            cpu, during = mount.cpu_seconds() - cpu, mib_saved_by_deltas(mount)
            catching_up = seconds(wait_for_deltas, mount)
            print(
                f"In the loop the daemon used {cpu:.2f} s of CPU, and deltas saved {during} MiB;"
                f" {catching_up:.1f} idle seconds later, all {mib_saved_by_deltas(mount)} MiB",
                flush=True,
            )
            return thousand_steps

    name = f"1,000 steps, with a save every {SAVE_INTERVAL} s: over {setup.baseline}"
    return compare(name, interleaved(setup, on_the_disk, on_a_mount))


def time_drain(setup: Setup, states: list[Any]) -> float:
    with fresh_mount(setup, setup.buffer_mib) as mount:
        return seconds(save_all, torch.save, states, mount.path, False) + seconds(
            make_durable, mount.path / f"checkpoint-{len(states) - 1}"
        )


def time_cold_load(setup: Setup, states: list[Any]) -> float:
    with fresh_mount(setup, setup.buffer_mib) as mount:
        torch.save(states, mount.path / "model.pt")
        mount.make_cold()
        touch_free_memory(3 * size_of(states))
        return seconds(torch.load, mount.path / "model.pt")


def measure_busy_drain(setup: Setup, states: list[Any]) -> list[str]:
    def beside_a_job() -> float:
        with busy_cores():
            return time_drain(setup, states)

    pairs = interleaved(setup, partial(time_drain, setup, states), beside_a_job)
    return compare("saves until durable, with every core busy: over none", pairs)


def on_cores(count: int, work: Callable[[], float]) -> float:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:count])  # The daemon inherits it.
    try:
        return work()
    finally:
        os.sched_setaffinity(0, cores)


def measure_one_core(setup: Setup, name: str, work: Callable[[], float]) -> list[str]:
    pairs = interleaved(setup, partial(on_cores, 2, work), partial(on_cores, 1, work))
    return compare(f"{name}, on one core: over two", pairs)


def idle_cpu_seconds(setup: Setup, states: list[Any]) -> float:
    with fresh_mount(setup, setup.buffer_mib) as mount:
        save_all(torch.save, states[:2], mount.path, durable=True)
        mount.collect()
        time.sleep(10)
        before = mount.fine_cpu_seconds()
        time.sleep(IDLE_SECONDS)
        return mount.fine_cpu_seconds() - before


def run(setup: Setup) -> None:
    torch.set_num_threads(1)
    states = TORCH.states(setup)
    print_table(
        f"Seconds, as medians of {setup.rounds} interleaved pairs",
        ["work", "baseline", "seconds", "ratio", "range of ratios"],
        [
            measure_loop(setup, trainer_states(setup)),
            measure_busy_drain(setup, states),
            measure_one_core(setup, "saves until durable", partial(time_drain, setup, states)),
            measure_one_core(setup, "cold torch.load", partial(time_cold_load, setup, states)),
        ],
    )
    milliseconds = 1000 * idle_cpu_seconds(setup, states)
    print(f"\nAn idle daemon used {milliseconds:.1f} ms of CPU in {IDLE_SECONDS} s")
