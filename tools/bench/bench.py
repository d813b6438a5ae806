"""Measure ckptfs beside the filesystem that its store is on, in the same run."""

import argparse
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import saves
import stored
import streaming
import versioning
from targets import Setup, describe_machine

PARTS: dict[str, Callable[[Setup], None]] = {
    "saves": saves.run,
    "stored": stored.run,
    "streaming": streaming.run,
    "history": versioning.run,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--corpus", type=Path, required=True, help="made by make_corpus.py")
    parser.add_argument("--disk", type=Path, default=Path("/var/tmp"), help="where to write")
    parser.add_argument("--rounds", type=int, default=5, help="pairs of runs for each time")
    parser.add_argument("--buffer-mib", type=int, default=2048, help="for the timed saves")
    parser.add_argument("--stream-gib", type=int, default=20)
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"there is no part named {', '.join(sorted(unknown))}")

    with tempfile.TemporaryDirectory(prefix="ckptfs-bench.", dir=args.disk) as work:
        program = Path(os.environ["CKPTFS"])
        setup = Setup(
            program, args.corpus, Path(work), args.rounds, args.buffer_mib, args.stream_gib
        )
        print(describe_machine(setup))
        for part in args.parts or PARTS:
            PARTS[part](setup)


if __name__ == "__main__":
    main()
