"""How fast `ckptfs tensors` reads, beside `cat` of the same file, and in how much memory."""

import os
import statistics
import subprocess
import time
from pathlib import Path

import torch
from safetensors.torch import save_file

from tools.bench.harness.targets import MIB, Mount, Setup, fresh_mount
from tools.bench.report.tables import print_table

DTYPES = [torch.float32, torch.bfloat16, torch.float16, torch.float8_e4m3fn]
TENSORS = 32
TENSOR_BYTES = 32 * MIB


def seconds_of(mount: Mount, *command: str | Path) -> float:
    mount.make_cold()
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def peak_mib(*command: str | Path) -> float:
    """From /proc, since what a child inherits of this process counts in its rusage."""
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        while child.poll() is None:
            status = Path(f"/proc/{child.pid}/status").read_text()
            peak = int(status.partition("VmHWM:")[2].partition("kB")[0] or peak)
            time.sleep(0.01)
    return peak / 1024


def row_of(setup: Setup, dtype: torch.dtype) -> list[str]:
    with fresh_mount(setup, setup.buffer_mib) as mount:
        path = mount.path / "model.safetensors"
        count = TENSOR_BYTES // dtype.itemsize
        save_file({f"w{i}": torch.randn(count).to(dtype) for i in range(TENSORS)}, path)
        os.sync()
        command = (setup.program, "tensors", path)
        pairs = [
            (seconds_of(mount, "cat", path), seconds_of(mount, *command))
            for _ in range(setup.rounds)
        ]
        start = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        again = time.perf_counter() - start
        gigabytes = path.stat().st_size / 1e9
        return [
            str(dtype).removeprefix("torch."),
            f"{gigabytes / statistics.median(ours for _, ours in pairs):.2f}",
            f"{statistics.median(ours / bare for bare, ours in pairs):.2f}",
            f"{gigabytes / again:.2f}",
            f"{peak_mib(*command):.0f}",
        ]


def run(setup: Setup) -> None:
    print_table(
        "ckptfs tensors on a file of 1 GiB in a mount",
        ["dtype", "GB/s cold", "time over cat's", "GB/s again", "peak MiB"],
        [row_of(setup, dtype) for dtype in DTYPES],
    )
