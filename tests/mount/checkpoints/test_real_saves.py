"""The frameworks themselves, stopped in the middle of a save. Nothing here cuts a version."""

import os
import signal
from pathlib import Path

import pytest
import torch
import torch.distributed.checkpoint as dcp

from ..harness.jobs import run_job
from ..harness.waiting import wait_until
from .commands import assert_none_is_complete, changes, heal, latest, turn_on_auto_heal

WRITERS = Path(__file__).parent / "writers"


@pytest.fixture
def run_writer(tmp_path):
    def run(script, *arguments, code):
        return run_job(WRITERS / script, *arguments, scratch=tmp_path, code=code)

    return run


def steps_in(state):
    return {value for tensor in state.values() for value in tensor.unique().tolist()}


def load_dcp(path):
    state = {f"rank{rank}.layer{i}": torch.zeros(50_000) for rank in range(2) for i in range(3)}
    dcp.load(state, checkpoint_id=path, no_dist=True)
    return state


def test_a_killed_torch_save_leaves_the_old_checkpoint(folder, run_writer):
    run_writer("torch_save.py", folder / "model.pt", "SIGKILL", code=-signal.SIGKILL)
    assert steps_in(torch.load(folder / "model.pt")) == {1}
    assert latest(folder) == "model.pt"
    assert heal(folder)["actions"] == []


def test_heal_undoes_a_torch_save_stopped_by_ctrl_c(folder, run_writer):
    run_writer("torch_save.py", folder / "model.pt", "SIGINT", code=-signal.SIGINT)
    with pytest.raises(RuntimeError):
        torch.load(folder / "model.pt")
    assert_none_is_complete(folder)
    assert changes(heal(folder)) == [("restored", "model.pt")]
    assert steps_in(torch.load(folder / latest(folder), mmap=True)) == {1}


def test_a_killed_lightning_leaves_the_old_checkpoint(folder, run_writer):
    run_writer("lightning_fit.py", folder, code=-signal.SIGKILL)
    assert torch.load(folder / "last.ckpt")["global_step"] == 2
    assert latest(folder) == "last.ckpt"


def test_auto_heal_lets_a_killed_trainer_resume_unchanged(folder, run_writer):
    turn_on_auto_heal(folder)
    run_writer("hf_trainer.py", folder, "start", code=-signal.SIGKILL)
    assert latest(folder) == "checkpoint-4"
    wait_until(lambda: "checkpoint-6" not in os.listdir(folder), "the unfinished save to go")
    assert "starting from step 4" in run_writer("hf_trainer.py", folder, "resume", code=0)
    assert latest(folder) == "checkpoint-8"
    assert heal(folder)["actions"] == []


@pytest.mark.filterwarnings("ignore:torch.distributed is")
@pytest.mark.parametrize("moment", ["before", "inside"])
def test_a_killed_dcp_rank_never_yields_mixed_steps(folder, tmp_path, run_writer, moment):
    run_writer("dcp_ranks.py", folder / "state", moment, tmp_path / "rendezvous", code=0)
    if moment == "before":
        assert steps_in(load_dcp(folder / "state")) == {1, 2}, "DCP itself notices nothing"
    assert_none_is_complete(folder)
    assert_none_is_complete(folder / "state")
    assert changes(heal(folder)) == [("restored", "state")]
    assert steps_in(load_dcp(folder / latest(folder))) == {1}
