"""How much the store grows, metadata included."""

import filecmp
import random
from pathlib import Path

from report import print_table
from targets import MIB, Mount, Setup, fresh_mount

WORKLOADS = ["pretrain", "finetune", "frozen", "embedding"]
BUFFER_MIB = 256


def verify(mount: Mount, original: Path, name: str) -> None:
    if not filecmp.cmp(original, mount.path / name, shallow=False):
        raise SystemExit(f"{original} did not come back as it was written")


def measure_workload(setup: Setup, workload: str) -> list[str]:
    originals = {path.parent.name: path for path in setup.checkpoints(workload)}
    written = sum(path.stat().st_size for path in originals.values())
    with fresh_mount(setup, BUFFER_MIB) as mount:
        empty = mount.store_bytes()
        for name, path in originals.items():
            (mount.path / name).write_bytes(path.read_bytes())
        growth = mount.store_bytes() - empty
        for name, path in originals.items():
            verify(mount, path, name)
    return [workload, f"{written / MIB:.1f}", f"{growth / MIB:.1f}", f"{growth / written:.1%}"]


def measure_shifts(setup: Setup, name: str, original: bytes) -> list[str]:
    with fresh_mount(setup, BUFFER_MIB) as mount:
        (mount.path / "original").write_bytes(original)
        sizes = [mount.store_bytes()]
        for shift in (1, 2, 3, 5, 7):
            (mount.path / f"shifted-{shift}").write_bytes(b"s" * shift + original)
            sizes.append(mount.store_bytes())
    largest = max(sizes[copy + 1] - sizes[copy] for copy in range(5))
    return [name, f"{len(original) / MIB:.1f}", f"{largest / len(original):.2%}"]


def run(setup: Setup) -> None:
    print_table(
        "Growth of the store",
        ["workload", "MiB written", "MiB stored", "share"],
        [measure_workload(setup, workload) for workload in WORKLOADS],
    )
    originals = {
        "random bytes": random.Random(0).randbytes(64 * MIB),
        "torch.save": setup.checkpoints("pretrain")[0].read_bytes(),
        "safetensors": setup.checkpoints("finetune")[0].read_bytes(),
    }
    print_table(
        "Five copies of a file, each shifted by 1 to 7 bytes",
        ["file", "MiB", "most that a copy added"],
        [measure_shifts(setup, name, original) for name, original in originals.items()],
    )
