"""The Hugging Face Trainer with save_total_limit=2, on a whole model and with PEFT."""

import os
import signal
import sys

import pytest

from ..checkpoints.commands import assert_none_is_complete, changes, heal, turn_on_auto_heal
from ..harness.jobs import python_of
from ..harness.waiting import wait_until
from .torch_training import Training

slow = pytest.mark.slow
MODES = ["whole", pytest.param("lora", marks=slow)]


def trainer(mount, mode):
    python = python_of("peft") if mode == "lora" else sys.executable
    return Training(mount, "hf_trainer.py", mode, python)


def assert_goes_on(training, step):
    assert training.train(6, resume="last") == step
    assert training.names() == ["checkpoint-5", "checkpoint-6"]
    assert training.latest().name == "checkpoint-6"
    assert heal(training.run)["actions"] == []


@pytest.mark.parametrize("mode", MODES)
def test_save_rotate_remount_resume(mount, mode):
    training = trainer(mount, mode)
    training.train(4)
    assert (training.run / "checkpoint-4/adapter_model.safetensors").exists() == (mode == "lora")
    training.assert_whole_after_a_remount({"checkpoint-3": 3, "checkpoint-4": 4})
    assert_goes_on(training, 4)


@slow
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("kill", "death"), [("weights", "SIGXFSZ"), ("optimizer", "SIGXFSZ"), ("state", "SIGKILL")]
)
def test_killed_in_a_save(mount, mode, kill, death):
    training = trainer(mount, mode)
    training.train(4, kill=kill, code=-signal.Signals[death])
    left = os.listdir(training.run / "checkpoint-4")
    assert "trainer_state.json" not in left
    assert ("optimizer.pt" in left, "scheduler.pt" in left) == (kill != "weights", kill == "state")
    assert training.latest().name == "checkpoint-3"
    training.train(4, resume="last", code=1)  # By itself, it takes the highest number.
    assert changes(heal(training.run)) == [("removed", "checkpoint-4")]
    assert_goes_on(training, 3)


@slow
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("kill", ["weights", "optimizer"])
def test_killed_in_the_very_first_save(mount, mode, kill):
    training = trainer(mount, mode)
    training.train(1, kill=kill, code=-signal.SIGXFSZ)
    assert_none_is_complete(training.run)
    # Without a tensor in it or beside it, nothing shows that the directory is a checkpoint.
    assert changes(heal(training.run)) == (
        [] if kill == "weights" else [("removed", "checkpoint-1")]
    )


@slow
def test_killed_in_the_rotation(mount):
    training = trainer(mount, "whole")
    training.train(4, kill="rotation", code=-signal.SIGKILL)
    assert os.listdir(training.run / "checkpoint-2") == []
    assert training.latest().name == "checkpoint-4"
    assert changes(heal(training.run)) == []
    assert_goes_on(training, 4)


def test_auto_heal_lets_a_killed_trainer_resume_unchanged(mount):
    training = trainer(mount, "whole")
    turn_on_auto_heal(mount.path)
    training.train(4, kill="optimizer", code=-signal.SIGXFSZ)
    assert training.latest().name == "checkpoint-3"
    wait_until(lambda: "checkpoint-4" not in training.names(), "the unfinished save to go")
    log = mount.store / "log"
    wait_until(lambda: "auto-heal removed /run/checkpoint-4" in log.read_text(), "its report")
    assert_goes_on(training, 3)
