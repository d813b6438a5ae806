"""A job that saves new bytes several times, and prints how long that took as JSON.

saving_job.py FOLDER SAVES MIB PAUSE_SECONDS returns|fsynced
"""

import json
import sys
import time
from pathlib import Path

import torch

from tools.bench.harness.targets import MIB, touch_free_memory
from tools.bench.harness.writers import make_durable

LAYER_MIB = 4


def name_of(number: int) -> str:
    return f"step-{number}.pt"


def make_states(count: int, mib: int) -> list[dict[str, torch.Tensor]]:
    """Each is the same weights times a factor of its own, so that no chunk repeats."""
    layers = [torch.randn(LAYER_MIB * MIB // 4) * 0.02 for _ in range(max(1, mib // LAYER_MIB))]
    return [
        {f"layers.{at}.weight": layer * (1 + number / 1000) for at, layer in enumerate(layers)}
        for number in range(count)
    ]


def train(seconds: float) -> None:
    """It keeps one core busy, as a loop that feeds an accelerator does."""
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        pass


def main() -> None:
    folder, count, mib = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    pause, durable = float(sys.argv[4]), sys.argv[5] == "fsynced"
    torch.set_num_threads(1)
    states = make_states(count, mib)
    touch_free_memory(3 * count * mib * MIB)
    seconds = 0.0
    for number, state in enumerate(states):
        if number and pause:
            train(pause)
            touch_free_memory(3 * mib * MIB)
        path = folder / name_of(number)
        start = time.perf_counter()
        torch.save(state, path)
        if durable:
            make_durable(path)
        seconds += time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "ended": time.monotonic()}))


if __name__ == "__main__":
    main()
