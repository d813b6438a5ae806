"""What the daemon costs a job that wants every core, and what it gets done beside one."""

import multiprocessing
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.sharedctypes import Synchronized
from typing import Any

import torch
from report import compare, print_table, seconds
from targets import Folder, Setup, fresh_folder, fresh_mount
from writers import TORCH, make_durable, save_all

SAVE_INTERVAL = 30
SAVES = 4
IDLE_SECONDS = 30
FORK = multiprocessing.get_context("fork")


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


def seconds_per_step(states: list[Any], folder: Folder) -> float:
    """No step is done during a save, and the last save is followed by a whole interval."""
    steps, start = 0, time.perf_counter()
    for number, state in enumerate(states[:SAVES]):
        torch.save(state, folder.path / f"checkpoint-{number}")
        with busy_cores() as done:
            time.sleep(SAVE_INTERVAL)
            steps += done.get_obj().value
    return (time.perf_counter() - start) / steps


def measure_loop(setup: Setup, states: list[Any]) -> list[str]:
    pairs = []
    for _ in range(setup.rounds):
        with fresh_folder(setup) as folder:
            plain = seconds_per_step(states, folder)
        with fresh_mount(setup, setup.buffer_mib) as mount:
            pairs.append((1000 * plain, 1000 * seconds_per_step(states, mount)))
    return compare(
        f"1,000 steps, with a save every {SAVE_INTERVAL} s: over {setup.baseline}", pairs
    )


def time_drain(setup: Setup, states: list[Any]) -> float:
    with fresh_mount(setup, setup.buffer_mib) as mount:
        return seconds(save_all, torch.save, states, mount.path, False) + seconds(
            make_durable, mount.path / f"checkpoint-{len(states) - 1}"
        )


def measure_busy_drain(setup: Setup, states: list[Any]) -> list[str]:
    pairs = []
    for _ in range(setup.rounds):
        quiet = time_drain(setup, states)
        with busy_cores():
            pairs.append((quiet, time_drain(setup, states)))
    return compare("saves until durable, with every core busy: over none", pairs)


def measure_one_core(setup: Setup, states: list[Any]) -> list[str]:
    cores = os.sched_getaffinity(0)
    pairs = []
    for _ in range(setup.rounds):
        times = []
        for count in (2, 1):
            os.sched_setaffinity(0, sorted(cores)[:count])  # The daemon inherits it.
            times.append(time_drain(setup, states))
        pairs.append((times[0], times[1]))
    os.sched_setaffinity(0, cores)
    return compare("saves until durable, on one core: over two", pairs)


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
            measure(setup, states)
            for measure in (measure_loop, measure_busy_drain, measure_one_core)
        ],
    )
    milliseconds = 1000 * idle_cpu_seconds(setup, states)
    print(f"\nAn idle daemon used {milliseconds:.1f} ms of CPU in {IDLE_SECONDS} s")
