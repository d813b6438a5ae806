"""Runs the command line."""

import json
import os
import subprocess
from pathlib import Path

from .waiting import DEADLINE

REPOSITORY = Path(__file__).resolve().parents[3]
BINARY = Path(os.environ.get("CKPTFS") or REPOSITORY / "build/tools/ckptfs/ckptfs").absolute()


def ckptfs(*arguments, code=0, cwd=None, launcher=()):
    """Runs a command and insists on its exit code, or on one of a set of them."""
    done = subprocess.run(
        [*launcher, BINARY, *arguments],
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=DEADLINE,
    )
    assert done.returncode in (code if isinstance(code, set) else {code}), (
        f"{arguments} exited with {done.returncode}:\n{done.stdout}{done.stderr}"
    )
    return done


def ckptfs_json(*arguments, **options):
    return json.loads(ckptfs(*arguments, "--json", **options).stdout)
