"""The Hugging Face Trainer with save_total_limit=2, on a whole model and with PEFT."""

import os
import signal
import sys

import pytest

from ..checkpoints.commands import changes, heal, turn_off_auto_heal
from ..harness.jobs import python_of
from .outcomes import auto_healed, states
from .torch_training import Training

slow = pytest.mark.slow
MODES = ["whole", pytest.param("lora", marks=slow)]
DEATHS = {"weights": -signal.SIGXFSZ, "optimizer": -signal.SIGXFSZ, "state": -signal.SIGKILL}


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


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "kill", [pytest.param("weights", marks=slow), "optimizer", pytest.param("state", marks=slow)]
)
def test_killed_in_a_save(mount, mode, kill):
    training = trainer(mount, mode)
    assert training.kill_and_restart(kill, DEATHS[kill]) == 2
    assert auto_healed(mount) == [("removed", "/run/checkpoint-3")]
    assert "auto-heal removed /run/checkpoint-3: " in (mount.store / "log").read_text()
    assert states(training.run) == {"checkpoint-3": "complete", "checkpoint-4": "complete"}


@slow
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("kill", DEATHS)
def test_killed_in_the_very_first_save(mount, mode, kill):
    training = trainer(mount, mode)
    assert training.kill_and_restart(kill, DEATHS[kill], step=1) is None
    assert auto_healed(mount) == [("removed", "/run/checkpoint-1")]
    assert states(training.run) == {"checkpoint-1": "complete", "checkpoint-2": "complete"}


@slow
def test_killed_in_the_rotation(mount):
    training = trainer(mount, "whole")
    training.train(4, kill="rotation", code=-signal.SIGKILL)
    assert os.listdir(training.run / "checkpoint-2") == []
    assert training.latest().name == "checkpoint-4"
    assert changes(heal(training.run)) == []
    assert_goes_on(training, 4)


@slow
@pytest.mark.parametrize("kill", DEATHS)
def test_without_auto_heal_it_cannot_resume_until_healed(mount, kill):
    turn_off_auto_heal(mount.path)
    training = trainer(mount, "whole")
    training.train(4, kill=kill, code=DEATHS[kill])
    left = os.listdir(training.run / "checkpoint-4")
    assert "trainer_state.json" not in left
    assert ("optimizer.pt" in left, "scheduler.pt" in left) == (kill != "weights", kill == "state")
    assert states(training.run)["checkpoint-4"] == "unfinished"
    assert training.latest().name == "checkpoint-3"
    training.train(4, resume="last", code=1)  # It takes the highest number, whole or not.
    assert changes(heal(training.run)) == [("removed", "checkpoint-4")]
    assert_goes_on(training, 3)
