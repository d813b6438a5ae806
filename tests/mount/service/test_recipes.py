import os
import subprocess
import sys
from pathlib import Path

from ..harness.recipes import recipe
from ..harness.waiting import DEADLINE

TRAINER = """
import argparse, os, signal, struct
parser = argparse.ArgumentParser()
parser.add_argument("--output-dir")
parser.add_argument("--resume")
options = parser.parse_args()
if options.resume:
    print("resuming", os.path.basename(options.resume))
    print("beside", *os.listdir(options.output_dir))
    raise SystemExit
header = b'{"w":{"dtype":"F32","shape":[65536],"data_offsets":[0,262144]}}'
whole = struct.pack("<Q", len(header)) + header + os.urandom(262144)
with open(f"{options.output_dir}/step-1.safetensors", "wb") as file:
    file.write(whole)
with open(f"{options.output_dir}/step-2.safetensors", "wb", buffering=0) as file:
    file.write(whole[:100000])
    print("saving", flush=True)
    signal.pause()
"""


def test_a_slurm_job_is_preempted_mid_save_and_resumes(new_mount, tmp_path, on_path):
    new_mount("ckptfs-store")  # For its check of the store.
    (tmp_path / "train.py").write_text(TRAINER)
    job = ["bash", "-c", recipe("A Slurm job")]
    settings = {"SCRATCH": str(tmp_path), "TMPDIR": str(tmp_path), "BUFFER": "8M"}
    settings["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    how = {"cwd": tmp_path, "env": os.environ | settings, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(job, **how) as first:
        assert "saving\n" in first.stdout
        first.terminate()
        assert first.wait(DEADLINE) == 143
    second = subprocess.run(job, check=True, timeout=DEADLINE, **how)
    assert "resuming step-1.safetensors\nbeside step-1.safetensors\n" in second.stdout
