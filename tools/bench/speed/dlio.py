"""DLIO's checkpoint throughput, by its own clock."""

import json
import os
import subprocess
import tempfile
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from statistics import median

from tools.bench.harness.targets import Folder, Setup, files_below, fresh_folder, fresh_mount
from tools.bench.report.tables import compare, print_table

RANKS = 2
CHECKPOINTS = 4
MOST_ROUNDS = 3  # A round starts DLIO four times, and each rank imports TensorFlow and PyTorch.
SETTINGS: dict[str, object] = {
    "workflow.generate_data": True,
    "workflow.evaluation": False,
    "workflow.checkpoint": True,
    "dataset.num_files_train": RANKS * CHECKPOINTS,
    "dataset.num_subfolders_train": 0,
    "dataset.num_subfolders_eval": 0,
    "reader.batch_size": 1,
    "reader.read_threads": 0,
    "train.epochs": 1,
    "train.computation_time": 0,
    "checkpoint.type": "all_ranks",
    "checkpoint.steps_between_checkpoints": 1,
    "checkpoint.model_size": 60_000_000,
    "checkpoint.optimization_groups": [30_000_000],
    "checkpoint.checkpoint_mechanism_classname": "dlio_mechanism.RandomBytes",
}
ENVIRONMENT = {
    "PYTHONPATH": str(Path(__file__).parent),
    "OMP_NUM_THREADS": "1",
    # With these, and with gforker for a launcher, MPI opens no network socket.
    "MPIR_CVAR_CH4_NETMOD": "ucx",
    "UCX_TLS": "self,sm",
    "NO_GCE_CHECK": "true",
}
CAVEAT = """
DLIO saves the same tensors every time, and ckptfs stores them once. So only the first checkpoint
is like a training job's: the repeats show no speed or reduction that a job would see. The tensors
are random bytes here, in place of DLIO's zeros, and a checkpoint ends when its last rank does."""


def time_checkpoints(setup: Setup, folder: Folder, fsync: bool) -> tuple[list[float], float]:
    """The seconds that each took, and the gigabytes in one."""
    checkpoints = folder.path / "checkpoints"
    with tempfile.TemporaryDirectory(dir=setup.work) as output:
        settings = SETTINGS | {
            "storage.storage_root": folder.path,
            "checkpoint.checkpoint_folder": checkpoints,
            "output.folder": output,
        }
        programs = setup.dlio_environment / "bin"
        launcher = [str(programs / "mpiexec.gforker"), "-n", str(RANKS)]
        overrides = [f"++workload.{key}={value}" for key, value in settings.items()]
        done = subprocess.run(
            [*launcher, str(programs / "dlio_benchmark"), *overrides],
            cwd=output,
            env=os.environ | ENVIRONMENT | {"BENCH_FSYNC": "1" if fsync else ""},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        # gforker exits with 0 even when a signal has ended a rank.
        if done.returncode != 0 or "signaled with" in done.stderr:
            raise SystemExit(f"DLIO failed:\n{done.stdout}{done.stderr}")
        epoch = json.loads(Path(output, "per_epoch_stats.json").read_text())["1"]
    # Its own durations are rounded to hundredths.
    spans = [epoch[f"ckpt{number + 1}"] for number in range(CHECKPOINTS)]
    seconds = [
        (
            datetime.fromisoformat(span["end"]) - datetime.fromisoformat(span["start"])
        ).total_seconds()
        for span in spans
    ]
    return seconds, sum(
        path.stat().st_size for path in files_below(checkpoints)
    ) / CHECKPOINTS / 1e9


def run(setup: Setup) -> None:
    pairs: dict[str, list[tuple[float, float]]] = defaultdict(list)
    rounds = min(setup.rounds, MOST_ROUNDS)
    for _ in range(rounds):
        for name, fsync in (("no fsync", False), ("fsync", True)):
            with fresh_folder(setup) as folder:
                plain, gigabytes = time_checkpoints(setup, folder, fsync)
            with fresh_mount(setup, setup.buffer_mib) as mount:
                ours, _ = time_checkpoints(setup, mount, fsync)
            pairs[f"{name}: first"].append((plain[0], ours[0]))
            pairs[f"{name}: repeats of it"].append((median(plain[1:]), median(ours[1:])))

    rows = []
    for name, times in pairs.items():
        rates = [f"{gigabytes / median(side):.2f}" for side in zip(*times, strict=True)]
        rows.append([*compare(name, times), *rates])
    sides = [setup.baseline, "ckptfs"]
    print_table(
        f"DLIO: seconds for a checkpoint of {gigabytes:.2f} GB from {RANKS} ranks, "
        f"as medians of {rounds} interleaved pairs",
        ["checkpoint", *sides, "ratio", "range of ratios", *(f"{side} GB/s" for side in sides)],
        rows,
    )
    print(CAVEAT)
