"""Measure ckptfs beside the filesystem that its store is on, in the same run."""

import argparse
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import buckets
import chains
import dlio
import rivals
import saves
import scale
import sharing
import stored
import streaming
import versioning
from corpus import WORKLOADS, Corpus
from targets import Setup, describe_machine

PARTS: dict[str, Callable[[Setup], None]] = {
    "saves": saves.run,
    "stored": stored.run,
    "rivals": rivals.run,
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
    parser.add_argument("--chart", type=Path, help="where rivals draws its chart, as .svg or .png")
    parser.add_argument("--disk", type=Path, default=Path("/var/tmp"), help="where to write")
    parser.add_argument("--rounds", type=int, default=5, help="pairs of runs for each time")
    parser.add_argument("--buffer-mib", type=int, default=2048, help="for the timed saves")
    parser.add_argument("--stream-gib", type=int, default=20)
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"there is no part named {', '.join(sorted(unknown))}")
    if args.chart and args.parts and "rivals" not in args.parts:
        parser.error("--chart needs the part named rivals")

    with tempfile.TemporaryDirectory(prefix="ckptfs-bench.", dir=args.disk.resolve()) as work:
        setup = Setup(
            program=Path(os.environ["CKPTFS"]),
            corpus=Corpus(args.corpus.resolve(), args.tensorflow_python),
            work=Path(work),
            rounds=args.rounds,
            buffer_mib=args.buffer_mib,
            stream_gib=args.stream_gib,
            workloads=tuple(args.workload or WORKLOADS),
            chart=args.chart,
            dlio_environment=args.dlio_environment,
        )
        print(describe_machine(setup))
        for part in args.parts or PARTS:
            PARTS[part](setup)


if __name__ == "__main__":
    main()
