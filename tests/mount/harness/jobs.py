"""Runs a framework's job as a process of its own, off the network."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from .waiting import DEADLINE

CACHE = Path(
    os.environ.get("CKPTFS_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "ckptfs")
)
OFFLINE = {
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "TRANSFORMERS_OFFLINE": "1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "JAX_PLATFORMS": "cpu",
    "GLOO_SOCKET_IFNAME": "lo",
    "MASTER_ADDR": "127.0.0.1",
}


def python_of(environment):
    """The interpreter of one that tools/test-frameworks has set up."""
    python = CACHE / "frameworks" / environment / "bin/python"
    if not python.exists():
        pytest.skip(f"THERE IS NO {environment} ENVIRONMENT: tools/test-frameworks installs it")
    return python


def run_job(script, *arguments, scratch, code=0, python=sys.executable, env=None, launcher=()):
    """Insists on the exit code, and returns stdout. No process of the job outlives the call."""
    variables = os.environ | OFFLINE | {"TMPDIR": str(scratch), "OMP_NUM_THREADS": "1"}
    log, errors = scratch / "job.out", scratch / "job.err"
    with log.open("w") as stdout, errors.open("w") as stderr:
        job = subprocess.Popen(
            [*launcher, python, script, *map(str, arguments)],
            cwd=scratch,
            env=variables | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
    try:
        job.wait(3 * DEADLINE)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(job.pid, signal.SIGKILL)
        job.wait()
    assert job.returncode == code, log.read_text() + errors.read_text()
    return log.read_text()
