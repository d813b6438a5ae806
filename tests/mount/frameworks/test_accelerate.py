"""accelerate's save_state: numbered with total_limit=1, and in place."""

import os
import signal

import pytest

from ..checkpoints.commands import changes, heal
from .outcomes import states
from .torch_training import Training

IN_THE_ROTATION = ["inside_rotation", "before_rmdir", "before_mkdir", "before_weights"]
IN_THE_SAVE = [
    "inside_weights",
    "before_optimizer",
    "inside_optimizer",
    "before_random_states",
    "before_custom_state",
]


def all_slow_but(kills, *quick):
    return [pytest.param(one, marks=() if one in quick else pytest.mark.slow) for one in kills]


def assert_resumes(mount, mode, kill, last):
    training = Training(mount, "accelerate_loop.py", mode)
    inside_a_file = kill in ("inside_weights", "inside_optimizer")
    assert (
        training.kill_and_restart(kill, -(signal.SIGXFSZ if inside_a_file else signal.SIGKILL)) == 2
    )
    assert states(training.run) == {last: "complete"}
    # Auto-heal leaves a temporary file of safetensors, unless its directory goes.
    staged = [f"{last}/{path.name}" for path in (training.run / last).glob(".tmp*")]
    assert len(staged) == ((mode, kill) == ("in_place", "inside_weights"))
    assert len(os.listdir(training.run / last)) == 4 + len(staged)
    assert all(path in staged for _, path in changes(heal(training.run)))


@pytest.mark.parametrize("kill", all_slow_but(IN_THE_ROTATION + IN_THE_SAVE, "inside_rotation"))
def test_killed_after_it_gave_up_its_only_checkpoint(mount, kill):
    assert_resumes(mount, "numbered", kill, "checkpoints/checkpoint_3")


@pytest.mark.parametrize("kill", all_slow_but(IN_THE_SAVE, "before_optimizer"))
def test_killed_while_saving_in_place(mount, kill):
    assert_resumes(mount, "in_place", kill, "state")
