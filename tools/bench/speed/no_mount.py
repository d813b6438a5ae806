"""How much longer a job's saves take while `ckptfs run --no-mount` takes them in."""

import filecmp
import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from tools.bench.harness.targets import Setup, fresh_folder
from tools.bench.report.tables import compare, in_turns, print_table
from tools.bench.speed import saving_job

SAVES = 4


def check_taken_in(setup: Setup, store: Path, saved: Path) -> None:
    """Else a run that did nothing would look best."""
    stored = saved.with_name("stored")
    subprocess.run([setup.program, "export", store, "/", stored], check=True, capture_output=True)
    for path in (saved / saving_job.name_of(number) for number in range(SAVES)):
        copy = stored / path.name
        if not copy.exists() or not filecmp.cmp(path, copy, shallow=False):
            raise SystemExit(f"the store does not hold {path.name} as it was saved")


def time_job(setup: Setup, watched: bool, pause: float, ending: str) -> tuple[float, float]:
    """The seconds in saves, and those from the last save until the command returns."""
    with fresh_folder(setup) as folder:
        store, saved = folder.path / "store", folder.path / "out"
        saved.mkdir()
        job = [
            sys.executable,
            "-m",
            saving_job.__name__,
            saved,
            SAVES,
            setup.save_mib,
            pause,
            ending,
        ]
        launcher = [setup.program, "run", store, saved, "--no-mount", "--"] if watched else []
        done = subprocess.run([str(it) for it in launcher + job], capture_output=True, text=True)
        returned = time.monotonic()
        if done.returncode != 0:
            raise SystemExit(f"the job exited with {done.returncode}:\n{done.stderr}")
        if watched:
            check_taken_in(setup, store, saved)
        result = json.loads(done.stdout)
        return result["seconds"], returned - result["ended"]


def measure(setup: Setup, pause: float, ending: str) -> list[str]:
    name = f"torch.save {ending}, " + (f"{pause:g} s apart" if pause else "with no pause")
    print(f"Measuring {name}", file=sys.stderr, flush=True)
    times: dict[bool, list[tuple[float, float]]] = {False: [], True: []}
    for watched in in_turns(setup.rounds, [False, True]):
        times[watched].append(time_job(setup, watched, pause, ending))
    pairs = list(zip(times[False], times[True], strict=True))
    later = median(ours[1] - plain[1] for plain, ours in pairs)
    return [*compare(name, [(plain[0], ours[0]) for plain, ours in pairs]), f"{later:.1f}"]


def run(setup: Setup) -> None:
    print_table(
        f"Seconds in {SAVES} saves of {setup.save_mib} MiB without a mount, "
        f"as medians of {setup.rounds} interleaved pairs",
        ["work", setup.baseline, "ckptfs run", "ratio", "range of ratios", "wait at the end"],
        [
            measure(setup, pause, ending)
            for pause in (setup.pause_seconds, 0)
            for ending in ("returns", "fsynced")
        ],
    )
