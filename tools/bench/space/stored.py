"""How much the store grows, metadata included."""

import random

from tools.bench.corpus.workloads import REFERENCE
from tools.bench.harness.targets import MIB, Setup, fresh_mount
from tools.bench.report.tables import print_table
from tools.bench.space.growth import BUFFER_MIB, Mode, measure

STEPS = ["holes", "deduplication", "compression", "deltas"]


def growth_row(setup: Setup, workload: str) -> list[str]:
    growth = measure(setup, workload, Mode.GC_AT_END)
    return [
        workload,
        f"{growth.written / MIB:.1f}",
        f"{growth.stored / MIB:.1f}",
        f"{growth.share:.1%}",
        f"{measure(setup, workload, Mode.NO_DELTAS).share:.1%}",
        *(f"{growth.saved[step] / growth.written:.1%}" for step in STEPS),
    ]


def disk_writes_row(setup: Setup, workload: str) -> list[str]:
    runs = {mode: measure(setup, workload, mode) for mode in Mode}
    return [
        workload,
        *(f"{growth.disk_writes / growth.written:.2f}" for growth in runs.values()),
        f"{runs[Mode.GC_AFTER_EACH].share:.1%}",
    ]


def frameworks_row(setup: Setup, workload: str) -> list[str]:
    by_torch = "finetune-torch" if workload == "finetune" else workload  # It is safetensors.
    names = [by_torch, f"{workload}-dcp", f"{workload}-tensorflow"]
    shares = [measure(setup, name, Mode.GC_AT_END).share for name in names]
    gap = max(abs(share - shares[0]) for share in shares)
    return [workload, *(f"{share:.1%}" for share in shares), f"{100 * gap:.1f}"]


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
        "Growth of the store after gc, and the share of the written bytes that each step saved",
        ["workload", "MiB written", "MiB stored", "share", "share with no deltas", *STEPS],
        [growth_row(setup, workload) for workload in setup.workloads],
    )
    print_table(
        "Bytes written to the disk for each byte saved",
        ["workload", "no deltas", "gc at the end", "gc after each save", "share stored then"],
        [disk_writes_row(setup, workload) for workload in setup.workloads],
    )
    print_table(
        "Growth of the store for the same tensors, by their writer",
        ["workload", "torch.save", "DCP", "TensorFlow", "widest gap in points"],
        [frameworks_row(setup, workload) for workload in setup.workloads if workload in REFERENCE],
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
