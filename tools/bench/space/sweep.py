"""What a pretrained model and eight of its fine-tunes take in one store."""

import dataclasses
import filecmp
import subprocess
from pathlib import Path

from tools.bench.corpus.workloads import bytes_of, files_of
from tools.bench.harness.targets import MIB, Setup, fresh_mount
from tools.bench.peers.zipnn_sizes import file_bytes
from tools.bench.report.tables import print_table
from tools.bench.space.growth import BUFFER_MIB

WEIGHTS = "model.safetensors"


def stored_bytes(setup: Setup, folders: list[Path], deltas: bool = True) -> int:
    with fresh_mount(setup, BUFFER_MIB, deltas=deltas) as mount:
        empty = mount.store_bytes()
        for folder in folders:
            subprocess.run(["cp", "-r", folder, mount.path], check=True)
            mount.collect()
        stored = mount.store_bytes() - empty
        for path in (path for folder in folders for path in files_of(folder)):
            if not filecmp.cmp(path, mount.path / path.parent.name / path.name, shallow=False):
                raise SystemExit(f"{path} did not come back as it was")
    return stored


def rows_of(setup: Setup, dtype: str) -> list[list[str]]:
    base, *runs = folders = setup.corpus.sweep(dtype)
    sizes = {
        "ckptfs, no deltas": stored_bytes(setup, folders, deltas=False),
        "ckptfs, the base first": stored_bytes(setup, folders),
        "ckptfs, the base last": stored_bytes(setup, [*runs, base]),
        "ZipNN, deltas from the base": sum(
            file_bytes(one / WEIGHTS, None if one == base else base / WEIGHTS, verify=False)
            for one in folders
        ),
    }
    if setup.other_program:
        other = dataclasses.replace(setup, program=setup.other_program)
        sizes["the other ckptfs"] = stored_bytes(other, folders)
    written, plain = bytes_of(folders), sizes["ckptfs, no deltas"]
    return [
        [dtype, name, f"{size / MIB:.0f}", f"{size / written:.1%}", f"{size / plain:.3f}"]
        for name, size in sizes.items()
    ]


def run(setup: Setup) -> None:
    print_table(
        "distilgpt2 and 8 fine-tunes of it, each in a folder of its own",
        ["weights", "stored by", "MiB", "share", "over no deltas"],
        [row for dtype in ("bf16", "fp32") for row in rows_of(setup, dtype)],
    )
