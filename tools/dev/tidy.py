"""Run clang-tidy on each compiled file that has not passed with the same inputs before.

tidy.py BUILD CACHE
"""

import functools
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = "clang-tidy"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def inputs_by_object(build: Path) -> dict[str, list[str]]:
    """The source and the headers of each object file, as the last build recorded them."""
    inputs = {}
    for block in output_of("ninja", "-C", build, "-t", "deps").strip().split("\n\n"):
        heading, *paths = block.splitlines()
        inputs[heading.split(":")[0]] = sorted(path.strip() for path in paths)
    return inputs


@functools.cache
def content_hash(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def main() -> int:
    build, cache = Path(sys.argv[1]), Path(sys.argv[2])
    cache.mkdir(parents=True, exist_ok=True)
    settings = output_of(TIDY, "--version") + output_of(TIDY, "--dump-config")
    inputs = inputs_by_object(build)

    def passes(unit: dict[str, str]) -> bool:
        # Without the checkout's own path, so that a clone elsewhere finds the same results.
        key = hashlib.sha256((settings + unit["command"].replace(str(Path.cwd()), "")).encode())
        for path in inputs[unit["output"]]:
            key.update(content_hash(build / path))
        passed = cache / key.hexdigest()
        if passed.exists():
            return True
        command = [TIDY, "--quiet", "-p", str(build), str(build / unit["file"])]
        run = subprocess.run(command, capture_output=True, text=True)
        if run.returncode == 0:
            passed.touch()
        else:
            print(run.stdout or run.stderr, flush=True)
        return run.returncode == 0

    units = json.loads((build / "compile_commands.json").read_text())
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = list(pool.map(passes, units))
    print(f"clang-tidy: {sum(outcomes)} of {len(outcomes)} files are clean")
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
