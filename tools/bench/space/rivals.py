"""What other tools keep of the same files."""

import hashlib
import json
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from tools.bench.corpus.workloads import bytes_of, files_of
from tools.bench.harness.targets import MIB, Setup, fresh_folder
from tools.bench.peers import archivers, zipnn_sizes
from tools.bench.report.chart import draw_shares
from tools.bench.report.tables import print_table
from tools.bench.space.growth import Mode, measure


@dataclass(frozen=True)
class Rival:
    name: str
    version: str
    settings: object
    stored_bytes: Callable[[list[Path], Path], int]


def version_from(*command: str) -> str:
    return str(re.findall(r"\d+\.\d+\.\d+", subprocess.check_output(command, text=True))[0])


def installed_rivals() -> list[Rival]:
    zstd, restic = version_from("zstd", "--version"), version_from("restic", "version")
    borg, zipnn = version_from("borg", "--version"), version("zipnn")
    tuning = [zipnn_sizes.SETTINGS, zipnn_sizes.SMALLEST_TENSOR]
    return [
        Rival("zstd -3", zstd, None, archivers.zstd_bytes),
        Rival("restic", restic, archivers.RESTIC_SETTINGS, archivers.restic_bytes),
        Rival("borg", borg, archivers.BORG_SETTINGS, archivers.borg_bytes),
        Rival("zipnn", zipnn, tuning, lambda saves, _: zipnn_sizes.zipnn_bytes(saves, False)),
        Rival("zipnn delta", zipnn, tuning, lambda saves, _: zipnn_sizes.zipnn_bytes(saves, True)),
    ]


def rival_share(setup: Setup, rival: Rival, workload: str) -> float:
    """Measured once for each version, its settings and the workload's files, and then kept."""
    saves = setup.corpus.saves(workload)
    files = [path.stat() for save in saves for path in files_of(save)]
    inputs = json.dumps([rival.settings, [(file.st_size, file.st_mtime_ns) for file in files]])
    key = f"{workload} {rival.name} {rival.version}".replace(" ", "_")
    kept = (
        setup.corpus.folder / "rivals" / f"{key}_{hashlib.sha256(inputs.encode()).hexdigest():.8}"
    )
    if not kept.exists():
        print(f"Measuring {rival.name} on {workload}", file=sys.stderr, flush=True)
        with fresh_folder(setup) as folder:
            stored = rival.stored_bytes(saves, folder.path)
        kept.parent.mkdir(exist_ok=True)
        kept.write_text(f"{stored}\n")
    return int(kept.read_text()) / bytes_of(saves)


def table_row(setup: Setup, workload: str, shares: dict[str, float]) -> list[str]:
    saves = setup.corpus.saves(workload)
    least = f"{min(shares.values()):.1%}"
    cells = [f"{share:.1%}" for share in shares.values()]
    return [
        workload,
        str(len(saves)),
        f"{bytes_of(saves) / MIB:.0f}",
        *(f"**{cell}**" if cell == least else cell for cell in cells),
    ]


def run(setup: Setup) -> None:
    rivals = installed_rivals()
    shares = {
        workload: {rival.name: rival_share(setup, rival, workload) for rival in rivals}
        | {"ckptfs": measure(setup, workload, Mode.GC_AT_END).share}
        for workload in setup.workloads
    }
    print_table(
        "Bytes stored, as a share of those written; the least is in bold",
        ["workload", "saves", "MiB written", *(rival.name for rival in rivals), "ckptfs"],
        [table_row(setup, workload, row) for workload, row in shares.items()],
    )
    versions = {rival.name.split()[0]: rival.version for rival in rivals}
    print("\n" + ", ".join(f"{name} {number}" for name, number in versions.items()))
    if setup.charts:
        draw_shares(shares, setup.charts / "stored.svg")
