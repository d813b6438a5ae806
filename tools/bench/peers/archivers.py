"""The bytes that general tools keep of a series of saves. Each restores the last as a check."""

import os
import subprocess
from pathlib import Path

from tools.bench.corpus.workloads import files_of
from tools.bench.harness.copying import verify_save
from tools.bench.harness.targets import files_below

RESTIC_SETTINGS = ["--compression", "auto"]
# Chunks of 16 KiB to 1 MiB, about 64 KiB apart. The default of 2 MiB finds few repeats.
BORG_SETTINGS = ["--chunker-params", "buzhash,14,20,16,4095", "--compression", "zstd,3"]


def size_below(folder: Path) -> int:
    return sum(path.stat().st_size for path in files_below(folder))


def zstd_bytes(saves: list[Path], work: Path) -> int:
    packed, total = work / "packed.zst", 0
    (work / saves[-1].name).mkdir()
    for save in saves:
        for path in files_of(save):
            subprocess.run(["zstd", "-3", "-qf", path, "-o", packed], check=True)
            total += packed.stat().st_size
            if save == saves[-1]:
                restored = work / save.name / path.name
                subprocess.run(["zstd", "-dq", packed, "-o", restored], check=True)
    verify_save(saves[-1], work)
    return total


def restic_bytes(saves: list[Path], work: Path) -> int:
    repository = work / "repository"

    def restic(*arguments: str | Path) -> None:
        subprocess.run(
            ["restic", "--quiet", "--no-cache", "--repo", repository, *arguments],
            cwd=saves[0].parent,
            env={"PATH": os.environ["PATH"], "RESTIC_PASSWORD": "benchmark"},
            stdout=subprocess.DEVNULL,
            check=True,
        )

    restic("init", "--repository-version", "2")
    empty = size_below(repository)
    for save in saves:
        restic("backup", *RESTIC_SETTINGS, save.name)
    growth = size_below(repository) - empty
    restic("restore", "latest", "--target", work)
    verify_save(saves[-1], work)
    return growth


def borg_bytes(saves: list[Path], work: Path) -> int:
    repository = work / "repository"
    environment = {"PATH": os.environ["PATH"], "BORG_BASE_DIR": str(work / "home")}

    def borg(folder: Path, *arguments: str | Path) -> None:
        subprocess.run(["borg", *arguments], cwd=folder, env=environment, check=True)

    borg(work, "init", "--encryption", "none", repository)
    empty = size_below(repository)
    for save in saves:
        borg(save.parent, "create", *BORG_SETTINGS, f"{repository}::{save.name}", save.name)
    borg(work, "compact", repository)
    growth = size_below(repository) - empty
    borg(work, "extract", f"{repository}::{saves[-1].name}")
    verify_save(saves[-1], work)
    return growth
