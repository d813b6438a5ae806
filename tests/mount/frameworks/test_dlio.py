"""DLIO on three MPI ranks, with its data set and its checkpoints in the mount."""

import hashlib
from pathlib import Path

import pytest
import torch

from ..checkpoints.commands import heal, latest
from ..harness.jobs import python_of, run_job
from .outcomes import auto_healed

pytestmark = pytest.mark.slow

JOB = Path(__file__).parent / "jobs/dlio_saves.py"
RANKS = 3
KINDS = ("model", "optimizer", "layer-0", "layer-1")
# With these, and with gforker for a launcher, MPI opens no network socket.
SHARED_MEMORY = {"MPIR_CVAR_CH4_NETMOD": "ucx", "UCX_TLS": "self,sm"}


@pytest.fixture
def dlio(mount, tmp_path):
    python = python_of("dlio")

    def run(*, generate, mechanism="dlio_saves.Noise", **env):
        """Two epochs of four steps, with a checkpoint after every second step."""
        settings = {
            "storage.storage_root": mount.path,
            "output.folder": tmp_path / "output",
            "workflow.generate_data": generate,
            "workflow.evaluation": False,
            "workflow.checkpoint": True,
            "dataset.num_files_train": 4 * RANKS,
            "dataset.num_files_eval": RANKS,  # DLIO fails unless the ranks divide it.
            "dataset.num_subfolders_train": 0,
            "dataset.num_subfolders_eval": 0,
            "reader.batch_size": 1,
            "reader.read_threads": 0,
            "train.epochs": 2,
            "train.computation_time": 0,
            "checkpoint.checkpoint_folder": mount / "checkpoints",
            "checkpoint.steps_between_checkpoints": 2,
            "checkpoint.type": "all_ranks",
            "checkpoint.model_size": 200_000,
            "checkpoint.optimization_groups": [100_000],
            "checkpoint.num_layers": 2,
            "checkpoint.layer_parameters": [100_000],
        }
        if mechanism:
            settings["checkpoint.checkpoint_mechanism_classname"] = mechanism
        run_job(
            JOB,
            *(f"++workload.{key}={value}" for key, value in settings.items()),
            scratch=tmp_path,
            python=python,
            launcher=(python.with_name("mpiexec.gforker"), "-n", str(RANKS)),
            env=SHARED_MEMORY | env,
        )
        # gforker exits with 0 even when a signal has ended a rank.
        errors = (tmp_path / "job.err").read_text()
        assert ("signaled with" in errors) == ("SAVES_KILL" in env), errors

    return run


def files_of(*saves):
    return {f"{kind}-{save}-{rank}.pt" for save in saves for kind in KINDS for rank in range(RANKS)}


def assert_holds(folder, names, scratch):
    assert {path.name for path in folder.iterdir()} == names
    for name in names:
        digest = hashlib.sha256((folder / name).read_bytes()).hexdigest()
        assert digest == (scratch / f"{name}.sha256").read_text(), name


def test_dlio_as_it_comes(mount, dlio):
    dlio(generate=True, mechanism=None)
    mount.run("gc")
    mount.remount()
    folder = mount / "checkpoints"
    assert {path.name for path in folder.iterdir()} == files_of("1-2", "1-4", "2-2", "2-4")
    assert latest(folder) == "model-2-4-0.pt"
    assert heal(folder)["actions"] == []
    assert torch.load(folder / latest(folder))["a"].equal(torch.zeros(200_000, dtype=torch.int8))


@pytest.mark.parametrize("fsync", ["", "1"], ids=["no_fsync", "fsync"])
def test_a_killed_rank(mount, dlio, tmp_path, fsync):
    folder, torn = mount / "checkpoints", "optimizer-2-4-1.pt"
    mount._crashed = True
    dlio(generate=True, SAVES_FSYNC=fsync, SAVES_KILL=torn)
    assert auto_healed(mount) == [("removed", "/checkpoints/*-2-4-*.pt")]
    [set_aside] = folder.glob(f".ckptfs/healed/*/{torn}")
    assert set_aside.stat().st_size < (folder / "optimizer-2-2-1.pt").stat().st_size
    assert latest(folder) == "model-2-2-0.pt"

    for name in files_of("1-2"):  # DLIO itself neither rotates nor loads.
        (folder / name).unlink()
    mount.run("gc")
    mount.remount()
    assert_holds(folder, files_of("1-4", "2-2"), tmp_path)

    dlio(generate=False, SAVES_FSYNC=fsync)
    mount.run("gc")
    mount.remount()
    assert_holds(folder, files_of("1-2", "1-4", "2-2", "2-4"), tmp_path)
    assert latest(folder) == "model-2-4-0.pt"
