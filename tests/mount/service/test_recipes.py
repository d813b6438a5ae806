import os
import subprocess
import sys
from pathlib import Path

from ..harness.recipes import RESUMED, TRAINER, recipe
from ..harness.waiting import DEADLINE


def test_a_slurm_job_is_preempted_mid_save_and_resumes(new_mount, tmp_path, on_path):
    new_mount("ckptfs-store", "out")  # For its check of the store.
    (tmp_path / "train.py").write_text(TRAINER)
    job = ["bash", "-c", recipe("A Slurm job")]
    settings = {"SCRATCH": str(tmp_path)}
    settings["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    how = {"cwd": tmp_path, "env": os.environ | settings, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(job, **how) as first:
        assert "saving\n" in first.stdout
        first.terminate()
        assert first.wait(DEADLINE) == 143
    assert subprocess.run(job, check=True, timeout=DEADLINE, **how).stdout == RESUMED
