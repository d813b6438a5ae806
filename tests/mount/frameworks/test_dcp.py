"""torch.distributed.checkpoint on two ranks, in each way to save that jobs/dcp_ranks.py has."""

import os

import pytest

from ..checkpoints.commands import assert_none_is_complete, changes, heal, tree, turn_off_auto_heal
from .outcomes import auto_healed, states
from .torch_training import Training

slow = pytest.mark.slow
WAYS = ["sync", "thread", "process", "empty_shard", "no_collectives"]
KILLS = ["before", "inside", "metadata"]


def cases(ways, quick):
    return [
        pytest.param(how, kill, marks=() if (how, kill) in quick else slow)
        for how in ways
        for kill in KILLS
        if how != "process" or kill == "inside"  # The others are Python hooks in the rank itself.
    ]


@pytest.mark.parametrize("how", [WAYS[0], *(pytest.param(how, marks=slow) for how in WAYS[1:])])
def test_save_rotate_remount_resume(mount, how):
    training = Training(mount, "dcp_ranks.py", f"{how}:step-{{}}")
    training.train(3)
    if how == "process":  # Loading is the same, and a helper is slow to start.
        training.mode = "sync:step-{}"
    training.assert_whole_after_a_remount({"step-2": 2, "step-3": 3})


@pytest.mark.parametrize("name", ["step-{}", pytest.param("state", marks=slow)])
@pytest.mark.parametrize("how", ["empty_shard", "no_collectives"])
def test_finished_saves_of_unusual_shape_are_complete(mount, how, name):
    training = Training(mount, "dcp_ranks.py", f"{how}:{name}")
    training.train(2)
    last = training.run / name.format(2)
    metadata = [".metadata"] if how == "empty_shard" else ["__0.metadata", "__1.metadata"]
    assert set(os.listdir(last)) == {"__0_0.distcp", "__1_0.distcp", *metadata}
    assert ((last / "__1_0.distcp").stat().st_size == 0) == (how == "empty_shard")

    saved = tree(training.run)
    assert states(training.run) == {name.format(step): "complete" for step in (1, 2)}
    assert training.latest() == last
    assert heal(training.run)["actions"] == auto_healed(mount) == []
    assert tree(training.run) == saved


@pytest.mark.parametrize(("how", "kill"), cases(WAYS, quick=[]))
def test_killed_in_a_numbered_save(mount, how, kill):
    training = Training(mount, "dcp_ranks.py", f"{how}:step-{{}}")
    assert training.kill_and_restart(kill, code=1) == 2
    assert auto_healed(mount) == [("removed", "/run/step-3")]
    assert states(training.run) == {"step-3": "complete", "step-4": "complete"}


@pytest.mark.parametrize(
    ("how", "kill"),
    cases(WAYS, [("empty_shard", "inside"), ("no_collectives", "before")]),
)
def test_killed_while_saving_in_place(mount, how, kill):
    training = Training(mount, "dcp_ranks.py", f"{how}:state")
    assert training.kill_and_restart(kill, code=1) == 2
    assert auto_healed(mount) == [("restored", "/run/state")]
    assert states(training.run) == {"state": "complete"}


@slow
def test_without_auto_heal_it_loads_mixed_steps_until_healed(mount):
    turn_off_auto_heal(mount.path)
    training = Training(mount, "dcp_ranks.py", "sync:state")
    training.train(3, kill="before", code=1)
    with pytest.raises(AssertionError, match=r"resumed step . with other bits"):
        training.assert_holds(training.run / "state", 2)
    assert states(training.run) == {"state": "unfinished"}
    assert_none_is_complete(training.run)
    assert_none_is_complete(training.run / "state")
    assert changes(heal(training.run)) == [("restored", "state")]
    assert training.train(4, resume=training.latest()) == 2
    assert heal(training.run)["actions"] == []
