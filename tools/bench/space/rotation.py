"""The store's size under a job that keeps its last two checkpoints, over a plain disk's."""

import random
import shutil
import subprocess
import time
from pathlib import Path

from tools.bench.corpus.workloads import bytes_of
from tools.bench.harness.copying import copy_save, verify_save
from tools.bench.harness.targets import MIB, Mount, Setup, files_below, fresh_folder, fresh_mount
from tools.bench.report.tables import print_table
from tools.bench.space.growth import BUFFER_MIB

SAVES = 20
DAY = 86400
# The seconds between saves that really pass, and those that the clock is moved on by.
SPACINGS = {"back to back": (0, 0), "5 s": (5, 0), "30 min": (0, 1800)}


def random_saves(folder: Path) -> list[Path]:
    saves = [folder / f"checkpoint-{step}" for step in range(SAVES)]
    for step, save in enumerate(saves):
        save.mkdir()
        (save / "state.bin").write_bytes(random.Random(step).randbytes(64 * MIB))
    return saves


def remount_later(mount: Mount, seconds: int) -> None:
    """A running daemon would not believe a clock that jumps."""
    mount.run("umount", mount.path)
    [library] = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    settings = [f"LD_PRELOAD={library}", f"FAKETIME=+{seconds}", "DONT_FAKE_MONOTONIC=1"]
    command = ["mount", mount.store, mount.path, "--buffer", f"{mount.buffer_mib}M"]
    subprocess.run(["env", *settings, mount.program, *map(str, command)], check=True)


def size_at_rest(mount: Mount) -> int:
    """Once the background work is done. With metadata, but without the fixed reserve."""
    mount.run("sync", mount.path)
    sizes: list[int] = []
    while len(sizes) < 8 or max(sizes[-8:]) - min(sizes[-8:]) > MIB // 4:
        time.sleep(1)
        if mount.ask("status", mount.path)["files_awaiting_deltas"] > 0:
            sizes.clear()
            continue
        files = [path for path in files_below(mount.store) if path.name != "reserve"]
        sizes.append(sum(path.stat().st_size for path in files if path.exists()))
    return sizes[-1]


def row(setup: Setup, name: str, saves: list[Path]) -> list[str]:
    plain = bytes_of(saves[-2:])
    cells = []
    for pause, shift in SPACINGS.values():
        with fresh_mount(setup, BUFFER_MIB) as mount:
            for index, save in enumerate(saves):
                time.sleep(pause)
                if shift:
                    remount_later(mount, index * shift)
                copy_save(save, mount.path)
                if index >= 2:
                    shutil.rmtree(mount.path / saves[index - 2].name)
            cells.append(size_at_rest(mount))
            if shift:
                remount_later(mount, SAVES * shift + DAY)
                mount.collect()  # Or else it would wait ten minutes, in case the clock is wrong.
                cells.append(size_at_rest(mount))
            for save in saves[-2:]:
                verify_save(save, mount.path)
    return [name, *(f"{size / plain:.2f}" for size in cells)]


def run(setup: Setup) -> None:
    with fresh_folder(setup) as folder:
        workloads = {"random bytes": random_saves(folder.path)}
        workloads |= {
            name: setup.corpus.saves(f"{name}-twenty") for name in ("pretrain", "finetune")
        }
        print_table(
            f"The store's size over a plain disk's, after {SAVES} saves of which 2 are kept",
            ["workload", *SPACINGS, "a day later"],
            [row(setup, name, saves) for name, saves in workloads.items()],
        )
