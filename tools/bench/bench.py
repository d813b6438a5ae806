"""Measure ckptfs beside the filesystem that its store is on, in the same run."""

import argparse
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from tools.bench.corpus.workloads import WORKLOADS, Corpus
from tools.bench.harness.targets import Setup, describe_machine
from tools.bench.space import rivals, rotation, stored, sweep
from tools.bench.speed import (
    buckets,
    chains,
    dlio,
    no_mount,
    saves,
    scale,
    sharing,
    streaming,
    tensors,
    training,
    versioning,
)
from tools.bench.speed.works import WORKS

PARTS: dict[str, Callable[[Setup], None]] = {
    "saves": saves.run,
    "no-mount": no_mount.run,
    "training": training.run,
    "stored": stored.run,
    "rotation": rotation.run,
    "rivals": rivals.run,
    "sweep": sweep.run,
    "tensors": tensors.run,
    "chains": chains.run,
    "streaming": streaming.run,
    "history": versioning.run,
    "scale": scale.run,
    "dlio": dlio.run,
    "buckets": buckets.run,
    "sharing": sharing.run,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--corpus", type=Path, required=True, help="where workloads are kept")
    parser.add_argument("--tensorflow-python", type=Path, required=True, help="one that has it")
    parser.add_argument("--dlio-environment", type=Path, required=True, help="one with DLIO")
    parser.add_argument(
        "--workload",
        action="append",
        choices=WORKLOADS,
        help="limits stored, rivals and buckets; repeatable",
    )
    parser.add_argument("--work", action="append", choices=WORKS, help="limits saves; repeatable")
    parser.add_argument(
        "--beside", type=Path, help="another ckptfs, which saves and sweep measure too"
    )
    parser.add_argument("--charts", type=Path, help="the folder that saves and rivals draw in")
    parser.add_argument("--disk", type=Path, default=Path("/var/tmp"), help="where to write")
    parser.add_argument("--rounds", type=int, default=5, help="pairs of runs for each time")
    parser.add_argument("--peer-rounds", type=int, default=1, help="runs on other filesystems")
    parser.add_argument("--buffer-mib", type=int, default=2048, help="for the timed saves")
    parser.add_argument("--ranks-buffer-mib", type=int, default=512, help="they write ten times it")
    parser.add_argument("--stream-gib", type=int, default=20)
    parser.add_argument("--save-mib", type=int, default=256, help="each save of no-mount")
    parser.add_argument("--pause-seconds", type=float, default=4, help="between those saves")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"there is no part named {', '.join(sorted(unknown))}")
    if args.charts and not args.charts.is_dir():
        parser.error(f"{args.charts} is not a folder")

    with tempfile.TemporaryDirectory(prefix="ckptfs-bench.", dir=args.disk.resolve()) as work:
        setup = Setup(
            program=Path(os.environ["CKPTFS"]),
            other_program=args.beside,
            corpus=Corpus(args.corpus.resolve(), args.tensorflow_python),
            work=Path(work),
            rounds=args.rounds,
            peer_rounds=args.peer_rounds,
            buffer_mib=args.buffer_mib,
            ranks_buffer_mib=args.ranks_buffer_mib,
            stream_gib=args.stream_gib,
            save_mib=args.save_mib,
            pause_seconds=args.pause_seconds,
            workloads=tuple(args.workload or WORKLOADS),
            works=tuple(args.work or WORKS),
            charts=args.charts,
            dlio_environment=args.dlio_environment,
        )
        print(describe_machine(setup))
        for part in args.parts or PARTS:
            PARTS[part](setup)


if __name__ == "__main__":
    main()
